"""The package as users get it: built, installed and run outside the checkout."""

import os
import re
import shutil
import subprocess
import sysconfig
import venv

import pytest

from gibbscert.base.files import read_json
from gibbscert.methods.verification.verify import verify
from gibbscert.report.wording import headline
from tests.support import ROOT, command, how_to, planned
from tests.workflow.test_caching import git

pytestmark = pytest.mark.slow

SHORTER = "--steps 100 --set search.steps=24 anneal.pilot_steps=30 holdout.steps=60"


def install(folder, source):
    """A new environment with gibbscert alone; the other packages come from ours."""
    venv.create(folder, symlinks=True)
    packages = next(folder.glob("lib/python*/site-packages"))
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    flags = "--no-deps", "--no-index", "--no-build-isolation", "--ignore-installed"
    subprocess.run(
        [folder / "bin/python", "-m", "pip", "install", "-q", *flags, source], check=True
    )
    return folder / "bin"


def shell(programs, folder, script, check=True):
    environment = {**os.environ, "PATH": f"{programs}{os.pathsep}{os.environ['PATH']}"}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    result = subprocess.run(["bash", "-ec", script], cwd=folder, env=environment, **streams)
    assert not check or result.returncode == 0, result.stdout[-3000:]
    return result


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    command("hatchling", "build", "-t", "wheel", "-d", folder, cwd=ROOT)
    return install(folder / "env", next(folder.glob("*.whl")))


@pytest.fixture
def work(tmp_path):
    (tmp_path / "mes données").mkdir()
    return tmp_path / "mes données"


def test_the_walk_through_in_the_docs(programs, work):
    page = how_to("certify-a-table", "predict-and-export", "own-module")
    page = page.replace("--out tumours\n", f"--out tumours {SHORTER}\n")
    printed = shell(programs, work, "\n".join(re.findall(r"```bash\n(.*?)```", page, re.S))).stdout
    for words in (
        "true error of the certified network",
        "majority class",
        "left out of n",
        "Verified",
    ):
        assert words in printed
    assert "prediction\nmalignant\n" in printed
    certificate = read_json(work / "tumours/certificate.json")
    assert certificate["n"] + certificate["data"]["held_out"] == 569
    assert certificate["candidates"] == 9
    assert certificate["certificates"][0]["value"] < certificate["data"]["majority_error"]
    (work / "snippets.py").write_text("\n".join(re.findall(r"```python\n(.*?)```", page, re.S)))
    assert "'malignant'" in shell(programs, work, "python snippets.py").stdout

    path = work / "tumours/results/model/annealed/paths/path_0.h5"
    made = path.stat().st_mtime_ns
    again = f"gibbscert certify tumours.csv --label diagnosis --out tumours --delta .01 {SHORTER}"
    assert "networks share δ" in shell(programs, work, f"{again} --deliver holdout").stdout
    assert path.stat().st_mtime_ns == made
    entry = headline(read_json(work / "tumours/certificate.json"))
    assert (entry["method"], entry["delta_split"]["bound"]) == ("holdout", pytest.approx(0.009))
    assert verify(work / "tumours") == []
    other = shell(
        programs, work, "sed -i 1s/radius/size/ new.csv; gibbscert predict tumours new.csv", False
    )
    assert re.fullmatch(r"Error: .*'mean radius'.*'mean size'.*\n", other.stdout)


def test_the_walk_from_a_screening_table_to_an_alarm(programs, work):
    page = how_to("certify-a-decision")
    printed = shell(programs, work, "\n".join(re.findall(r"```bash\n(.*?)```", page, re.S))).stdout
    assert "Required specificity>=0.5: certified" in printed
    assert printed.endswith("Stop the model.\n")


def test_names_stay_text_from_the_shell_to_the_report(programs, work):
    label, classes = "$(touch pwned) {x}'s", ["<img src=x>", "=1+1"]
    rows = (f"{k % 2 + k / 100},{classes[k % 2]}" for k in range(60))
    (work / "a {b}'s.csv").write_text("\n".join([f"`id`,{label}", *rows]))
    settings = (
        "--steps",
        "30",
        "--set",
        "model.hidden=[]",
        "prior.variance=3",
        "anneal.pilot_steps=20",
        "--methods",
        "annealed",
    )
    arguments = "certify", "a {b}'s.csv", "--label", label, "--out", "o u t", *settings
    subprocess.run([programs / "gibbscert", *arguments], cwd=work, check=True)
    assert not list(work.rglob("pwned"))
    assert "&lt;img src=x&gt;" in (work / "o u t/report.html").read_text()
    assert "<img src=x>\n'=1+1\n" in shell(programs, work, "gibbscert predict 'o u t' *.csv").stdout


def test_run_init_and_use_as_a_module(programs, work):
    assert "mnist/certificate.json" in planned(shell(programs, work, "gibbscert run -n"))
    jobs = planned(shell(programs, work, "gibbscert init; gibbscert run -n"))
    assert "digits/certificate.json" in jobs
    assert "exists already" in shell(programs, work, "gibbscert init", check=False).stdout
    snakefile = shell(programs, work, "gibbscert snakefile").stdout.strip()
    assert snakefile.startswith(str(programs.parent))
    (work / "Snakefile").write_text(
        "rule mine:\n    output: touch('results/mine.txt')\n"
        f"module cert:\n    snakefile: {snakefile!r}\n    config: {{'run': ['digits']}}\n"
        "use rule * from cert exclude prior as cert_*\n"
        "use rule prior from cert as cert_prior with:\n    resources: mem_mb=300\n"
    )
    assert planned(shell(programs, work, "python -m snakemake -n")) == {"mine.txt"}
    shell(programs, work, "python -m snakemake -c1 results/digits/prior.h5")
    assert (work / "results/digits/prior.h5").is_file()
    assert "digits/certificate.json" in planned(
        shell(programs, work, "python -m snakemake -n cert_all")
    )


def test_installing_from_git(tmp_path, work):
    clutter = shutil.ignore_patterns(".*", "results", "resources", "__pycache__")
    clone = shutil.copytree(ROOT, tmp_path / "clone", ignore=clutter)
    git(clone, "init")
    git(clone, "add", ".")
    git(clone, "commit", "-m", "all")
    programs = install(tmp_path / "env", f"git+file://{clone}")
    shutil.rmtree(clone)
    shell(programs, work, "gibbscert run results/digits/data.h5")
    assert (work / "results/digits/data.h5").is_file()
