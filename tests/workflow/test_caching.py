"""What each change recomputes, on the real DAG of a copy of the project."""

import re
import shutil
import subprocess
from contextlib import contextmanager

import pytest

from gibbscert.base.files import read_json
from gibbscert.config.resolve import merged
from tests.support import ROOT, SMALL, planned, snakemake

pytestmark = pytest.mark.slow

OTHER = {"data": {"source": "digits"}, "prior": {"variance": 0.1}, "methods": ["mfvi"]}
CONFIG = {
    "run": ["digits", "other"],
    "device": "cpu",
    "experiments": {"digits": SMALL, "other": merged(SMALL, OTHER)},
}
TARGETS = ["results/digits/certificate.json", "results/other/certificate.json"]
GIBBS = {"diagnostics.json", "gibbs/certificate.json", "certificate.json"}
MFVI = {"mfvi/posterior.h5", "mfvi/evaluation.h5", "mfvi/certificate.json", "certificate.json"}
MFVI |= {"mfvi/weighted/posterior.h5", "mfvi/weighted/evaluation.h5"}
ANNEALED = {"annealed/certificate.json", "certificate.json"}
PATHS = {"annealed/pilot.h5", "annealed/paths/path_0.h5", "annealed/paths/path_1.h5"}
CHAINS = {f"chains/beta_{beta}.h5" for beta in (0.0, 0.2, 1.0)}
FORWARD = {"gibbs/pilot.h5", "gibbs/paths/forward_0.h5"}
CERTIFICATES = {
    f"digits/{method}certificate.json" for method in ("", "gibbs/", "mfvi/", "annealed/")
}
CERTIFICATES |= {"other/certificate.json", "other/mfvi/certificate.json"}


def git(folder, *arguments):
    identity = "-c", "user.name=test", "-c", "user.email=test@example.invalid"
    subprocess.run(["git", *identity, *arguments], cwd=folder, check=True, capture_output=True)


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    folder = tmp_path_factory.mktemp("caching") / "a project é"
    for name in ("gibbscert", "workflow", "envs"):
        shutil.copytree(ROOT / name, folder / name)
    shutil.copy(ROOT / "Snakefile", folder)
    git(folder, "init")
    git(folder, "add", ".")
    git(folder, "commit", "-m", "code")
    result = snakemake(folder, CONFIG, *TARGETS, snakefile="Snakefile")
    assert re.search(r"\n  digits +0.05 .*\n  other +0.05 ", result.stdout)
    return folder


def recomputed(project, top=None, **digits):
    config = merged(CONFIG, top or {}, {"experiments": {"digits": digits}})
    return planned(snakemake(project, config, "-n", *TARGETS, snakefile="Snakefile"))


def in_digits(*groups):
    return {f"digits/{name}" for group in groups for name in group}


@contextmanager
def edited(file, addition="\nEDITED = 1\n"):
    before = file.read_text()
    file.write_text(before + addition)
    yield
    file.write_text(before)


def test_the_order_of_jobs_changes_no_number(project, finished):
    ours, theirs = (
        read_json(f / "certificate.json") for f in (project / "results/digits", finished)
    )
    assert ours["certificates"] == theirs["certificates"]
    assert ours["methods"] == theirs["methods"]


def test_touch_and_checkout_recompute_nothing(project):
    for file in [project / "Snakefile", *project.glob("gibbscert/**/*.py")]:
        file.touch()
    shutil.rmtree(project / "workflow")
    shutil.rmtree(project / "gibbscert" / "sampling")
    git(project, "checkout", "--", "workflow", "gibbscert/sampling")
    assert recomputed(project, {"data_dir": "elsewhere", "checkpoint_seconds": 5}) == set()


def test_delta(project):
    assert recomputed(project, {"delta": 0.01}) == CERTIFICATES


def test_one_beta_added(project):
    expected = in_digits(GIBBS, ["chains/beta_0.1.h5"])
    assert recomputed(project, betas=[1, "1e-1", 0.2]) == expected


def test_one_path_added(project):
    expected = in_digits(ANNEALED, ["annealed/paths/path_2.h5"])
    assert recomputed(project, anneal={"paths": 3}) == expected


def test_longer_paths_for_the_free_energy(project):
    expected = in_digits(FORWARD, GIBBS - {"diagnostics.json"})
    assert recomputed(project, free_energy={"steps": 50}) == expected


def test_a_mean_field_setting(project):
    assert recomputed(project, mfvi={"epochs": 21}) == in_digits(MFVI)


def test_the_prior_of_one_experiment(project):
    expected = in_digits(["prior.h5"], CHAINS, FORWARD, GIBBS, MFVI, PATHS, ANNEALED)
    assert recomputed(project, prior={"variance": 0.2}) == expected


def test_sampler_code(project):
    with edited(project / "gibbscert/sampling/integrators.py"):
        assert recomputed(project) == in_digits(CHAINS, FORWARD, GIBBS, PATHS, ANNEALED)


def test_bound_code(project):
    with edited(project / "gibbscert/bounds/kl.py"):
        assert recomputed(project) == CERTIFICATES


def test_comments_docstrings_and_formatting(project):
    file = project / "gibbscert/sampling/integrators.py"
    with edited(file, "\n\n# a remark\n"):
        text = file.read_text().replace('"""', '"""Reworded. ', 1).replace(" = ", "  =  ", 1)
        file.write_text(text)
        assert recomputed(project) == set()
