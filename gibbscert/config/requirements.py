"""Parse requirements such as `error<=0.1`, and check that the run can certify them."""

import re
from typing import NamedTuple

from gibbscert.base.errors import GibbscertError
from gibbscert.config.guarantees import OF_GAP, OF_SUBGROUPS, Asked
from gibbscert.measures.catalogue import MEASURES, PLAIN, called, named, no_such_measure, spelt
from gibbscert.measures.gaps import SubgroupGap
from gibbscert.measures.measure import Measure, Scope, Side

_NUMBER = r"[+-]?(?![1-9]\d{0,2},\d{3})(?:\d+,\d+|\d+(?:\.\d*)?|\.\d+)(?:e[+-]?\d+)?"  # not 1,000
_FORM = re.compile(rf"\s*([\w -]+?)\s*(<=|>=|≤|≥|<|>)\s*({_NUMBER})\s*(%?)\s*")


def side_in(text: str) -> Side:
    """Return the side from which a requirement, as the user wrote it, limits its measure."""
    return "at_least" if {">", "≥"} & set(text) else "at_most"


class Requirement(NamedTuple):
    """Holds one parsed requirement."""

    text: str
    measure: str
    of_subgroups: bool
    limit: float
    strict: bool
    gap_of: str | None = None  # the measure, if the limit is on its gap between subgroups

    @property
    def side(self) -> Side:
        return side_in(self.text)


def _parts(text: str) -> tuple[str, ...]:
    """Return a requirement's name, comparison sign, number and percent sign."""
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
    name = spelt(_parts(text)[0])
    return SubgroupGap if name.endswith(OF_GAP) else _called(name)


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


def chosen_measures(asked: Asked, scope: Scope) -> list[type[Measure]]:
    """Return the measures that the user names, or else those that an option implies."""

    def is_implied(measure: type[Measure]) -> bool:
        return bool(scope.options.get(measure.implied_by or "")) and measure.exists_in(scope)

    if asked.measure:
        return [each for each in MEASURES if each.name in asked.measure]
    return list(filter(is_implied, MEASURES))


def compared_measures(asked: Asked, scope: Scope) -> list[type[Measure]]:
    """Return those of the chosen measures whose gap between subgroups can be bounded."""
    return list(filter(SubgroupGap.can_compare, chosen_measures(asked, scope)))


def _gap_of(name: str, asked: Asked, scope: Scope) -> type[Measure]:
    """Return the measure whose gap a requirement limits. A bare `gap` must be unambiguous."""
    if name != SubgroupGap.name:
        measure = _measure(name.removesuffix(OF_GAP), asked, scope)
        if name.startswith(OF_SUBGROUPS) or not SubgroupGap.can_compare(measure):
            raise GibbscertError(f"require: there is no {name}. Use one such as error{OF_GAP}.")
        return measure
    if len(found := compared_measures(asked, scope)) != 1:
        spellings = [f"{each.name}{OF_GAP}" for each in found] or [f"one such as error{OF_GAP}"]
        raise GibbscertError(f"require: gap does not say of what. Write {' or '.join(spellings)}.")
    return found[0]


def _parsed(text: str, asked: Asked, scope: Scope) -> Requirement:
    """Return a typed requirement as a `Requirement`, or refuse one that the run cannot certify."""
    words, sign, number, percent = _parts(text)
    name, limit = spelt(words), float(number.replace(",", ".")) / (100 if percent else 1)
    is_gap = name == SubgroupGap.name or name.endswith(OF_GAP)
    measure = _measure(SubgroupGap.name if is_gap else name, asked, scope)
    if side_in(text) not in measure.sides:
        other = "<=" if side_in(text) == "at_least" else ">="
        raise GibbscertError(f"require: only {name}{other}… can be certified, and not {text!r}.")
    if is_gap and limit < 0:
        raise GibbscertError(f"require: {name} cannot be negative, since it has no direction.")
    if is_gap:
        compared = _gap_of(name, asked, scope)
        compared.check_gap(name, limit, bool(percent), scope)
        return Requirement(text.strip(), SubgroupGap.name, False, limit, sign == "<", compared.name)
    measure.check_limit(name, limit, bool(percent), scope)
    of_subgroups = name.startswith(OF_SUBGROUPS)
    return Requirement(text.strip(), measure.name, of_subgroups, limit, sign in ("<", ">"))


def scope_of(asked: Asked, *, grouped: bool = False, abstains: bool = False) -> Scope:
    """Return what is known of a run before its rows are read."""
    return Scope(dict(asked), grouped, abstains)


def requirements(asked: Asked, *, grouped: bool, abstains: bool = False) -> list[Requirement]:
    """Return the parsed requirements.

    One that no data could meet is refused, as is one that all data would meet. So is a named
    measure that the run cannot bound.
    """
    scope = scope_of(asked, grouped=grouped, abstains=abstains)
    for measure in map(named, asked.measure):
        if not measure.exists_in(scope):
            raise GibbscertError(
                f"measure: this run does not bound {measure.name}, which needs {measure.needs}."
            )
    if SubgroupGap.name in asked.measure and not compared_measures(asked, scope):
        raise GibbscertError(
            "measure: gap compares the subgroups in the other measures that are named. Name one "
            "beside it, such as error or sensitivity."
        )
    return [_parsed(text, asked, scope) for text in asked.require]
