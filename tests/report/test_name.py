"""`--name`: it is stored and verified, and changes no figure."""

import pytest

import gibbscert
from gibbscert.base.files import read_json, write_json
from gibbscert.cli.main import main
from tests.support import patients

Y = [0, 1, 1, 0, 1] * 20


def audited(out, **options):
    return gibbscert.audit(lambda rows: Y, list(range(100)), Y, out=out, **options)


def renamed(file):
    certificate = read_json(file)
    certificate["provenance"]["config"]["name"] = "another model"
    write_json(file, certificate)


def test_another_name_is_no_repeated_run_and_an_edited_one_is_noticed(tmp_path):
    first, second = audited(tmp_path), audited(tmp_path, name=" loan model 2.3")
    assert second.value == first.value and "tries" not in second.certificate
    assert first.certificate["provenance"]["config"]["name"] is None
    assert second.certificate["provenance"]["config"]["name"] == "loan model 2.3"
    assert main(["verify", str(tmp_path)]) == 0
    renamed(tmp_path / "certificate.json")
    assert main(["verify", str(tmp_path)]) == 1


def test_an_empty_name_is_refused():
    with pytest.raises(gibbscert.GibbscertError, match="1 to 200 characters"):
        audited(None, name=" ")


@pytest.mark.slow
def test_an_estimator_takes_a_name():
    settings = {"holdout": {"steps": 5}}
    model = gibbscert.CertifiedClassifier(name="toy 1", deliver="holdout", settings=settings)
    result = model.fit([[k] for k in range(100)], Y).result_
    assert str(result).startswith("toy 1: n = ") and "<h1>toy 1</h1>" in result.report()


@pytest.mark.slow
def test_the_same_holds_of_a_certified_network(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patients().drop(columns="patient").to_csv("t.csv", index=False)
    command = "certify t.csv --label outcome --methods holdout --set holdout.steps=5 --out out"
    for name in ("ward model 1", "ward model 2"):
        assert main([*command.split(), "--name", name]) == 0
    certificate = read_json(tmp_path / "out/certificate.json")
    assert certificate["provenance"]["config"]["name"] == name and "tries" not in certificate
    assert main(["verify", "out"]) == 0
    for file in ("certificate.json", "results/model/certificate.json"):
        renamed(tmp_path / "out" / file)
    assert main(["verify", "out"]) == 1
