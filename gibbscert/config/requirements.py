"""`--require 'error<=0.1'`: what a release needs, read from the user's words."""

import re
from typing import NamedTuple

from gibbscert.base.errors import GibbscertError
from gibbscert.config.guarantees import OF_SUBGROUPS, Asked
from gibbscert.measures.catalogue import PLAIN, called, named, no_such_measure, spelt
from gibbscert.measures.measure import Measure, Scope, Side

_NUMBER = r"[+-]?(?:\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?"
_FORM = re.compile(rf"\s*([\w -]+?)\s*(<=|>=|≤|≥|<|>)\s*({_NUMBER})\s*(%?)\s*")


class Requirement(NamedTuple):
    text: str
    measure: str
    of_subgroups: bool
    limit: float
    strict: bool

    @property
    def side(self) -> Side:
        return "at_least" if {">", "≥"} & set(self.text) else "at_most"


def _parts(text: str) -> tuple[str, ...]:
    if not (parts := _FORM.fullmatch(text.lower().replace("−", "-"))):
        raise GibbscertError(
            f"require: {text!r} is not of the form 'error<=0.1' or 'sensitivity>=90%'. In a shell, "
            "put it in quotation marks."
        )
    return parts.groups()


def _called(name: str) -> type[Measure]:
    bare = name.removeprefix(OF_SUBGROUPS)
    if (measure := called(bare)) is None:
        raise GibbscertError(f"require: {no_such_measure(bare)}")
    return measure


def measure_named_in(text: str) -> type[Measure]:
    """Return the measure that a requirement names, whether or not a run can bound it."""
    return _called(spelt(_parts(text)[0]))


def _measure(name: str, asked: Asked, scope: Scope) -> type[Measure]:
    """Return the measure that a requirement names, if the run can bound it."""
    bare, measure = name.removeprefix(OF_SUBGROUPS), _called(name)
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
    words, sign, number, percent = _parts(text)
    name, limit = spelt(words), float(number) / (100 if percent else 1)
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
    """Return those asked for. One that no rows could meet, or that any would, is refused, and so
    is a named measure that the run cannot bound."""
    scope = scope_of(asked, grouped=grouped, abstains=abstains)
    for measure in map(named, asked.measure):
        if not measure.exists_in(scope):
            raise GibbscertError(
                f"measure: this run does not bound {measure.name}, which needs {measure.needs}."
            )
    return [_parsed(text, asked, scope) for text in asked.require]
