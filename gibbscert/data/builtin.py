"""Load the built-in data sets (MNIST, Fashion-MNIST and digits), which need no user's file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from gibbscert.base.errors import GibbscertError
from gibbscert.base.streams import Streams
from gibbscert.data.dataset import Dataset
from gibbscert.data.readers import idx
from gibbscert.data.readers.download import checked_content

MIRRORS = {
    "mnist": [
        "https://ossci-datasets.s3.amazonaws.com/mnist/",
        "https://storage.googleapis.com/cvdf-datasets/mnist/",
    ],
    "fashion-mnist": [
        "https://raw.githubusercontent.com/zalandoresearch/fashion-mnist/master/data/fashion/"
    ],
}
# The digests of the unpacked bytes, in the order of idx.TRAIN and idx.TEST.
SHA256 = {
    "mnist": [
        "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
        "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
        "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
        "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
    ],
    "fashion-mnist": [
        "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
        "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
        "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
        "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
    ],
}
DIGITS_TEST_ROWS = 297
CUSTOMARY = (
    "The input constants 0.1307 and 0.3081 count as fixed in advance, although they are the mean "
    "and sd of MNIST's pixels."
)


def _pixel_scaling(kind: str, white: float) -> dict[str, Any]:
    centre, spread = (0.1307, 0.3081) if kind == "customary" else (0.0, 1.0)
    return {"kind": "affine", "centre": centre * white, "spread": spread * white}


def _digits(seed: int) -> list[np.ndarray]:
    """Return scikit-learn's 8 × 8 digits in a random order: the training images and labels, and
    then the test images and labels."""
    from sklearn.datasets import load_digits

    digits = load_digits()
    order = Streams(seed, "digits").generator().permutation(len(digits.target))
    x, y = digits.images[order].astype(np.uint8), digits.target[order]
    cut = len(y) - DIGITS_TEST_ROWS
    return [x[:cut], y[:cut], x[cut:], y[cut:]]


def _mnist_like(source: str, data_dir: Path, mirrors: Sequence[str]) -> list[np.ndarray]:
    """Return the training images and labels and then the test ones, from four IDX files that are
    downloaded if they are missing."""
    folder = data_dir / source
    return [
        idx.parse(checked_content(folder, name, sha256, mirrors), folder / name)
        for name, sha256 in zip(idx.TRAIN + idx.TEST, SHA256[source], strict=True)
    ]


def load_builtin(
    source: str,
    seed: int,
    data_dir: Path,
    mirrors: Mapping[str, Sequence[str]],
    *,
    size: int | None = None,
    binary: bool = False,
    stride: int = 1,
    pixels: str = "customary",
) -> Dataset:
    """Return the first `size` rows of a built-in data set, with its test rows. No such set is
    sorted by class."""
    if source == "digits":
        x, y, test_x, test_y = _digits(seed)
    else:
        x, y, test_x, test_y = _mnist_like(source, data_dir, mirrors.get(source, MIRRORS[source]))
    if size and size > len(y):
        raise GibbscertError(
            f"data.train_size is {size}, but {source} has {len(y)} rows. Lower it."
        )
    classes = ["even", "odd"] if binary else list("0123456789")
    dataset = Dataset(x[:size], y[:size] % len(classes), classes, (test_x, test_y % len(classes)))
    if stride > 1:
        dataset.preprocessing.append({"kind": "subsample", "stride": stride})
    dataset.preprocessing.append(_pixel_scaling(pixels, 16 if source == "digits" else 255))
    if pixels == "customary" and source == "mnist":
        dataset.assumptions.append(CUSTOMARY)
    return dataset
