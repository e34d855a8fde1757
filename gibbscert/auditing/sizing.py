"""Plan how many rows to label for an audit, as `gibbscert size` and `gibbscert.size`."""

import math
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, NamedTuple

import numpy as np
from pydantic import BeforeValidator, Field

from gibbscert.base.errors import GibbscertError
from gibbscert.bounds import sizes
from gibbscert.bounds.sizes import MOST_ROWS, POWER, RowCounts
from gibbscert.config.guarantees import OF_SUBGROUPS, Asked, AskedOfAudit, Level
from gibbscert.config.messages import validated
from gibbscert.config.requirements import Requirement, measure_named_in, requirements, scope_of
from gibbscert.config.selection import Wanted, selection
from gibbscert.config.values import Count, Few, Names, OneOrMore, Positive, Section, typed_number
from gibbscert.measures.catalogue import named, spelt
from gibbscert.measures.decisions import Decisions
from gibbscert.measures.means import Difference, MeanValue
from gibbscert.measures.measure import Measure
from gibbscert.measures.outputs import Outputs
from gibbscert.measures.ranks import Auc

# For each `Measure.needs`: the audit's options in Python, and as the command takes them. Capitals
# stand for what only the user knows, on which no number of rows depends.
_OPTIONS: dict[str, tuple[dict[str, Any], str]] = {
    "positive": ({"positive": "CLASS"}, "--positive CLASS"),
    "regression": ({"regression": True}, "--regression"),
    "max_error": ({}, "--abstain VALUE"),
    "group": ({}, "--group COLUMN"),
    "against": ({"against": "OTHER"}, "--against OTHER"),
}


def _number(value: Any) -> float:
    if math.isnan(number := typed_number(value)):
        raise ValueError("it should be a number, such as 0.05 or 5%")
    return number


_Number = Annotated[float, BeforeValidator(_number)]


class _Question(Section):
    expect: Annotated[list[_Number], OneOrMore]
    require: Annotated[Names, Field(min_length=1)]
    delta: Level
    candidates: Count
    power: Level
    classes: Few | None
    subgroups: Few | None
    clip: Positive | None
    range: Any  # the audit's own options check it
    binary: bool
    spread: Annotated[_Number, Field(ge=0)] | None
    disagree: Annotated[_Number, Field(ge=0, le=1)] | None

    @property
    def of_values(self) -> bool:
        return self.binary or self.range is not None


class Need(NamedTuple):
    """This holds the number of rows that one requirement needs.

    Attributes
    ----------
    requirement : str
        The requirement, as you gave it.
    expect : float
        The true value that you expect.
    rows : int
        The number of rows that gives the power.
    rows_from : int
        The number from which every larger one has the power too. Some above `rows` may not.
    counted : str
        Which rows count, such as "positive rows".
    delta : float
        The share of δ that each of its bounds has.
    exact : bool
        Whether `rows` is the least number. If not, it is enough, and fewer may do.
    """

    requirement: str
    expect: float
    rows: int
    rows_from: int
    counted: str
    delta: float
    exact: bool


@dataclass(frozen=True)
class SampleSize:
    """This holds the rows that an audit needs. Printing it gives what the command prints.

    Attributes
    ----------
    needs : list of Need
        The rows for each requirement.
    power : float
        The least chance that the audit passes with them.
    options : str
        The options of `gibbscert audit` under which that holds.

    Examples
    --------
    >>> import gibbscert
    >>> planned = gibbscert.size(0.95, "sensitivity>=0.9")
    >>> planned.needs[0].counted
    'positive rows'
    """

    needs: list[Need]
    power: float
    options: str

    @property
    def rows(self) -> int:
        """Return the largest number that a requirement needs. `needs` says which rows count.

        Returns
        -------
        int

        Examples
        --------
        >>> planned.rows
        179
        """
        return max(each.rows for each in self.needs)

    def _lines(self) -> Iterator[str]:
        """Yield the lines that `gibbscert size` prints."""
        yield f"An audit passes with a chance of at least {100 * self.power:g}% if it has:"
        for need in self.needs:
            reason = f"for {need.requirement}, if the true value is {need.expect:g}"
            enough = "" if need.exact else " (a cautious figure: fewer may do)"
            yield f"  {need.rows:,} {need.counted}, {reason}{enough}"
            if need.rows_from > need.rows:
                yield (
                    "  Errors are whole numbers, so the chance dips below that at some larger "
                    f"sizes. From {need.rows_from:,} on, it never does."
                )
        if any(each.counted.partition(",")[0] not in ("rows", "groups") for each in self.needs):
            yield "Where only some rows count, divide by their share of all rows, and add a margin."
        yield (
            "This holds for the command below. Any further bound would take a share of δ (a union "
            "bound), and so need more rows."
        )
        yield f"  gibbscert audit TABLE {self.options}"
        yield (
            "Fix the number now. Adding rows after seeing the result is a repeated run on the "
            "same rows, which voids the guarantee."
        )

    def __str__(self) -> str:
        return "\n".join(self._lines())


def _check_known(question: _Question, measures: Sequence[type[Measure]]) -> None:
    """Refuse a question that lacks what its answer depends on, or has what no answer would use."""
    if unplanned := next((each for each in measures if each.planned_by is None), None):
        raise GibbscertError(f"size: {unplanned.name} {unplanned.why_unplanned}.")
    if not question.subgroups and any(spelt(e).startswith(OF_SUBGROUPS) for e in question.require):
        raise GibbscertError(
            "size: a requirement on each subgroup needs their number, as --subgroups (subgroups=)."
        )
    if MeanValue in measures and not question.of_values:
        raise GibbscertError(
            "size: a mean needs the --range (range=) of its values, or else --binary (binary=True)."
        )
    if question.spread is not None and sum(each.planned_by == "betting" for each in measures) != 1:
        raise GibbscertError("size: spread is about a mean, and needs exactly one to be required.")
    of_errors = Difference in measures and question.range is None and not question.clip
    if question.disagree is not None and not (of_errors and question.spread is None):
        raise GibbscertError(
            "size: disagree stands for the spread of a difference of errors or of binary values."
        )
    if Difference in measures and question.spread is None and question.disagree is None:
        raise GibbscertError(
            "size: the rows for a difference depend on how alike the two models are. Give the "
            "share of rows on which just one errs as --disagree (disagree=), or the "
            "differences' --spread (spread=)."
        )


def _planned_audit(question: _Question) -> tuple[Asked, str]:
    """Return the audit that spends δ on the requirements' measures alone, and its options."""
    measures = list(dict.fromkeys(map(measure_named_in, question.require)))
    _check_known(question, measures)
    asked: dict[str, Any] = {"measure": [each.name for each in measures]}
    flags = ["--score SCORE"] if Auc in measures else []
    for measure in measures:
        options, flag = _OPTIONS.get(measure.needs, ({}, ""))
        asked |= options
        flags.append(flag)
    if question.subgroups:
        asked["by"] = ["COLUMN"]
        flags.append("--by COLUMN")
    if question.clip:
        asked |= {"regression": True, "clip": question.clip}
        flags += ["--regression", f"--clip {question.clip!r}"]
    if question.of_values:
        asked |= {"value": "SCORE", "range": question.range, "binary": question.binary}
    audit = validated(AskedOfAudit, asked | {"require": question.require})
    if question.of_values:
        ends = " ".join(np.format_float_positional(end, trim="-") for end in audit.range or ())
        flags.append(f"--value SCORE {'--binary' if audit.binary else f'--range {ends}'}")
    flags.append(shlex.join(["--measure", *asked["measure"], "--require", *question.require]))
    flags.append(f"--delta {question.delta!r}")
    if question.candidates > 1:
        flags.append(f"--candidates {question.candidates}")
    return audit, " ".join(filter(None, dict.fromkeys(flags)))


def _source(name: str) -> str:
    """Return the measure whose share of δ this one uses: an accuracy needs none beside an error."""
    return named(name).complement_of or name


class _Planner:
    """The rows that each requirement needs, under the shares of δ that the audit will use."""

    def __init__(self, question: _Question, asked: Asked) -> None:
        """Read the requirements, and count the equal shares into which the audit will divide δ."""
        self.question = question
        classes = [str(k) for k in range(question.classes or 0)]
        self.scope = replace(scope_of(asked, grouped=True, abstains=True), classes=classes)
        self.required = requirements(asked, grouped=True, abstains=True)
        self.has_groups = any(named(each.measure).needs == "group" for each in self.required)
        stated: set[Wanted] = set().union(*selection(asked, self.scope))
        self.shares = len({(_source(each.measure), each.of_subgroups) for each in stated})

    def instances(self, requirement: Requirement) -> Sequence[Measure]:
        """Return an instance for each claim that the audit makes of a requirement's measure."""
        no_rows = Decisions(Outputs(np.zeros(0), value=np.zeros(0)))
        if found := named(requirement.measure).each(self.scope, no_rows, ()):
            return found
        raise GibbscertError(
            f"size: {requirement.text} needs the number of classes (--classes, or classes=)."
        )

    def parts(self, requirement: Requirement) -> int:
        return (requirement.of_subgroups and self.question.subgroups) or 1

    def claims(self, requirement: Requirement) -> int:
        """Return how many claims must pass for a requirement to pass."""
        own = sum(each.side == requirement.side for each in self.instances(requirement))
        return own * self.parts(requirement)

    def _variance(self, measure: Measure, expect: float) -> float:
        """Return the variance of the loss: by the user's spread, or else the largest possible."""
        mean, spread = measure.loss_at(expect), self.question.spread
        if isinstance(measure, Difference) and (disagree := self.question.disagree) is not None:
            if disagree < abs(expect):
                raise GibbscertError(
                    f"size: models that differ by {expect:g} disagree on at least {abs(expect):g} "
                    f"of the rows, and not on {disagree:g}."
                )
            spread = math.sqrt(disagree - expect**2)
        given = math.inf if spread is None else (measure.loss_at(expect + spread) - mean) ** 2
        return min(given, mean * (1 - mean))

    def _is_rate(self, measure: Measure) -> bool:
        of_truths = isinstance(measure, MeanValue) and self.question.binary
        return of_truths or measure.planned_by == "binomial"

    def _counts(
        self, measure: Measure, expect: float, limit: float, delta: float, power: float
    ) -> RowCounts:
        """Return how many rows certify `limit` with this power if the true value is `expect`, by
        the inequality that the audit uses for the measure."""
        mean, most = measure.loss_at(expect), measure.loss_at(limit)
        if self._is_rate(measure):
            return sizes.binomial_rows(mean, most, delta, power)
        if measure.planned_by == "kl":
            rows = sizes.kl_rows(mean, most, delta, power)
        else:
            rows = sizes.betting_rows(mean, self._variance(measure, expect), most, delta, power)
        return RowCounts(rows, rows)

    def need(self, requirement: Requirement, expect: float) -> Need:
        """Return a requirement's rows. Several claims divide the chance of a miss equally (a union
        bound), and each then takes a number above which the power never dips."""
        question, instances = self.question, self.instances(requirement)
        measure = next(each for each in instances if each.side == requirement.side)
        _check_room(measure, requirement, expect)
        delta = question.delta / self.shares / len(instances) / self.parts(requirement)
        claims = sum(map(self.claims, self.required))
        power, level = 1 - (1 - question.power) / claims, delta / question.candidates
        least, steady = self._counts(measure, expect, requirement.limit, level, power)
        if steady > MOST_ROWS:
            raise GibbscertError(
                f"size: {requirement.text} would take more than {MOST_ROWS:,} rows, since the "
                f"expected {expect:g} is so close to its limit."
            )
        counted = measure.counted + " in each subgroup" * requirement.of_subgroups
        if self.has_groups and measure.needs != "group":
            counted += ", each from a group of its own"
        rows, exact = least if claims == 1 else steady, self._is_rate(measure)
        return Need(requirement.text, expect, rows, steady, counted, delta, exact and claims == 1)


def _check_room(measure: Measure, requirement: Requirement, expect: float) -> None:
    """Refuse an expected value that the measure cannot take, or that leaves no room."""
    low, high = sorted(map(measure.value_at, (0.0, 1.0)))
    if not low <= expect <= high:
        hint = " For percent, write a %." if measure.is_share else ""
        raise GibbscertError(
            f"size: expect is {expect:g}, but {measure.name} lies from {low:g} to {high:g}.{hint}"
        )
    if not low <= requirement.limit <= high or measure.loss_at(requirement.limit) >= 1:
        raise GibbscertError(f"size: no rows could change the verdict on {requirement.text}.")
    if measure.loss_at(expect) >= measure.loss_at(requirement.limit):
        raise GibbscertError(
            f"size: no number of rows would certify {requirement.text}, since the expected "
            f"{expect:g} is at or beyond the limit. It needs a better model, or a looser limit."
        )


def size(
    expect: float | str | Sequence[float | str],
    require: str | Sequence[str],
    *,
    delta: float = 0.05,
    candidates: int = 1,
    power: float = POWER,
    classes: int | None = None,
    subgroups: int | None = None,
    clip: float | None = None,
    range: tuple[float, float] | None = None,
    binary: bool = False,
    spread: float | None = None,
    disagree: float | None = None,
) -> SampleSize:
    """Return how many rows an audit needs, to certify all of `require` with the chance `power`.

    Parameters
    ----------
    expect : float, str or sequence
        The true value that you expect of each requirement's measure, such as 0.03 or "3%".
    require : str or sequence of str
        The requirements, such as ``"error<=0.05"``.
    delta : float, default 0.05
        The audit's δ: its bounds hold with probability at least 1 − δ.
    candidates : int, default 1
        The number of models that will be audited on the same rows.
    power : float, default 0.8
        The chance that the audit passes, if your expectation is right.
    classes : int, optional
        The number of classes, for a requirement on each class.
    subgroups : int, optional
        The number of subgroups, for a requirement on each subgroup.
    clip : float, optional
        For a mean error, the most that one row's error counts for.
    range : (float, float), optional
        For a mean value, the least and the most that any row's value could be.
    binary : bool, default False
        For a mean value, whether each value is 0 or 1.
    spread : float, optional
        The standard deviation of the value whose mean is bounded. By default it is the largest
        possible. A difference of two models needs it, or else `disagree`.
    disagree : float, optional
        For a difference of errors, the share of rows on which just one of the two models errs.

    Returns
    -------
    SampleSize
        The number of rows, and the options of the audit for which it holds.

    Examples
    --------
    >>> import gibbscert
    >>> gibbscert.size(0.03, "error<=0.05").rows
    601
    """
    question = validated(_Question, locals())
    if len(question.expect) != len(question.require):
        raise GibbscertError(
            f"size: give one expected value for each requirement, in the same order. There are "
            f"{len(question.expect)} for {len(question.require)}."
        )
    asked, options = _planned_audit(question)
    planner = _Planner(question, asked)
    needs = list(map(planner.need, planner.required, question.expect))
    return SampleSize(needs, question.power, options)
