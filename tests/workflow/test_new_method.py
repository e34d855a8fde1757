"""A new method is one folder, one rule file and one line."""

import shutil
from pathlib import Path

import pytest

from gibbscert.base.files import read_json
from gibbscert.config.resolve import merged
from tests.support import ROOT, SMALL, command, snakemake

pytestmark = pytest.mark.slow

LINE = '"one_draw": About("One draw"),'
NEW = Path(__file__).with_name("new_method")
DIGITS = merged(SMALL, {"methods": ["one_draw"], "draw_number": 3})
CONFIG = {"run": ["digits"], "device": "cpu", "experiments": {"digits": DIGITS}}
IN_PROCESS = f"""
from pathlib import Path
from gibbscert.cli.main import main
from gibbscert.config.resolve import resolve
from gibbscert.run.pipeline import Pipeline

pipeline = Pipeline(resolve({CONFIG}).run("digits"), "digits", Path("in_process"), device="cpu")
pipeline.data()
pipeline.certificate()
main(["verify", "results/digits"])
main(["plan", "--configfile", "test.yaml"])
"""


def test_it_runs_through_snakemake_and_in_process(tmp_path):
    for name in ("gibbscert", "workflow", "envs"):
        shutil.copytree(ROOT / name, tmp_path / name)
    shutil.copytree(NEW / "one_draw", tmp_path / "gibbscert/methods/one_draw")
    shutil.copy(NEW / "one_draw.smk", tmp_path / "workflow/rules")
    register = tmp_path / "gibbscert/config/methods.py"
    register.write_text(register.read_text().replace("METHODS = {", f"METHODS = {{{LINE}"))

    assert "One draw" in snakemake(tmp_path, CONFIG, snakefile="workflow/Snakefile").stdout
    assert "One draw" in (tmp_path / "results/report.html").read_text()
    (tmp_path / "in_process.py").write_text(IN_PROCESS)
    printed = command("in_process", cwd=tmp_path).stdout
    assert "Verified" in printed
    [planned] = [line for line in printed.splitlines() if "one_draw/certificate.json" in line]
    assert planned.endswith(" 7 MB")

    certificate = read_json(tmp_path / "results/digits/certificate.json")
    assert certificate == read_json(tmp_path / "in_process/certificate.json")
    assert certificate["provenance"]["config"]["draw_number"] == 3
    assert (
        certificate["certificates"][0]["value"]
        > certificate["methods"]["one_draw"]["train"]["zero_one"]
        > 0.5
    )
