"""Guarantees for gibbscert's own networks: the rule goes out with them, and `verify` checks it."""

import io
import json
import re
import shutil

import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from torch import nn

import gibbscert
from gibbscert.auditing.sample import Sample
from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import read_json
from gibbscert.cli.main import main
from gibbscert.config.resolve import resolve
from gibbscert.methods.verification.verify import verify
from gibbscert.report.summary import summary
from tests.support import TINY, table_pipeline

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::UserWarning")]
QUICK = {"model": {"hidden": []}, "holdout": {"steps": 150, "penalty": [0.1, 1]}}


def rows(count=1200, seed=0):
    generator = np.random.default_rng(seed)
    x = generator.normal(size=(count, 2)).round(3)
    level = x[:, 0] + 0.4 * generator.normal(size=count)
    frame = pd.DataFrame({"patient": np.arange(count) // 2, "a": x[:, 0], "b": x[:, 1]})
    frame["site"] = generator.choice(["north", "south"], count)
    frame["outcome"] = np.select([level > 0.6, level < -0.6], ["ill", "w|ell"], "abstain")
    return frame.assign(price=1e6 + 1000 * level)


CASES = {
    "threshold": {"positive": "ill", "sensitivity": 0.9, "coverage": 0.9, "by": ["site"]},
    "precision": {"positive": "ill", "precision": 0.8, "data": {"group": "patient"}},
    "abstention": {"max_error": 0.2, "coverage": 0.8, "per_class": True},
    "intervals": {
        "tolerance": 600,
        "coverage": 0.8,
        "data": {"label": "price", "drop": ["patient", "outcome"]},
    },
}


@pytest.fixture(scope="module", params=CASES)
def result(request, tmp_path_factory):
    folder, own = tmp_path_factory.mktemp(request.param), CASES[request.param]
    data = {"drop": ["patient", "price"], **own.get("data", {})}
    table_pipeline(
        folder, rows(), {**QUICK, "methods": ["holdout"], **own, "data": data}
    ).certificate()
    return folder


def predictions(folder, capsys, *flags):
    assert main(["predict", str(folder), str(folder / "t.csv"), *flags]) == 0
    return pd.read_csv(
        io.StringIO(capsys.readouterr().out), keep_default_na=False, float_precision="round_trip"
    )


def test_predict_does_on_the_held_out_rows_what_was_certified(result, capsys):
    certificate, listing = (
        read_json(result / "certificate.json"),
        pd.read_csv(result / "holdout/held_out.csv"),
    )
    assert list(listing) == ["row", "line"] and (listing.line == listing.row + 1).all()
    assert all(each["value"] is not None for each in certificate["statements"])
    made, truth = predictions(result, capsys).iloc[listing.row - 1], rows().iloc[listing.row - 1]
    right = made.prediction == truth.outcome
    found = {
        "sensitivity": ~right[truth.outcome == "ill"],
        "answered_error": ~right[made.prediction != "(abstain)"],
    }
    if "set" in made:
        sets = made["set"].str.replace(r"\|", "!").str.split("|")
        outside = [
            y.replace("|", "!") not in each for y, each in zip(truth.outcome, sets, strict=True)
        ]
        found["coverage"] = pd.Series(outside, truth.index)
    if "low" in made:
        found = {
            "coverage": ~truth.price.between(made.low, made.high),
            "error": abs(made.prediction - truth.price) > 600,
        }
    if "group" in certificate["data"]:
        assert (truth.patient.value_counts() == 2).all()
        [own] = [each for each in certificate["statements"] if each["measure"] == "group_error"]
        assert own["sum"] == (~right).sum() / 2
        return
    checked = [s for s in certificate["statements"] if s["measure"] in found and "column" not in s]
    for each in checked:
        own = found[each["measure"]]
        own = own[truth.outcome == each["class"]] if "class" in each else own
        # The row whose own score is the threshold may round either way, and counts at its worse.
        spared = each["sum"] - own.sum(), (len(own) - own.sum()) - (each["count"] - each["sum"])
        assert min(spared) >= 0 and max(spared) <= 1
    assert len(checked) >= 2


def test_load_and_both_exports_apply_the_rule(result, tmp_path, capsys):
    network, made = gibbscert.load(result), predictions(result, capsys)
    assert main(["export", str(result), str(tmp_path / "m.pt2"), str(tmp_path / "m.onnx")]) == 0
    described, x = read_json(tmp_path / "m.json"), network.encode(result / "t.csv")
    by_torch = torch.export.load(tmp_path / "m.pt2").module()(x)
    by_onnx = onnxruntime.InferenceSession(tmp_path / "m.onnx").run(None, {"rows": x.numpy()})
    assert len(by_onnx) == len(described["outputs"]) == 1 + ("set" in made) + 2 * ("low" in made)
    for first in (network(x).detach(), by_torch[0] if len(by_onnx) > 1 else by_torch, by_onnx[0]):
        if network.classes:
            assert [described["classes"][k] for k in first.argmax(1)] == made.prediction.tolist()
        else:
            np.testing.assert_allclose(first, made.prediction, atol=0.01, rtol=0)


def test_verify_passes_and_finds_what_was_altered(result, tmp_path):
    assert verify(result) == []

    def altered(change):
        copy = shutil.copytree(result, tmp_path / change.__name__)
        change(copy)
        return "\n".join(verify(copy))

    def statement(folder):
        for file in folder.rglob("certificate.json"):
            content = read_json(file)
            content["statements"][-1]["value"] *= 0.9
            file.write_text(json.dumps(content))

    def network(folder):
        stored = hdf5.read(folder / "holdout/network.h5", "network")
        hdf5.write(
            folder / "holdout/network.h5", "network", stored.arrays, {**stored.meta, "rule": {}}
        )

    def outputs(folder):
        stored = hdf5.read(folder / "holdout/outcomes.h5", "outcomes")
        arrays = {k: v if k.endswith("/y") else v[::-1] for k, v in stored.arrays.items()}
        hdf5.write(folder / "holdout/outcomes.h5", "outcomes", arrays, stored.meta)

    def verdict(folder):
        for file in folder.rglob("certificate.json"):
            file.write_text(json.dumps({**read_json(file), "passed": False}))

    assert "statements" in altered(statement)
    assert "passed" in altered(verdict)
    assert "network_digest" in altered(network)
    assert "answers otherwise" in altered(outputs)


def test_no_held_out_row_plans_a_threshold(tmp_path):
    def planning(frame, name):
        changes = {
            **QUICK,
            "methods": ["holdout"],
            "max_error": 0.2,
            "data": {"drop": ["patient", "price"]},
        }
        table_pipeline(tmp_path / name, frame, changes).certificate()
        sample = Sample.of(hdf5.read(tmp_path / name / "holdout/outcomes.h5", "outcomes"))
        return sample.planning.confidence.tolist(), sample.planning.y.tolist()

    frame = rows(300)
    before, held = planning(frame, "a"), pd.read_csv(tmp_path / "a/holdout/held_out.csv").row - 1
    frame.loc[held, "outcome"], frame.loc[held, "a"] = "ill", np.linspace(0, 1, len(held))
    assert planning(frame, "b") == before


@pytest.mark.parametrize("tolerance", [800, "0.08%"])
def test_the_annealed_route_bounds_a_regression(tmp_path, tolerance):
    data = {"label": "price", "drop": ["patient", "outcome"]}
    anneal = {"steps": 100, "pilot_steps": 30}
    changes = {"tolerance": tolerance, "methods": ["annealed"], "data": data, "anneal": anneal}
    bounds = table_pipeline(
        tmp_path, rows(600), {**changes, "model": {"hidden": []}}
    ).certificate()["statements"]
    network, new = gibbscert.load(tmp_path), rows(20_000, seed=1)
    distance = (network(network.encode(new)).detach() - torch.tensor(new.price.values)).abs()
    assert (distance > 800).double().mean() < bounds[0]["value"] < 0.2
    assert distance.clamp_max(bounds[1]["clip"]).mean() < bounds[1]["value"] < 600
    assert [each["delta"] for each in bounds] == [0.025, 0.025] and verify(tmp_path) == []


def test_the_command_exits_by_its_targets_and_reports_them(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    rows().drop(columns=["patient", "price"]).to_csv("t.csv", index=False)
    start = [
        "certify",
        "t.csv",
        "--label",
        "outcome",
        "--set",
        "model.hidden=[]",
        "holdout.steps=50",
        "--positive",
        "ill",
    ]
    assert main([*start, "--out", "a", "--sensitivity", "0.9", "--require", "precision>=0.3"]) == 0
    assert main([*start, "--out", "a", "--sensitivity", "0.9", "--require", "precision>=0.9"]) == 1
    certificate = read_json(tmp_path / "a/certificate.json")
    assert list(certificate["methods"]) == ["holdout"] and "tries" not in certificate
    assert [certificate["passed"], certificate["requirements"][0]["passed"]] == [False, False]
    page = (tmp_path / "a/report.html").read_text()
    assert page.index("precision&gt;=0.9: NOT certified") < page.index("hold together")
    text = re.sub("<[^>]*>", "", page)
    assert all(
        part in text for part in ("hold together", "A linear model", "a, b, site", "outcome")
    )
    assert "<svg" in page
    assert (tmp_path / "a/held_out.csv").is_file() and main(["verify", "a"]) == 0
    assert main([*start, "--out", "b", "--sensitivity", "0.999"]) == 1
    assert "cannot support" in capsys.readouterr().out and main(["verify", "b"]) == 0
    assert main([*start[:-1], "sick", "--out", "c"]) == 2 and not (tmp_path / "c").exists()


def test_the_choice_between_two_networks_is_said_to_hold_and_the_delivered_one_is_judged(tmp_path):
    frame, changes = rows(200).drop(columns="price"), {"deliver": "best", "require": "error<=0.01"}
    certificate = table_pipeline(tmp_path, frame, changes).certificate()
    printed = summary(certificate)
    assert "so the smaller holds" in printed and "the smallest does not" not in printed
    assert certificate["passed"] is False and "error<=0.01: NOT certified" in printed
    assert verify(tmp_path) == []


def test_the_estimators_take_the_same_names():
    frame, new = rows(), rows(4000, seed=1)
    x = frame[["a", "b", "site"]]
    asked = {
        "positive": "ill",
        "sensitivity": 0.9,
        "coverage": 0.9,
        "by": "site",
        "settings": QUICK,
    }
    model = gibbscert.CertifiedClassifier(**asked).fit(x, frame.outcome)
    flagged = model.predict(new[list(x)]) == "ill"
    assert (flagged == (model.predict_proba(new[list(x)])[:, 1] >= model.threshold_)).all()
    assert flagged[new.outcome == "ill"].mean() > model.bounds_["sensitivity"] == 0.9
    assert (
        model.predict_set(new[list(x)])[new.outcome.to_numpy()[:, None] == model.classes_].mean()
        > 0.9
    )
    regressor = gibbscert.CertifiedRegressor(
        coverage=0.9, clip=5000, require="mean_error<=1", settings=QUICK
    )
    low, high = regressor.fit(x, frame.price).predict_interval(new[list(x)]).T
    assert new.price.between(low, high).mean() > 0.9 and not regressor.passed_
    assert regressor.score(new[list(x)], new.price) > 0.8


def test_an_estimator_that_abstains_is_scored_and_audited_so():
    frame, new = rows(), rows(seed=1)
    model = gibbscert.CertifiedClassifier(max_error=0.1, settings=QUICK)
    x, y = new[["a"]], (new.price > 1e6).astype(int)
    model.fit(frame[["a"]], (frame.price > 1e6).astype(int))
    audit = gibbscert.audit(model, x, y, independent=True)
    assert model.score(x, y) == pytest.approx(1 - audit.errors / audit.n)
    assert audit.bounds["answered_error"] < audit.value and len(audit.per_class) == 2


def test_a_users_module_may_predict_a_number(tmp_path):
    frame = rows(400)
    x, y = frame[["a", "b"]], (frame.price - 1e6) / 1000
    result = gibbscert.certify(
        nn.Linear(2, 1), x, y, tolerance=1, by={"site": frame.site}, out=tmp_path
    )
    assert result.value < 0.15 and len(result.statements) == 6
    assert verify(tmp_path, nn.Linear(2, 1)) == []
    with pytest.raises(GibbscertError, match="a regression needs one"):
        gibbscert.certify(nn.Linear(2, 3), x, y, regression=True)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"coverage": 0.9, "deliver": "best"}, "held-out rows"),
        ({"regression": True, "methods": ["annealed"]}, "needs a tolerance"),
        ({"tolerance": 1, "methods": ["gibbs"]}, "gibbs is for classes"),
        ({"regression": True, "balance": True}, "balance is for classes"),
        ({"regression": True, "require": "mean_error<=5"}, "needs a clip above 5"),
    ],
)
def test_what_a_method_cannot_give_is_refused(keys, cause):
    with pytest.raises(GibbscertError, match=cause):
        resolve({"experiments": {"t": {**TINY, "data": {"train": "t.csv"}, **keys}}})
