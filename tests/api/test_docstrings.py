"""The public docstrings: their form, their lists of parameters, and their examples."""

import doctest
import inspect
import re
from pathlib import Path

import pytest

import gibbscert
from gibbscert.api.monitoring import Monitoring, WatchedBound
from gibbscert.api.result import AnnealedPath, ClassBound, ConfidenceInterval
from gibbscert.auditing.sizing import Need, SampleSize
from gibbscert.config.guarantees import Asked, AskedOfAudit
from gibbscert.nn.delivery.mean_field import MeanFieldNetwork
from gibbscert.nn.delivery.network import CertifiedNetwork, RandomisedNetwork

ESTIMATORS = [gibbscert.CertifiedClassifier, gibbscert.CertifiedRegressor]
RECORDS = [AnnealedPath, ClassBound, ConfidenceInterval, WatchedBound, Need]
PUBLIC = [
    *(getattr(gibbscert, name) for name in gibbscert.__all__ if name != "bounds"),
    *(getattr(gibbscert.bounds, name) for name in gibbscert.bounds.__all__),
    *(Monitoring, SampleSize, CertifiedNetwork, RandomisedNetwork, MeanFieldNetwork),
]
KEYWORD_OPTIONS = {gibbscert.audit: AskedOfAudit, gibbscert.certify: Asked}


def name_of(public):
    return public.__name__


def members(public):
    """Return a class's public methods and properties, but not those of another public class."""
    bases = public.__mro__ if inspect.isclass(public) else []
    own = [base for base in bases if base is public or base.__name__ == "_Certified"]
    found = [each for base in own for name, each in vars(base).items() if name[0] != "_"]
    functions = [getattr(each, "fget", each) for each in found]
    return [each for each in functions if getattr(each, "__module__", "").startswith("gibbscert")]


def listed(documented, section):
    """Return the names that a section of the docstring describes."""
    text = re.search(rf"^{section}\n-+\n(.*?)(\n\n|\Z)", inspect.getdoc(documented), re.M | re.S)
    heads = re.findall(r"^(\S.*?)(?: : .*)?\n    \S", text[1], re.M) if text else []
    return sorted(name.lstrip("*") for head in heads for name in head.split(", "))


@pytest.mark.parametrize("public", PUBLIC, ids=name_of)
def test_each_docstring_lists_exactly_the_parameters(public):
    assert "\n{" not in public.__doc__
    is_called = inspect.isfunction(public) or public in ESTIMATORS
    for function in [public] * is_called + members(public):
        signature = inspect.signature(function)
        accepted = set(signature.parameters) - {"self"}
        if function in KEYWORD_OPTIONS:
            accepted |= set(KEYWORD_OPTIONS[function].model_fields)
        assert listed(function, "Parameters") == sorted(accepted), function
        text = inspect.getdoc(function)
        assert re.fullmatch(r"[A-Z].*\.", " ".join(text.split("\n\n")[0].split())), function
        assert ":" not in text.split("\n")[0], "Sphinx would read a property's type from it"
        returns_nothing = signature.return_annotation is None or function in ESTIMATORS
        assert "\nReturns\n" in text or returns_nothing, function


@pytest.mark.parametrize("record", [*RECORDS, gibbscert.Certification, Monitoring, SampleSize])
def test_each_field_is_described(record):
    fields = [name for name in inspect.get_annotations(record) if name[0] != "_"]
    assert listed(record, "Attributes") == sorted(fields)


def test_the_reference_has_every_public_name():
    page = (Path(__file__).parents[2] / "docs/reference/python.md").read_text("utf-8")
    shown = re.findall(r"^\.\. auto(?:function|class|exception):: .*\.(\w+)", page, re.M)
    assert sorted(shown) == sorted(map(name_of, [*PUBLIC, *RECORDS]))


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("public", PUBLIC, ids=name_of)
def test_the_examples_run(public, tmp_path, monkeypatch):
    """Each member's example continues its class's, and no other member's."""
    monkeypatch.chdir(tmp_path)
    runner, failures = doctest.DocTestRunner(verbose=False), []

    def names_after(documented, names):
        text, name = inspect.getdoc(documented), documented.__qualname__
        test = doctest.DocTestParser().get_doctest(text, names, name, None, None)
        assert test.examples, f"{name} has no example"
        runner.run(test, out=failures.append, clear_globs=False)
        return test.globs

    shared = names_after(public, {})
    for member in members(public):
        names_after(member, shared)
    assert not failures, "".join(failures)
    if public in ESTIMATORS:
        fitted = {name for name in vars(shared["model"]) if name.endswith("_")}
        assert listed(public, "Attributes") == sorted(fitted - {"n_features_in_"})
