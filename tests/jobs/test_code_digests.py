import pytest

from gibbscert.jobs import code_digests

SOURCE = """
class A:
    def f(self, x: int = 0, *rest) -> None:
        return [f"{x:.1f} é" for y in rest if y is not None]
"""


@pytest.fixture
def digest_of(tmp_path_factory, monkeypatch):
    def digest(source, **beside):
        package = tmp_path_factory.mktemp("package")
        for suffix, text in {"py": source, **beside}.items():
            (package / f"script.{suffix}").write_text(text)
        monkeypatch.setattr(code_digests, "PACKAGE", package)
        return code_digests.code_digest.__wrapped__("gibbscert.script")

    return digest


def test_it_is_the_same_under_every_python(digest_of):
    assert digest_of(SOURCE)[:12] == "d582837cd152"


@pytest.mark.parametrize(
    ("old", "new"), [("= 0", "= False"), ("= 0", "= None"), ("is not", "is"), (".1f", ".2f")]
)
def test_any_change_of_meaning_changes_it(digest_of, old, new):
    assert digest_of(SOURCE.replace(old, new)) != digest_of(SOURCE)


def test_a_template_counts_and_an_editors_backup_does_not(digest_of):
    assert digest_of(SOURCE, html="a") != digest_of(SOURCE, html="b")
    assert digest_of(SOURCE, **{"py~": "a", "py.orig": "b"}) == digest_of(SOURCE)


def test_the_chains_do_not_depend_on_readers_encoders_or_bounds():
    files = code_digests.files_of("gibbscert.methods.gibbs.chains")
    assert not {file.parent.name for file in files} & {"readers", "bounds", "delivery", "report"}
    assert not [file for file in files if "encod" in file.name]
    assert code_digests.PACKAGE / "sampling" / "kernel.py" in files


@pytest.mark.parametrize("stage", ["data", "prior", "search"])
def test_nor_does_a_stage_before_the_chains_of_built_in_data(stage):
    files = code_digests.files_of(f"gibbscert.methods.shared.{stage}")
    readers = {file.stem for file in files if file.parent.name == "readers"}
    assert readers <= {"contents", "download", "idx"}
    assert not [file for file in files if "encod" in file.name]


@pytest.mark.parametrize("name", ["requirements.py", "selection.py", "guarantees.py", "methods.py"])
def test_the_choice_of_claims_and_verdicts_counts_for_a_certificate_and_not_for_a_chain(name):
    file = code_digests.PACKAGE / "config" / name
    assert file in code_digests.files_of("gibbscert.methods.holdout.certify")
    for stage in ("gibbs.chains", "annealed.path", "holdout.train", "shared.own_data"):
        assert file not in code_digests.files_of(f"gibbscert.methods.{stage}")


def test_the_number_of_priors_that_a_bound_is_corrected_for_counts_for_the_prior():
    files = code_digests.files_of("gibbscert.methods.shared.prior")
    assert code_digests.PACKAGE / "config" / "designs.py" in files
