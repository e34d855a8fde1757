"""Imports run one way. docs/contributing.md has the picture."""

import ast
import subprocess
import sys
from collections import Counter

import pytest

from tests.support import ROOT

LAYERS = [
    {"__init__", "__main__", "cli"},
    {"api"},
    {"run"},
    {"methods"},
    {"jobs"},
    {"nn"},
    {"sampling"},
    {"auditing"},
    {"report"},
    {"certificate"},
    {"config", "data"},
    {"measures"},
    {"bounds"},
    {"base"},
]
DEPTH = {name: depth for depth, layer in enumerate(LAYERS) for name in layer}


# Imports by a name that is known only at run time, and what each may reach.
BY_NAME = {
    "gibbscert/__init__.py": ["gibbscert.?"],  # the public names, on first use
    "gibbscert/config/methods.py": ["gibbscert.methods.?.?"],  # the register of methods
    "gibbscert/nn/building.py": ["?"],  # a user's factory
    "gibbscert/run/pipeline.py": ["?", "?"],  # a stage's script
    "gibbscert/jobs/launch.py": ["?"],
    "gibbscert/base/imports.py": ["?"],
}


def spelt(name):
    """With ? for what is not written out."""
    if isinstance(name, ast.JoinedStr):
        return "".join(map(spelt, name.values))
    return name.value if isinstance(name, ast.Constant) else "?"


def imports(source):
    for node in ast.walk(ast.parse(source)):
        if isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)
        elif isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.Call) and ast.unparse(node.func).endswith(
            ("import_module", "__import__", "imported")
        ):
            yield spelt(node.args[0])


def against_the_layers(part, source):
    def allowed(name):
        top, other, *_ = (*name.split("."), "")
        if "?" in (top, other):
            return False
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
    assert {str(file): names for file, names in found.items() if names} == BY_NAME


def test_an_import_upwards_or_sideways_is_seen():
    assert against_the_layers("data", "def f():\n from gibbscert.nn import prior")
    assert against_the_layers("config", "import gibbscert.data.labels")
    assert against_the_layers("jobs", "from snakemake import api")
    assert against_the_layers("data", 'import_module("gibbscert.nn.prior")')
    assert against_the_layers("data", 'importlib.import_module(f"gibbscert.methods.{name}")')
    assert not against_the_layers("data", 'import_module(f"gibbscert.data.readers.{name}")')


def test_declarations_import_no_torch():
    script = "from gibbscert.run.pipeline import *; import sys; all_stages(); print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert "gibbscert.methods.annealed.spec" in printed.split()
    assert "torch" not in printed.split()


@pytest.mark.parametrize("stage", ["methods.annealed.certify", "methods.reports.figure"])
@pytest.mark.slow
def test_short_jobs_start_without_scipy_stats(stage):
    script = f"import sys, gibbscert.{stage}; print(*sys.modules)"
    printed = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert f"gibbscert.{stage}" in printed.split()
    assert "scipy.stats" not in printed.split()


def repeated_classes(sources):
    """A class inside another is left out, since it goes by the name of its owner."""
    nodes = (node for source in sources for node in ast.parse(source).body)
    counts = Counter(node.name for node in nodes if isinstance(node, ast.ClassDef))
    return {name for name, count in counts.items() if count > 1}


def test_no_two_classes_have_one_name():
    sources = (file.read_text() for file in ROOT.glob("gibbscert/**/*.py"))
    assert not repeated_classes(sources)
    assert repeated_classes(["class A: ...\nclass B: ...", "class A:\n class B: ..."]) == {"A"}
