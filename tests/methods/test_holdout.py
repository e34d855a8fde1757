import json
import shutil

import numpy as np
import pytest
import torch
from scipy.stats import beta
from torch import nn

import gibbscert
from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import read_json
from gibbscert.base.held_out import held_out_rows
from gibbscert.certificate.claims import find, risk_of
from gibbscert.certificate.schema import claims_of
from gibbscert.config.resolve import resolve
from gibbscert.methods.holdout import train
from gibbscert.methods.holdout.spec import TrainHoldout
from gibbscert.methods.shared import spec
from gibbscert.methods.verification.verify import verify
from gibbscert.nn.delivery.stored import predicting_model_folder
from gibbscert.report.comparison import comparison_rows
from gibbscert.report.wording import class_claims, guarantee, headline, rounded_up
from gibbscert.run.pipeline import jobs_for
from gibbscert.run.tries import require_corrected_model_choice
from tests.api import zoo
from tests.support import TINY, patients, pipeline, table_pipeline

pytestmark = pytest.mark.slow


def test_the_bound_is_the_binomial_one_for_the_network_that_is_loaded(tabled):
    data, certificate = (
        hdf5.read(tabled / "data.h5", "data"),
        read_json(tabled / "certificate.json"),
    )
    held = hdf5.read(tabled / "holdout/trained.h5", "trained")["held"]
    logits = gibbscert.load(tabled)(torch.tensor(data["train/x"][held]))
    errors = (logits.argmax(1).numpy() != data["train/y"][held]).sum()
    assert len(held) == held_out_rows(certificate["n"])
    assert headline(certificate)["value"] == pytest.approx(
        beta.ppf(0.95, errors + 1, len(held) - errors)
    )
    assert verify(tabled) == []


def test_it_takes_nothing_from_the_search():
    run = resolve({"experiments": {"t": {"data": {"source": "digits"}}}}).run("t")
    jobs = jobs_for(run, "t", TrainHoldout.at().with_name("certificate.json"))
    assert list(jobs) == ["data", "trained", "certify_holdout"]


def training_sees_held_out_groups(folder):
    changes = {"data": {"group": "patient"}, "holdout": {"steps": 6, "penalty": [0.1, 1]}}
    run = table_pipeline(folder, patients(), changes)
    before = hdf5.read(run.make("holdout/trained.h5"), "trained")
    data = hdf5.read(folder / "data.h5", "data")
    for part, rows in (
        ("train", before["held"]),
        ("companions", np.isin(data["companions/of"], before["held"])),
    ):
        data[f"{part}/y"][rows] = 1 - data[f"{part}/y"][rows]
        data[f"{part}/x"][rows] += 1
    hdf5.write(folder / "data.h5", "data", data.arrays, data.meta)
    run.do(run.stage_for(TrainHoldout.at()))
    after = hdf5.read(folder / "holdout/trained.h5", "trained")
    assert before.meta["trained_on"] >= 3 * (data.meta["n"] - len(before["held"]))
    same_trials = before.meta["trials"] == after.meta["trials"]
    return not (same_trials and np.array_equal(before["mean"], after["mean"]))


def test_no_row_of_a_held_out_group_reaches_training(tmp_path, monkeypatch):
    assert not training_sees_held_out_groups(tmp_path / "honest")
    honest = train.first_part
    monkeypatch.setattr(train, "first_part", lambda data, held: honest(data, held[1:]))
    assert training_sees_held_out_groups(tmp_path / "leaky")


@pytest.mark.parametrize(
    ("method", "field", "named"),
    [
        ("holdout", "errors", "classes.errors"),
        ("annealed", "errors", "classes.errors"),
        ("holdout", "rows", "classes.rows"),
        ("annealed", "predicted", "classes.predicted"),
    ],
)
def test_verify_names_an_altered_count(tabled, tmp_path, method, field, named):
    file = shutil.copytree(tabled, tmp_path / "t") / method / "certificate.json"
    certificate = read_json(file)
    counts = certificate["methods"][method]["classes"][field]
    counts[np.argmax(counts)] -= 1
    file.write_text(json.dumps(certificate))
    assert any(named in line for line in verify(tmp_path / "t"))


SHARES = {"annealed": 0.005, "holdout": 0.045}


def test_best_delivers_the_smaller_with_every_entry_at_its_share_of_delta(tabled, tmp_path):
    certificate = table_pipeline(tmp_path, patients(), {"deliver": "best"}).certificate()
    alone = read_json(tabled / "certificate.json")["certificates"]
    for entry, before in zip(certificate["certificates"], alone, strict=True):
        own = SHARES[entry["method"]]
        assert entry["delta_split"] == pytest.approx({"bound": own, "other_method": 0.05 - own})
        assert entry["value"] > before["value"] or before["value"] == 1
    both = [find(claims_of(certificate), method) for method in ("annealed", "holdout")]
    assert headline(certificate) == min(both, key=lambda entry: entry["value"])
    assert verify(tmp_path) == []


def best_with(shares, folder, monkeypatch):
    """Return a result under `best` whose config records these shares, or none."""
    recorded = {"network_shares": shares} if shares else {}
    with monkeypatch.context() as patched:
        patched.setattr(spec, "with_shares", lambda config: config | recorded)
        return table_pipeline(folder, patients(), {"deliver": "best"}).certificate()


def test_a_result_that_records_no_shares_verifies_by_halves(tmp_path, monkeypatch):
    certificate = best_with(None, tmp_path, monkeypatch)
    assert {claim["delta"] for claim in claims_of(certificate)} == {0.025}
    assert verify(tmp_path) == []


@pytest.mark.parametrize("annealed", [0.5, 1.0])
def test_verify_catches_shares_that_exceed_delta(tmp_path, monkeypatch, annealed):
    """Every figure and digest of this result follows from the forged shares."""
    best_with({"annealed": annealed, "holdout": 0.9}, tmp_path, monkeypatch)
    found = verify(tmp_path)
    assert found and all("network_shares: they do not fit" in line for line in found)


def test_changing_the_delivery_after_a_look_is_charged_and_stays_charged(tmp_path):
    def share(deliver):
        settings = {"deliver": deliver, "holdout": TINY["holdout"], "out": tmp_path}
        result = zoo.certify(nn.Linear(8, 2), **settings)
        assert headline(result.certificate)["method"] == deliver
        return headline(result.certificate)["delta_split"]["bound"]

    assert share("annealed") == 0.05
    for deliver in ("holdout", "holdout", "annealed"):
        with pytest.warns(UserWarning, match="the two networks share δ"):
            assert share(deliver) == pytest.approx(SHARES[deliver])


def test_files_of_an_earlier_request_are_not_delivered(tabled, tmp_path):
    with pytest.warns(UserWarning, match="not the network that `predict` uses"):
        gibbscert.load(tabled / "annealed")
    table_pipeline(tmp_path, patients(), {"methods": ["annealed"]}).certificate()
    table_pipeline(tmp_path, patients(), {"methods": ["holdout"]}).make("certificate.json")
    assert predicting_model_folder(tmp_path).name == "holdout"
    changed = table_pipeline(tmp_path, patients(), {"deliver": "holdout"})
    with pytest.raises(GibbscertError, match="Set `compared: true`"):
        require_corrected_model_choice(tmp_path, changed.run)
    changed.make("holdout/certificate.json")
    with pytest.raises(GibbscertError, match="different `deliver`"):
        gibbscert.load(tmp_path)


def test_a_delivery_needs_its_method():
    with pytest.raises(GibbscertError, match="deliver: best needs holdout"):
        resolve({"experiments": {"digits": {"deliver": "best"}}})


def test_other_methods_still_pay_for_the_search_when_it_is_listed_first(tmp_path):
    changes = {"prior": {"variance": None}, "search": {"steps": 8}, "holdout": TINY["holdout"]}
    certificate = pipeline(tmp_path, {**changes, "methods": ["holdout", "annealed"]}).certificate()
    assert certificate["candidates"] == 3
    assert find(claims_of(certificate), "holdout")["selection_cost"] == 0


@pytest.mark.parametrize("sampler", ["langevin", "hmc"])
def test_balance_finds_a_rare_class_and_its_absence_is_a_warning(tmp_path, sampler):
    frame = patients(600)
    frame["outcome"] = frame["outcome"].where(np.arange(600) % 3 == 0, "well")
    changes = {"model": {"hidden": []}, "data": {"drop": ["patient", "ward"]}}
    changes |= {"anneal": {"sampler": sampler, "steps": 40}, "holdout": {"penalty": [30]}}
    plain, balanced = (
        table_pipeline(tmp_path / str(flag), frame, {**changes, "balance": flag}).certificate()
        for flag in (False, True)
    )
    for method, name in (("annealed", "annealed"), ("holdout", "hold-out")):
        predicted = plain["methods"][method]["classes"]["predicted"][0]
        warned = f"the {name} network never predicts 'ill'" in " ".join(plain["warnings"])
        assert warned == (predicted == 0) and (warned or method == "annealed")  # a random network
        tally = balanced["methods"][method]["classes"]
        assert tally["errors"][0] < tally["rows"][0] / 2
        unweighted = sum(tally["errors"]) / sum(tally["rows"])
        assert risk_of(find(claims_of(balanced), method)) == pytest.approx(unweighted)
    assert verify(tmp_path / "True") == []
    aimed = class_claims(balanced)[-1]["value"]
    assert guarantee(balanced).split(". ")[0].endswith(f"{rounded_up(aimed).scaleb(2)}%")
    assert comparison_rows(balanced)[0]["value"] == aimed
    assert "balanced" not in guarantee(plain)
