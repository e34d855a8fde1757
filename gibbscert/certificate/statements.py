"""The guarantees that a user asked for, as a certificate stores them. docs/formats.md has more."""

from collections.abc import Iterable
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from gibbscert.certificate.entries import WithClass
from gibbscert.certificate.rule import Rule

# Each is one minus the mean of a loss, and so has a lower bound.
AT_LEAST = ("sensitivity", "specificity", "precision", "npv", "coverage")


class Subject(WithClass):
    measure: str
    column: NotRequired[str]
    subgroup: NotRequired[str]


class Statement(Subject):
    side: Literal["at_most", "at_least"]
    value: float | None  # None if the rows support no rule that reaches the target
    bound: str  # binomial, betting, kl, order_statistic, tests_in_order or mean_of_classes
    delta: float  # its share
    selection_cost: float  # in nats: of `candidates`, and of a rule that these rows chose
    sum: float  # of the loss
    count: int  # the rows that it covers
    set_aside: int  # the best of those, for as many rows that may have fixed the rule
    clip: NotRequired[float]
    divergence: NotRequired[float]  # of a network on an annealed path
    target: NotRequired[float]
    rows_needed: NotRequired[int | None]  # for a target that is not met, if any number would do


class TradeOff(TypedDict):
    """As the rows show it, for the report. It is no bound."""

    x: str
    y: str
    points: list[list[float]]
    chosen: list[float] | None


class Assessment(TypedDict):
    statements: list[Statement]
    rule: Rule
    trade_offs: list[TradeOff]


class Verdict(TypedDict):
    """A requirement as the user wrote it and as it was read, and whether it is certified."""

    text: str
    measure: str
    of_subgroups: bool
    limit: float
    strict: bool
    passed: bool


def subject_of(statement: Subject) -> tuple[object, ...]:
    """Return what tells a statement from the others of its certificate."""
    return tuple(statement.get(key) for key in ("measure", "class", "column", "subgroup"))


def is_met(statement: Statement) -> bool:
    value, target = statement["value"], statement.get("target")
    if value is None or target is None:
        return value is not None
    return value >= target if statement["side"] == "at_least" else value <= target


def required_by(requirement: Verdict, statements: Iterable[Statement]) -> list[Statement]:
    """Return the statements that a requirement is about."""
    own = (each for each in statements if each["measure"] == requirement["measure"])
    return [each for each in own if ("column" in each) == requirement["of_subgroups"]]


def satisfies(statement: Statement, requirement: Verdict) -> bool:
    equal = requirement["strict"] and statement["value"] == requirement["limit"]
    return is_met({**statement, "target": requirement["limit"]}) and not equal


def overall(statements: Iterable[Statement], measure: str) -> list[Statement]:
    """One, or one for each class."""
    return [each for each in statements if each["measure"] == measure and "column" not in each]


def observed(statement: Statement) -> float | None:
    if not statement["count"]:
        return None
    mean = statement["sum"] / statement["count"]
    return 1 - mean if statement["side"] == "at_least" else mean * statement.get("clip", 1)


def threshold_of(rule: Rule) -> dict[str, float]:
    """The certificate's field `threshold`, if the rule has one."""
    sets = set(rule.get("set_thresholds", ()))
    found = rule.get("threshold", rule.get("abstain_below", sets.pop() if len(sets) == 1 else None))
    return {} if found is None else {"threshold": found}
