"""The one loop: what it skips, and that a second process changes nothing."""

import pytest
from torch import nn

from gibbscert.base import hdf5
from gibbscert.jobs import lifeline
from tests.support import patients, table_pipeline


@pytest.mark.slow
@pytest.mark.parametrize("cards", ["", "0"], ids=["fork", "spawn"])
def test_the_hold_out_is_the_same_in_a_second_process_and_is_trained_once(
    tmp_path, monkeypatch, cards
):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", cards)
    started, beside = [], lifeline.beside
    monkeypatch.setattr(lifeline, "beside", lambda work: started.append(work) or beside(work))

    def result(folder, **options):
        certificate = table_pipeline(folder, patients(), **options).certificate()
        weights = hdf5.read(folder / "holdout/trained.h5", "trained")["mean"]
        return certificate["certificates"], weights.tolist()

    plain = result(tmp_path / "plain")
    assert result(tmp_path / "cached", cached=True, cores=2) == plain
    assert result(tmp_path / "cached", cached=True, cores=2) == plain
    assert len(started) == 1


def test_a_run_on_a_python_object_is_never_cached(tmp_path):
    with pytest.raises(ValueError, match="no digest"):
        table_pipeline(tmp_path, patients(), cached=True, module=nn.Linear(2, 2))
