"""`--require 'error<=0.1'`: what a release needs, read from the user's words."""

import re
from typing import NamedTuple

from gibbscert.base.errors import GibbscertError, suggestion
from gibbscert.config.guarantees import Asked
from gibbscert.measures.catalogue import MEASURES, PLAIN
from gibbscert.measures.measure import Measure, Scope

_FORM = re.compile(r"\s*([\w -]+?)\s*(<=|>=|≤|≥|<|>)\s*([\d.]+(?:e[+-]?\d+)?)\s*(%?)\s*")
OF_SUBGROUPS = "subgroup_"


class Requirement(NamedTuple):
    text: str
    measure: str
    of_subgroups: bool
    limit: float
    strict: bool


def _measure(name: str, asked: Asked, scope: Scope) -> type[Measure]:
    """Return the measure that a requirement names, if the run can bound it."""
    bare = name.removeprefix(OF_SUBGROUPS)
    measure = next((each for each in MEASURES if bare in (each.name, *each.other_names)), None)
    if measure is None:
        hint = suggestion(bare, [each.name for each in MEASURES])
        raise GibbscertError(f"require: there is no {bare!r}. {hint}")
    if not measure.exists_in(scope) or (bare != name and not asked.by):
        needs = "by" if measure.exists_in(scope) else measure.needs
        raise GibbscertError(f"require: this run does not bound {name}, which needs {needs}.")
    if measure not in PLAIN and not (asked.anything or scope.grouped or scope.abstains):
        raise GibbscertError(
            f"require: this run bounds the errors alone, and not {name}. Ask for more than those, "
            "as with positive or by."
        )
    if bare != name and not measure.in_subgroups:
        raise GibbscertError(f"require: subgroups have no {measure.name}. Use subgroup_error.")
    return measure


def _parsed(text: str, asked: Asked, scope: Scope) -> Requirement:
    if not (parts := _FORM.fullmatch(text.lower())) or parts[3].count(".") > 1 or parts[3] == ".":
        raise GibbscertError(
            f"require: {text!r} is not of the form 'error<=0.1' or 'sensitivity>=90%'. In a shell, "
            "put it in quotation marks."
        )
    words, sign, number, percent = parts.groups()
    name, limit = re.sub("[ -]", "_", words), float(number) / (100 if percent else 1)
    measure, from_below = _measure(name, asked, scope), sign[0] in ">≥"
    if ("at_least" if from_below else "at_most") not in measure.sides:
        other = "<=" if from_below else ">="
        raise GibbscertError(f"require: only {name}{other}… can be certified, and not {text!r}.")
    measure.check_limit(name, limit, bool(percent), scope)
    of_subgroups = name.startswith(OF_SUBGROUPS)
    return Requirement(text.strip(), measure.name, of_subgroups, limit, sign in ("<", ">"))


def scope_of(asked: Asked, *, grouped: bool = False, abstains: bool = False) -> Scope:
    """Return what is known of a run before its rows are read."""
    return Scope(dict(asked), grouped, abstains)


def requirements(asked: Asked, *, grouped: bool, abstains: bool = False) -> list[Requirement]:
    """Return those asked for. One that no rows could meet, or that any would, is refused."""
    scope = scope_of(asked, grouped=grouped, abstains=abstains)
    return [_parsed(text, asked, scope) for text in asked.require]
