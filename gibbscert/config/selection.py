"""Decide which claims a run states, each of which takes a share of δ.

A run states the measures that the user names, or else the usual ones and those that an option
implies. It also states those that a requirement is about.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import NamedTuple

from gibbscert.config.guarantees import Asked
from gibbscert.config.requirements import chosen_measures, compared_measures, requirements, scope_of
from gibbscert.measures.catalogue import MEASURES, PLAIN, named
from gibbscert.measures.gaps import SubgroupGap
from gibbscert.measures.measure import Measure, Scope, Side


class Wanted(NamedTuple):
    """Names one claim: an upper or lower bound on a measure, on all rows or in each subgroup."""

    measure: str
    side: Side
    of_subgroups: bool
    gap_of: str = ""  # the measure, if this is its gap


class Selection(NamedTuple):
    """Holds a run's claims, each under the first reason for which it is stated."""

    usual: set[Wanted]
    named: set[Wanted]  # named by the user, or else implied by an option
    required: set[Wanted]


def _in_full(measures: Iterable[type[Measure]], asked: Asked) -> set[Wanted]:
    """Return all sides of the measures, on all the rows and in any subgroups."""
    return {
        Wanted(measure.name, side, of_subgroups)
        for measure in measures
        for side in measure.sides
        for of_subgroups in (False, bool(asked.by) and measure.in_subgroups)
    }


def _with_sources(wanted: set[Wanted]) -> set[Wanted]:
    """Return the wanted claims, with the claims from which they are derived."""
    sides: tuple[Side, ...] = ("at_most", "at_least")
    wanted = wanted | {Wanted(e.gap_of, side, True) for e in wanted if e.gap_of for side in sides}
    sources = ((each, named(each.measure).follows_from) for each in wanted)
    return wanted | {each._replace(measure=source) for each, source in sources if source}


def selection(asked: Asked, scope: Scope) -> Selection:
    """Return the claims to state, apart from those of targets such as --sensitivity."""
    together = asked.anything or scope.grouped or scope.abstains
    offered = [] if asked.measure else MEASURES if together else PLAIN
    usual = _in_full((each for each in offered if each.is_usual_in(scope)), asked)
    chosen = _in_full(
        (each for each in chosen_measures(asked, scope) if each is not SubgroupGap), asked
    )
    if SubgroupGap.name in asked.measure:
        compared = compared_measures(asked, scope)
        chosen |= {Wanted(SubgroupGap.name, "at_most", False, each.name) for each in compared}
    chosen = _with_sources(chosen) - usual
    # Whether the run has groups and abstains was checked before it started.
    gates = requirements(asked, grouped=True, abstains=True)
    required = _with_sources(
        {Wanted(e.measure, e.side, e.of_subgroups, e.gap_of or "") for e in gates}
    )
    reached = {Wanted(name, named(name).sides[0], False) for name in asked.targets}
    return Selection(usual, chosen, required - usual - chosen - reached)


def added_by_requirements(asked: Asked, classes: Sequence[str] = ()) -> list[Wanted]:
    """Return the claims that are stated only because a requirement needs them.

    They take δ from the other claims, so adding one makes a repeated run on the same rows. Without
    `classes`, any claim that might be added is returned.
    """
    scope = replace(scope_of(asked, grouped=True, abstains=True), classes=classes)
    return sorted(selection(asked, scope).required)
