import math

import pytest

from gibbscert.base import hdf5
from gibbscert.base.files import read_json
from gibbscert.base.streams import Streams
from gibbscert.certificate.claims import find
from gibbscert.certificate.schema import claims_of
from gibbscert.report.comparison import comparison_rows
from tests.support import pipeline

pytestmark = pytest.mark.slow


def test_the_bound_takes_the_unweighted_kl(finished):
    certificate = read_json(finished / "certificate.json")
    fit = hdf5.read(finished / "mfvi/weighted/posterior.h5", "posterior")
    prior = hdf5.read(finished / "prior.h5", "prior")
    kl = sum(
        math.log(s0 / s) + (s**2 + (m - m0) ** 2) / (2 * s0**2) - 0.5
        for m, s, m0, s0 in zip(
            *(each[key].tolist() for each in (fit, prior) for key in ("mean", "scale")), strict=True
        )
    )
    entry = find(claims_of(certificate), "mfvi", interval="kl_inverse", variant="weighted")
    assert entry["divergence"] == pytest.approx(kl)
    assert "Mean-field, KL weighted" in [row["label"] for row in comparison_rows(certificate)]


def test_a_lighter_kl_is_chosen_and_certifies_better(tmp_path):
    changes = {"methods": ["mfvi"], "mfvi": {"epochs": 150, "draws": 300, "kl_weights": [4, 0.2]}}
    larger = {"data": {"train_size": 1500}, "model": {"hidden": [20]}}
    certificate = pipeline(tmp_path, {**changes, **larger}).certificate()
    assert certificate["methods"]["mfvi"]["weighted"]["kl_weight"] == 0.2
    plain, weighted = (
        find(claims_of(certificate), "mfvi", interval="kl_inverse", variant=variant)["value"]
        for variant in (None, "weighted")
    )
    assert weighted < plain


def test_the_certified_draws_took_no_part_in_the_choice(scratch, monkeypatch):
    run, names, generator = pipeline(scratch), {}, Streams.generator
    do = run.do

    def noting(stage):
        def noted(self, *name):
            names.setdefault(stage.name, set()).add((*self.name, *name))
            return generator(self, *name)

        monkeypatch.setattr(Streams, "generator", noted)
        return do(stage)

    run.do = noting
    run.make("mfvi/certificate.json")
    assert names["mfvi_weighted"].isdisjoint(names["mfvi_weighted_evaluate"])


def test_no_weights_means_no_variant(tmp_path):
    certificate = pipeline(tmp_path, {"methods": "mfvi", "mfvi": {"kl_weights": []}}).certificate()
    assert not any("variant" in entry for entry in certificate["certificates"])
