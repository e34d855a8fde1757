"""Define what every measure has: its loss on each row, its direction, its bound and its words.

A measure is a subclass of `Measure` that `catalogue.MEASURES` lists. docs/contributing.md has an
example.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np

from gibbscert.base.errors import GibbscertError
from gibbscert.bounds.betting import betting_upper
from gibbscert.bounds.binomial import binomial_upper
from gibbscert.measures.decisions import Decisions, Rule

Side = Literal["at_most", "at_least"]
Stored = Mapping[str, Any]  # a claim, as a certificate holds it
# The parts of a rule that the certified rows may choose.
THRESHOLD, ABSTENTION, COVERAGE = "threshold", "abstention", "coverage"


def opposite(side: Side) -> Side:
    return "at_least" if side == "at_most" else "at_most"


class PerRow(NamedTuple):
    """Each row's loss, and the rows that count."""

    values: np.ndarray  # in [0, 1]; truth values for a 0-1 loss
    counts: np.ndarray | None = None  # a mask, unless every row counts

    def among(self, rows: np.ndarray | None) -> "PerRow":
        if rows is None:
            return self
        return PerRow(self.values, rows if self.counts is None else self.counts & rows)

    def counted(self) -> np.ndarray:
        return self.values if self.counts is None else self.values[self.counts]


class Correction(NamedTuple):
    """What a bound is corrected for (a union bound), since the same rows have chosen something.

    A tested threshold is one of a list. An order statistic is the score of one of the n rows, and
    the others are independent of that row. So the bound takes a union over the rows, and sets one
    aside. Having no rule is one more possibility.
    """

    nats: float = 0.0
    rows: int = 0


@dataclass(frozen=True)
class Scope:
    """What is known of a run apart from its rows. It decides which measures exist, and their words.

    Before the rows are read there are no `classes` and no `rule`.
    """

    options: Mapping[str, Any]  # the guarantees that were asked for, by the names of the config
    grouped: bool = False  # several rows may belong to one subject
    abstains: bool = False  # whether the model abstains by a rule that was fixed before the rows
    classes: Sequence[str] = ()
    rule: Rule = field(default_factory=Rule)
    intervals_alone: bool = False  # a regression's model gave no predictions

    @property
    def has_classes(self) -> bool:
        """Whether the labels are classes or free answers, and not numbers."""
        return not (self.options.get("regression") or self.options.get("value"))


@dataclass(frozen=True)
class Basis:
    """The decisions and the earlier claims from which a bound is computed."""

    decisions: Decisions  # on the independent units: rows, or one random row of each group
    among: np.ndarray | None = None  # the mask of the subgroup that the claim is about
    companions: Decisions | None = None  # on the other rows of the groups
    group_of: np.ndarray | None = None  # the place of each one's group in `decisions`
    subgroups: Mapping[str, np.ndarray] = field(default_factory=dict)  # each row's, by column
    earlier: Sequence[Stored] = ()  # the claims of the measures that are listed before this one
    about: Mapping[str, str] = field(default_factory=dict)  # the `column` and the `subgroup`
    known: dict["Measure", PerRow] = field(default_factory=dict)  # many subgroups share these

    def stated(self, measure: str, side: Side) -> list[Stored]:
        """Return the earlier claims on one side of a measure that are about the same subgroup."""
        same = {"measure": measure, "side": side, "column": None, "subgroup": None, **self.about}
        return [each for each in self.earlier if all(each.get(k) == v for k, v in same.items())]

    def losses(self, measure: "Measure") -> np.ndarray:
        """Return the measure's loss on each row that the claim is about."""
        if measure not in self.known:
            self.known[measure] = measure.per_row(self.decisions)
        return self.known[measure].among(self.among).counted()


class MeanLimit(NamedTuple):
    """An upper limit of the true mean of a loss, with the numbers that went into it."""

    upper: float
    inequality: str
    sum: float
    rows: int
    set_aside: int = 0
    derived_from: str | None = None  # the measure whose claims it is computed from, if any


def limit_of_mean(losses: np.ndarray, delta: float, choice: Correction) -> MeanLimit:
    """Return an upper limit of the losses' true mean: the Clopper–Pearson limit for truth values,
    and a betting limit for any other loss."""
    aside = min(choice.rows, len(losses))
    kept = np.sort(losses)[aside:] if aside else losses
    if losses.dtype == bool:
        upper = binomial_upper(int(kept.sum()), len(kept), delta * math.exp(-choice.nats))
    else:
        upper = betting_upper(kept, choice.nats - math.log(delta))
    inequality = "binomial" if losses.dtype == bool else "betting"
    return MeanLimit(upper, inequality, float(losses.sum()), len(losses), aside)


@dataclass(frozen=True, kw_only=True)
class Measure:
    """A number about a model that can be certified. An instance is the subject of one claim.

    A subclass needs `name` and `per_row`. The defaults describe a share of the rows that is bounded
    from above, for any classifier and in each subgroup.
    """

    name: ClassVar[str]  # its name in a certificate and in a requirement
    other_names: ClassVar[tuple[str, ...]] = ()  # synonyms that the user may type
    sides: ClassVar[tuple[Side, ...]] = ("at_most",)  # each is a claim of its own
    reversible: ClassVar[bool] = False  # it can be bounded from its other side too, for a gap
    needs: ClassVar[str] = "classes"  # what `exists_in` asks for, in the words of an error
    usual: ClassVar[bool] = True  # stated wherever it exists, unless the user names the measures
    implied_by: ClassVar[str | None] = None  # an option that names it, if the user names none
    follows_from: ClassVar[str | None] = None  # a measure that must be stated with it
    complement_of: ClassVar[str | None] = None  # where that is stated too, it takes no δ
    weight: ClassVar[float] = 1.0  # its share of δ if it is usual; 0 if it follows from others
    in_subgroups: ClassVar[bool] = True
    moved_by: ClassVar[tuple[str, ...]] = (THRESHOLD, ABSTENTION)  # parts of a rule that change it
    # A target whose threshold is set on other rows than this measure counts, and so needs no
    # correction.
    unmoved_by_target: ClassVar[str | None] = None
    within_class: ClassVar[bool] = False  # the labels alone decide which rows count
    parameters: ClassVar[tuple[str, ...]] = ()  # its fields that a claim stores, unless None
    title: ClassVar[str | None] = None  # its name in a sentence, if that is not `name`
    explanation: ClassVar[str] = ""  # {positive} stands for the positive class
    counts_rows: ClassVar[bool] = True  # a 0-1 loss may be shown as "3 of 40"
    # The words for the rows that its bound rests on, as in "40 rows".
    counted: ClassVar[str] = "rows"
    # The inequality by which `size` finds how many it needs, or else why that cannot be known.
    planned_by: ClassVar[Literal["binomial", "betting", "kl"] | None] = None
    why_unplanned: ClassVar[str] = "depends on more than one expected value can say"

    label: int | None = None  # the number of the class, if the claim is about one
    chosen_side: Side | None = None  # the side that is bounded; None means the first of `sides`
    nats: float = 0.0  # the cost of a parameter that the rows chose

    # Which claims there are.

    @classmethod
    def exists_in(cls, scope: Scope) -> bool:
        """Return whether a run has what this measure needs. The rows play no part in that."""
        return scope.has_classes

    @classmethod
    def is_usual_in(cls, scope: Scope) -> bool:
        """Return whether a run that names no measures states this one."""
        return cls.usual and cls.exists_in(scope)

    @classmethod
    def each(cls, scope: Scope, decisions: Decisions, stored: Sequence[Stored]) -> Sequence[Self]:
        """Return an instance for each claim. They divide the measure's share of δ equally.

        `verify` passes the `stored` claims, whose parameters are then to be used again.
        """
        return [cls(chosen_side=side) for side in cls.sides]

    def applies(self, scope: Scope, decisions: Decisions) -> bool:
        """Return False if the measure is about a part of the rule that the rows could not
        support."""
        answers = "threshold" in scope.rule or decisions.outputs.predicted is not None
        return answers or not scope.classes

    @property
    def side(self) -> Side:
        return self.chosen_side or self.sides[0]

    @property
    def is_reversed(self) -> bool:
        """Whether the measure is bounded from the side that only a gap needs."""
        return self.side not in self.sides

    # Its mathematics.

    def per_row(self, decisions: Decisions) -> PerRow:
        """Return each row's loss. The larger their mean, the further the measure lies on the side
        that the claim excludes."""
        raise NotImplementedError

    def limit(self, basis: Basis, delta: float, choice: Correction) -> MeanLimit | None:
        """Return a limit of the mean loss that fails with probability at most `delta`, or None if
        there is nothing to claim. A measure that is not a mean over rows overrides this."""
        return limit_of_mean(basis.losses(self), delta, choice)

    def value_at(self, loss: float) -> float:
        """Return the measure of a model with this mean loss. The function must be monotone."""
        return 1 - loss if self.side == "at_least" else loss

    def loss_at(self, value: float) -> float:
        """Return the inverse of `value_at`."""
        return 1 - value if self.side == "at_least" else value

    def observed(self, claim: Stored) -> float | None:
        """Return the measure on the claim's own rows, or None if it has none."""
        return self.value_at(claim["sum"] / claim["count"]) if claim["count"] else None

    @classmethod
    def watched_as(cls) -> str | None:
        """Return the measure whose `per_row` a monitor follows for this one, if there is any."""
        return cls.name

    # Its words.

    @property
    def is_share(self) -> bool:
        """Whether the measure lies between 0 and 1, and is written in percent."""
        return True

    def words(self, scope: Scope) -> str:
        """Return the measure's name as it follows "the" in a sentence, without its class or
        subgroup."""
        return self.title or self.name

    def meaning(self, scope: Scope) -> str:
        """Return the explanation that the report prints under the measure's name."""
        if "{positive}" not in self.explanation:
            return self.explanation
        return self.explanation.format(positive=repr(scope.classes[scope.rule["positive"]]))

    @classmethod
    def check_gap(cls, name: str, limit: float, in_percent: bool, scope: Scope) -> None:
        """Refuse a limit on the gap between subgroups if every model would meet it, or none
        could."""
        cls.check_limit(name, limit, in_percent, scope)

    @classmethod
    def check_limit(cls, name: str, limit: float, in_percent: bool, scope: Scope) -> None:
        """Refuse the limit of a requirement if every model would meet it, or none could."""
        if not 0 <= limit <= 1:
            raise GibbscertError(
                f"require: {name} is a share, from 0 to 1. For percent, write a %."
            )
