"""A model's predictions beside the true labels, as class numbers."""

import math
import re
from collections.abc import Callable, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from gibbscert.base.errors import GibbscertError, listed
from gibbscert.data import copies, dependence, labels
from gibbscert.data.groups import Groups
from gibbscert.data.labels import LIST_THEM
from gibbscert.data.levels import meaning
from gibbscert.data.no_class import ABSTAINED, NO_PREDICTION
from gibbscert.readers.cells import is_error, tidy
from gibbscert.readers.numbers import number

GROUP_SEED = 0  # an audit has no seed to choose among
GROUPED = (
    "The groups are the independent units, and one random row of each is counted. The error is "
    "that on a random row of a new group."
)
_TRUTH_VALUES = {"False": "0", "True": "1"}


class Outcomes(NamedTuple):
    classes: Sequence[str]
    listed: bool  # the classes were given, not read off the rows
    y: np.ndarray
    predicted: np.ndarray | None
    warnings: Sequence[str]


class Independence(NamedTuple):
    """What the user says of the rows."""

    groups: Groups | None = None
    unique: bool = False
    independent: bool = False


def counted_rows(
    rows: int,
    said: Independence,
    equal: np.ndarray | None,
    evidence_among: Callable[[np.ndarray], str | None],
    origin: str,
) -> tuple[np.ndarray, list[str]]:
    """The independent units, and what that assumes. `equal` has equal numbers for equal rows, if
    the inputs are known."""
    counted, assumptions = np.arange(rows), []
    if said.groups and said.unique:
        raise GibbscertError("Groups count one row of each already. Remove `unique`.")
    if said.groups:
        counted, assumptions = said.groups.counted, [GROUPED]
    if said.unique:
        if equal is None:
            raise GibbscertError(
                f"`unique` needs the inputs to tell copies by, and {origin} has none."
            )
        counted, assumptions = copies.first_of_each(equal), [copies.COPIES]
    if said.independent:
        return counted, [*assumptions, dependence.BY_THE_USERS_WORD]
    dependence.require_none(evidence_among(counted), origin)
    return counted, assumptions


def _is_missing(text: str) -> bool:
    value = number(text, ".")
    return text == "" or is_error(text) or (value is not None and math.isnan(value))


def _mixes_truth_values_and_bits(spellings: set[str]) -> bool:
    others = spellings.difference(_TRUTH_VALUES)
    return bool(others) and others != spellings and others <= {"0", "1", "0.0", "1.0"}


def _require_no_scores(unknown: set[str], origin: str) -> None:
    if scores := [text for text in unknown if re.fullmatch(r"-?\d+[.,]0*[1-9]\d*", text)]:
        raise GibbscertError(
            f"The prediction {min(scores)} of {origin} is a score, not a class. Apply a threshold "
            "that was fixed in advance, or name the column with --score. For a predicted number, "
            "use --regression."
        )


def _classes(texts: Sequence[str], given: Sequence[str] | None, origin: str) -> labels.Classes:
    try:
        return labels.classes_of(texts, given, f"The label or the prediction of {origin}")
    except GibbscertError as error:
        mend = "" if LIST_THEM in str(error) else f" If these are classes, {LIST_THEM}."
        raise GibbscertError(f"{error}{mend}") from None


def _with_abstentions(
    truths: Sequence[str],
    predictions: Sequence[str],
    given: Sequence[str] | None,
    origin: str,
    known: Sequence[str],
    abstain: str,
) -> Outcomes:
    marks = {each for each in {*truths, *predictions, *known} if meaning(each) == meaning(abstain)}
    if marks.intersection(truths):
        raise GibbscertError(f"abstain: {abstain!r} is a label of {origin}. Name another value.")
    referred = np.array([each in marks for each in predictions])
    # Any class will do in their place.
    stand_ins = [y if each in marks else each for y, each in zip(truths, predictions, strict=True)]
    found = outcomes_of(truths, stand_ins, given, origin, [k for k in known if k not in marks])
    assert found.predicted is not None
    never = [] if referred.any() else [f"No prediction is {abstain!r}, so no row is referred."]
    return found._replace(
        predicted=np.where(referred, ABSTAINED, found.predicted), warnings=[*found.warnings, *never]
    )


def outcomes_of(
    truths: Sequence[str],
    predictions: Sequence[str] | None,
    given: Sequence[str] | None,
    origin: str,
    known: Sequence[str] = (),
    abstain: str | None = None,
) -> Outcomes:
    """`given` are all the classes, by the user's word, and `known` those of the model.

    An empty prediction is none, and so an error. The prediction `abstain` refers its row.
    """
    if predictions is not None and abstain is not None:
        return _with_abstentions(truths, predictions, given, origin, known, tidy(abstain))
    labelled, scored_only, predictions = set(truths), predictions is None, predictions or []
    spellings = {*labelled, *predictions, *known, *(given or ())}
    missing = {each for each in spellings if _is_missing(each) and each not in (given or ())}
    missing |= set(filter(is_error, spellings))
    if unlabelled := missing & labelled:
        raise GibbscertError(
            f"A label of {origin} is {min(unlabelled)!r}. Fill it in or, if that is a class, "
            f"{LIST_THEM}."
        )
    if _mixes_truth_values_and_bits(spellings - missing):
        truths, predictions, known, given = (
            [_TRUTH_VALUES.get(text, text) for text in each]
            for each in (truths, predictions, known, given or ())
        )
        labelled = set(truths)
    answered = ~np.fromiter(map(missing.__contains__, predictions), bool, len(predictions))
    answers = list(compress(predictions, answered.tolist()))
    _require_no_scores(set(answers).difference(labelled, known, given or ()), origin)
    if not given:
        said = labels.spelt_like([*answers, *known], labelled)
        answers, known = said[: len(answers)], said[len(answers) :]
    classes = _classes([*truths, *answers, *known], given, origin)
    y = labels.class_numbers(truths, classes.names, f"The label of {origin}")
    if scored_only:
        return Outcomes(classes.names, bool(given), y, None, classes.warnings)
    predicted = np.full(len(y), NO_PREDICTION)
    predicted[answered] = labels.class_numbers(
        answers, classes.names, f"The prediction of {origin}"
    )
    if answers and not given and not np.isin(predicted, y).any():
        raise GibbscertError(
            f"No prediction of {origin} is one of its labels: they are "
            f"{listed(dict.fromkeys(answers), 5)}, against {listed(dict.fromkeys(truths), 5)}. "
            "Spell both alike."
        )
    warnings = list(classes.warnings)
    if not answered.all():
        warnings.append(
            f"{(~answered).sum()} of {len(y)} rows have no prediction, or scores that tie or are "
            "not numbers. They count as errors."
        )
    return Outcomes(classes.names, bool(given), y, predicted, warnings)
