"""Define `Claim`, the record of one certified number, for every method and for audits.

`schema.claims_of` returns those of a stored certificate. docs/reference/formats.md explains each
field.
"""

import math
from collections.abc import Iterable
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from gibbscert.config.requirements import side_in
from gibbscert.measures.decisions import Rule
from gibbscert.measures.totals import ERROR

AUDIT = "audit"  # the `method` of an audit's claims
MEAN_WIDTH = "mean width of an interval"  # the `x` of a trade-off
ORIGIN = ("method", "status", "interval", "delta_split", "assumption_ids", "assumptions")
Status = Literal["rigorous", "estimate", "failed_diagnostics", "unpaid_tries"]
WithLambda = TypedDict("WithLambda", {"lambda": NotRequired[float]})
WithClass = TypedDict("WithClass", {"class": NotRequired[str]})


class Subject(WithClass):
    """The measure that a claim is about, and the class or subgroup that it is limited to."""

    measure: str
    column: NotRequired[str]
    subgroup: NotRequired[str]


class Claim(Subject, WithLambda):
    """A bound on one measure of one predictor, with every number that went into it."""

    side: Literal["at_most", "at_least"]
    value: float | None  # None if the rows support no rule that reaches the target
    bound: str  # the inequality, by which `sums.py` checks the value
    delta: float  # its share of the certificate's δ
    # The union bound's correction, in nats, for `candidates` and for a rule that these rows chose.
    selection_cost: float
    sum: float  # the sum of the losses on the rows
    count: int  # the rows that it covers
    set_aside: int  # rows with the least loss that are left out, as so many may have fixed the rule
    clip: NotRequired[float]  # the value that a loss of 1 stands for
    least: NotRequired[float]  # the range of each row's number, for a mean or a difference
    most: NotRequired[float]
    against: NotRequired[str]  # the other model's column, for a difference
    of: NotRequired[str]  # the measure that a difference compares
    gap_of: NotRequired[str]  # a gap's measure, its column, and whether it is written in percent
    between: NotRequired[str]
    in_percent: NotRequired[bool]
    target: NotRequired[float]
    rows_needed: NotRequired[int | None]  # for a target that is not met, if any number would do
    # The bound on the mean loss, where `value` is not simply that or its complement.
    loss_limit: NotRequired[float]
    derived_from: NotRequired[str]  # the measure whose claims its value is computed from

    # Every claim in a certificate has these, its `ORIGIN`. `made_by` adds them to a bare bound.
    method: NotRequired[str]
    status: NotRequired[Status]
    interval: NotRequired[str]  # how the error of a Monte Carlo mean is allowed for
    delta_split: NotRequired[dict[str, float]]  # how the certificate's δ is divided among events
    assumption_ids: NotRequired[list[str]]  # those beyond the certificate's own
    assumptions: NotRequired[list[str]]

    # Only a PAC-Bayes bound has these, and `lambda`.
    variant: NotRequired[str]  # absent for the method's main predictor and arithmetic
    beta: NotRequired[float]
    risk: NotRequired[float]  # the upper limit of the mean loss on the rows
    divergence: NotRequired[float]
    confidence_term: NotRequired[float]
    one_sided: NotRequired[bool]
    joint: NotRequired[bool]  # a balanced bound in which the classes share one divergence


class TradeOff(TypedDict):
    """The observed curve of one measure against another as the rule varies. It is shown in the
    report, and is not a bound."""

    x: str
    y: str
    points: list[list[float]]
    chosen: list[float] | None


class Assessment(TypedDict):
    statements: list[Claim]
    rule: Rule
    trade_offs: list[TradeOff]


class Verdict(TypedDict):
    """A requirement as the user wrote it and as it was read, and whether it is certified."""

    text: str
    measure: str
    of_subgroups: bool
    limit: float
    strict: bool
    gap_of: NotRequired[str]
    passed: bool
    rows_needed: NotRequired[int | None]  # fresh ones, if it failed; None if no number would do


def measure_of(loss: str) -> str:
    """Return the measure that is the mean of a loss, as `train` and `test` name that loss."""
    return "error" if loss == ERROR else loss


def loss_of(claim: Subject) -> str:
    """Return the name under which `train` and `test` list the loss that a claim is about."""
    of_errors = claim["measure"] in ("error", "class_error", "balanced_error")
    return ERROR if of_errors else claim["measure"]


def value_of(claim: Claim) -> float:
    """Return the value of a claim that has one, as all do but a target that was not reached."""
    assert claim["value"] is not None
    return claim["value"]


def rows_of(claim: Claim) -> int:
    """Return the number of rows that a claim rests on."""
    return claim["count"] - claim["set_aside"]


def risk_of(claim: Claim) -> float:
    """Return the mean loss that enters a claim's bound. Without rows, it is the largest loss."""
    if "risk" in claim:
        return claim["risk"]
    rows = rows_of(claim)
    return (min(claim["sum"], rows) / rows if rows else 1.0) * claim.get("clip", 1)


def confidence_term_of(claim: Claim) -> float:
    """Return the nats that a claim's share of δ adds to its bound."""
    return claim["confidence_term"] if "confidence_term" in claim else -math.log(claim["delta"])


def made_by(method: str, claims: Iterable[Claim], split: dict[str, float]) -> list[Claim]:
    """Return rigorous bounds as claims of `method`. Together they have the share `split["bound"]`
    of δ, except for one that has a `delta_split` already."""

    def completed(claim: Claim) -> Claim:
        """Return the claim with the fields of `ORIGIN` that it lacks."""
        rest = split["bound"] - claim["delta"]
        return {
            "method": method,
            "status": "rigorous",
            "interval": "none",
            "delta_split": {**split, "bound": claim["delta"], "other_statements": rest},
            "assumption_ids": [],
            "assumptions": [],
            **claim,
        }

    return list(map(completed, claims))


def find(claims: Iterable[Claim], method: str, **labels: str | None) -> Claim | None:
    """Return the first claim with these labels. By default it is the method's main bound on the
    error of all rows."""
    wanted = {"method": method, "measure": "error", "variant": None, "column": None, **labels}
    among = (claim for claim in claims if "bound" in labels or claim["bound"] != "lambda")
    return next((c for c in among if all(c.get(k) == v for k, v in wanted.items())), None)


def about_model(claims: Iterable[Claim], method: str | None) -> list[Claim]:
    """Return the claims about a method's own model: no variant, no λ form and no training loss."""
    return [
        claim
        for claim in claims
        if claim["method"] == method
        and "variant" not in claim
        and claim["bound"] != "lambda"
        and claim["measure"] != "cross_entropy"
    ]


def subject_of(statement: Subject) -> tuple[object, ...]:
    """Return what tells a statement from the others of its certificate."""
    keys = ("measure", "side", "class", "column", "subgroup")
    return tuple(statement.get(key) for key in keys)


def is_met(statement: Claim) -> bool:
    value, target = statement["value"], statement.get("target")
    if value is None or target is None:
        return value is not None
    return value >= target if statement["side"] == "at_least" else value <= target


def required_by(requirement: Verdict, statements: Iterable[Claim]) -> list[Claim]:
    """Return the statements that a requirement is about."""
    side = side_in(requirement["text"])
    own = (e for e in statements if (e["measure"], e["side"]) == (requirement["measure"], side))
    own = (each for each in own if each.get("gap_of") == requirement.get("gap_of"))
    return [each for each in own if ("column" in each) == requirement["of_subgroups"]]


def satisfies(statement: Claim, requirement: Verdict) -> bool:
    equal = requirement["strict"] and statement["value"] == requirement["limit"]
    return is_met({**statement, "target": requirement["limit"]}) and not equal


def overall(statements: Iterable[Claim], measure: str) -> list[Claim]:
    """Return the claims on `measure` that are not limited to a subgroup. A measure by class has one
    for each class."""
    return [each for each in statements if each["measure"] == measure and "column" not in each]


def threshold_of(rule: Rule) -> dict[str, float]:
    """Return the certificate's field `threshold`, if the rule has one."""
    sets = set(rule.get("set_thresholds", ()))
    found = rule.get("threshold", rule.get("abstain_below", sets.pop() if len(sets) == 1 else None))
    return {} if found is None else {"threshold": found}
