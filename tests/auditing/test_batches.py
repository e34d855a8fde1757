"""The labels of a network's new rows, when those are arrays or pictures."""

import numpy as np
import pytest

from gibbscert.auditing.monitoring.batches import Predicted, read_batch
from gibbscert.base.errors import GibbscertError
from gibbscert.data.encoding import Encoded
from gibbscert.data.readers.cells import Arrays, Reading

X = np.eye(2)[[0, 1, 1]]
CLASSIFIER = {"classes": ["cat", "dog"]}
REGRESSOR = {
    "classes": [],
    "columns": None,
    "target": {"centre": 0.0, "spread": 1.0, "tolerance": 1},
}


def labelled(folder, description, y, files=()):
    """Return the labelled part of a batch, under a network whose logits are its inputs."""

    def predictor(path, reading):
        return Predicted(Arrays("new", X, y, files=files), Encoded(X, [], []), X, description)

    certificate = {"provenance": {"config": {"data": {}}}}
    return read_batch(folder, certificate, folder / "new", Reading(), predictor).labelled


@pytest.mark.parametrize(
    ("description", "y", "files", "expected"),
    [
        (CLASSIFIER, np.array(["dog", "cat", "dog"]), (), [1, 0, 1]),
        (CLASSIFIER, None, ["dog/1.png", "cat/2.png", "dog/3.png"], [1, 0, 1]),
        (REGRESSOR, np.array([[1.5], [2], [3]]), (), [1.5, 2, 3]),
    ],
)
def test_labels_come_from_y_or_from_the_subfolders(tmp_path, description, y, files, expected):
    assert labelled(tmp_path, description, y, files).outputs.y.tolist() == expected


@pytest.mark.parametrize("files", [(), ["may/1.png"] * 3, ["cat/1.png", "2.png", "3.png"]])
def test_other_rows_have_no_labels(tmp_path, files):
    assert labelled(tmp_path, CLASSIFIER, None, files) is None


@pytest.mark.parametrize(("description", "known"), [(CLASSIFIER, "cat"), (REGRESSOR, 2)])
def test_a_missing_label_is_named_by_its_place(tmp_path, description, known):
    with pytest.raises(GibbscertError, match=r"y\[1\] is .* Fill in the label"):
        labelled(tmp_path, description, np.array([known, None, known]))
