"""Imports run one way. docs/contributing.md has the picture."""

import ast
import subprocess
import sys

import pytest

from tests.support import ROOT

LAYERS = [
    {"__init__", "__main__", "cli"},
    {"api", "auditing", "estimator", "exporting"},
    {"cards", "deploy", "pipeline", "verify"},
    {"orchestration"},
    {"methods"},
    {"checking"},
    {"stages"},
    {"runtime"},
    {"compute"},
    {"config", "models", "report"},
    {"data"},
    {"artifacts"},
    {"bounds", "diagnostics", "sampling", "variational"},
    {"base"},
    {"errors"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


def imports(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)


def against_the_layers(part, source):
    def allowed(name):
        top, other, *_ = (*name.split("."), "")
        if top == "snakemake":
            return part == "cli"
        if top != "gibbscert" or other in (part, "", "__version__"):
            return True
        return DEPTH[other] > DEPTH[part] or (part, other) == ("__main__", "cli")

    return [name for name in imports(source) if not allowed(name)]


def test_each_layer_imports_only_lower_ones():
    files = {file.relative_to(ROOT): file.read_text() for file in ROOT.glob("gibbscert/**/*.py")}
    found = {
        file: against_the_layers(file.with_suffix("").parts[1], text)
        for file, text in files.items()
    }
    assert {file: names for file, names in found.items() if names} == {}


def test_an_import_upwards_or_sideways_is_seen():
    assert against_the_layers("data", "def f():\n from gibbscert.models import prior")
    assert against_the_layers("sampling", "import gibbscert.bounds.kl")
    assert against_the_layers("runtime", "from snakemake import api")


def test_declarations_import_no_torch():
    script = (
        "from gibbscert.orchestration.graph import *; import sys; all_stages(); print(*sys.modules)"
    )
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "gibbscert.methods.annealed.spec" in printed.split()
    assert "torch" not in printed.split()


@pytest.mark.parametrize("stage", ["methods.annealed.certify", "stages.reports.figure"])
def test_short_jobs_start_without_scipy_stats(stage):
    script = f"import sys, gibbscert.{stage}; print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert f"gibbscert.{stage}" in printed.split()
    assert "scipy.stats" not in printed.split()
