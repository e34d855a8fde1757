"""Define the gap: the largest difference in a measure between two subgroups of one column."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import permutations
from typing import Self

from gibbscert.measures.decisions import Decisions
from gibbscert.measures.measure import MeanLimit, Measure, Scope, Stored
from gibbscert.measures.overlaps import ClassF1


@dataclass(frozen=True, kw_only=True)
class SubgroupGap(Measure):
    """The largest difference in a measure between two subgroups. Its bound follows from that
    measure's lower and upper bounds in every subgroup, and so takes no share of δ."""

    name = "gap"
    usual = False
    needs = "by"
    why_unplanned = "depends on each subgroup's value and share of the rows"
    weight = 0.0
    in_subgroups = False
    parameters = ("gap_of", "between", "in_percent")
    explanation = "the largest difference between two of the listed subgroups"

    gap_of: str  # the measure
    between: str  # the column
    in_percent: bool

    @staticmethod
    def can_compare(measure: type[Measure]) -> bool:
        """Return whether a measure has one bound from each side in a subgroup."""
        both_sides = measure.reversible or len(measure.sides) == 2
        return both_sides and measure.in_subgroups and measure is not ClassF1

    @classmethod
    def exists_in(cls, scope: Scope) -> bool:
        return bool(scope.options.get("by"))

    @classmethod
    def each(cls, scope: Scope, decisions: Decisions, stored: Sequence[Stored]) -> Sequence[Self]:
        """Return none, since the gaps are stated after the subgroups."""
        return []

    def across(self, claims: Sequence[Stored], measure: Measure) -> MeanLimit | None:
        """Return the limit that the subgroups' `claims` give, or None without two subgroups. One
        without rows has the widest limits. `measure` is that of the upper bounds."""
        highs, lows = (
            {each["subgroup"]: each for each in claims if each["side"] == side}
            for side in ("at_most", "at_least")
        )
        if len(highs) < 2:
            return None
        upper = max(highs[a]["value"] - lows[b]["value"] for a, b in permutations(highs, 2))
        seen = [value for value in map(measure.observed, highs.values()) if value is not None]
        compared = len(seen) > 1
        spread = max(seen) - min(seen) if compared else 0.0
        return MeanLimit(upper, "gap", spread, int(compared), derived_from=self.gap_of)

    @property
    def is_share(self) -> bool:
        return self.in_percent

    def words(self, scope: Scope) -> str:
        from gibbscert.measures.catalogue import named  # which lists this measure

        title = named(self.gap_of).title or self.gap_of.replace("_", " ")
        return f"gap in the {title} between the subgroups of {self.between!r}"

    @classmethod
    def watched_as(cls) -> None:
        return None
