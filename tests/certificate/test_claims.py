"""The one record of a certified number: its views, its older forms and the check of its sums."""

import copy
import re

import numpy as np
import pandas as pd
import pytest

from gibbscert.api.verification import verify_folder
from gibbscert.base.files import read_json
from gibbscert.certificate import sums, views
from gibbscert.certificate.claims import ORIGIN, find
from gibbscert.certificate.findings import Findings
from gibbscert.certificate.schema import claims_of, faults_in, is_rigorous, model_claims
from gibbscert.cli.main import main
from tests.support import ROOT

STORED = sorted((ROOT / "tests" / "artifacts").glob("format_*/**/certificate.json"))
AUDITS = {
    "errors": "--prediction guess",
    "subgroups": "--prediction guess --by site",
    "threshold": "--score risk --positive ill --sensitivity 0.8 --by site",
    "regression": "--regression --label size --prediction estimate --clip 4",
}


def audited(folder, flags):
    generator = np.random.default_rng(0)
    ill, noise = generator.random(400) < 0.4, generator.normal(size=400)
    risk, size = 1 / (1 + np.exp(1.5 - 3 * ill - noise)), generator.normal(size=400)
    columns = {
        "label": np.where(ill, "ill", "well"),
        "guess": np.where(risk > 0.5, "ill", "well"),
        "risk": risk,
        "site": generator.choice(["north", "south"], 400),
        "size": size,
        "estimate": size + noise,
    }
    pd.DataFrame(columns).to_csv(folder / "t.csv", index=False)
    main(["audit", str(folder / "t.csv"), *flags.split(), "--out", str(folder / "out")])
    return read_json(folder / "out" / "certificate.json")


@pytest.fixture(scope="module", params=AUDITS)
def audit(request, tmp_path_factory):
    return audited(tmp_path_factory.mktemp("audit"), AUDITS[request.param])


def differences(certificate):
    findings = Findings()
    sums.check_claims(certificate, findings, "certificate.json")
    return findings.lines()


def test_the_views_alone_give_the_stored_claims_again(audit):
    older = {key: value for key, value in audit.items() if key != "claims"}
    assert claims_of(older) == audit["claims"] != []
    assert views.entries_of(audit["claims"]) == audit["certificates"]


@pytest.mark.parametrize("file", STORED, ids=lambda file: "/".join(file.parts[-3:-1]))
def test_a_stored_certificate_gives_whole_claims_that_add_up(file):
    certificate = read_json(file)
    claims = claims_of(certificate)
    assert "claims" not in certificate
    assert faults_in({**certificate, "claims": claims}) == differences(certificate) == []
    values = [claim["value"] for claim in claims]
    assert all(pytest.approx(entry["value"]) in values for entry in certificate["certificates"])
    if "statements" in certificate:
        assert list(map(views.as_statement, model_claims(certificate))) == certificate["statements"]


def test_a_value_that_is_too_good_is_found_whatever_its_measure_is_called(audit):
    for number, claim in enumerate(audit["claims"]):
        forged = copy.deepcopy(audit)
        for each in forged["claims"]:
            each.update({k: f"new_{each[k]}" for k in ("measure", "derived_from") if k in each})
        assert differences(forged) == []
        better = claim["value"] / 2 + (0.5 if claim["side"] == "at_least" else 0)
        forged["claims"][number]["value"] = better
        assert sums.name_of(forged["claims"][number]) in "\n".join(differences(forged))


def test_a_claim_about_a_function_of_a_mean_is_checked_by_its_limit(tmp_path):
    certificate = audited(tmp_path, AUDITS["errors"])
    claim = find(certificate["claims"], "audit")
    claim.update(measure="odds", loss_limit=claim["value"], value=claim["value"] / 0.8)
    assert differences(certificate) == []
    claim["loss_limit"] *= 0.99
    assert "odds binomial bound].value" in "\n".join(differences(certificate))


def test_shares_that_exceed_delta_are_found(tmp_path):
    certificate = audited(tmp_path, AUDITS["subgroups"])
    certificate["claims"].append(certificate["claims"][0])
    assert differences(certificate) == [
        "certificate.json: statements: their shares do not fit into delta"
    ]


def test_a_mistake_in_an_inequality_is_found_in_an_audit(tmp_path, monkeypatch):
    monkeypatch.setattr("gibbscert.measures.measure.binomial_upper", lambda k, n, delta: k / n)
    audited(tmp_path, AUDITS["errors"])
    found = verify_folder(tmp_path / "out").differences
    assert "claims[audit error binomial bound].value" in found[0]


def test_no_claim_is_rigorous_after_an_undeclared_second_audit(tmp_path):
    assert is_rigorous(audited(tmp_path, AUDITS["subgroups"]))
    second = audited(tmp_path, AUDITS["threshold"])
    older = {key: value for key, value in second.items() if key != "claims"}
    for certificate in (second, older):
        assert {claim["status"] for claim in claims_of(certificate)} == {"unpaid_tries"}


@pytest.mark.parametrize("key", ORIGIN)
def test_a_claim_that_lacks_a_field_is_refused(audit, key):
    damaged = copy.deepcopy(audit)
    del damaged["claims"][0][key]
    assert faults_in(damaged) == [f"claims.0.{key}: Field required"]


def test_the_sums_use_no_inequality_and_one_module_knows_the_formats():
    library = ROOT / "gibbscert"
    assert "from gibbscert.bounds" not in (library / "certificate" / "sums.py").read_text()
    asking = re.compile(r"""\[["']format["']\]|get\(["']format["']""")
    found = {file.name for file in library.rglob("*.py") if asking.search(file.read_text())}
    assert found == {"older.py", "files.py", "hdf5.py"}  # the last two refuse a newer format
