"""Turn a model's predictions and the true labels into class numbers."""

import math
import re
from collections.abc import Collection, Mapping, Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from gibbscert.base.errors import GibbscertError, listed
from gibbscert.data import labels
from gibbscert.data.columns import exact_stand_ins
from gibbscert.data.labels import LIST_THEM
from gibbscert.data.levels import meaning
from gibbscert.data.readers.cells import is_error, tidy
from gibbscert.data.readers.numbers import is_number, number
from gibbscert.measures.outputs import ABSTAINED, NO_PREDICTION, UNKNOWN_LABEL

GROUP_SEED = 0  # an audit has no seed to choose among
GROUPED = (
    "The groups are the independent units, and one random row of each is counted. The error is "
    "that on a random row of a new group."
)
_TRUTH_VALUES = {"False": "0", "True": "1"}
_FRACTION = re.compile(r"-?\d+[.,]0*[1-9]\d*")


class Outcomes(NamedTuple):
    classes: Sequence[str]  # none, if each row has a free answer that must be matched exactly
    listed: bool  # the classes were given, not read off the rows
    y: np.ndarray
    predicted: np.ndarray | None
    warnings: Sequence[str]


def is_missing(text: str) -> bool:
    value = number(text, ".")
    return text == "" or is_error(text) or (value is not None and math.isnan(value))


def _mixes_truth_values_and_bits(spellings: set[str]) -> bool:
    others = spellings.difference(_TRUTH_VALUES)
    return bool(others) and others != spellings and others <= {"0", "1", "0.0", "1.0"}


def require_no_scores(unknown: set[str], origin: str) -> None:
    """Raise an error if any of the predictions that are no class is a fraction, and so seems to be
    a score."""
    if scores := [text for text in unknown if _FRACTION.fullmatch(text)]:
        raise GibbscertError(
            f"The prediction {min(scores)} of {origin} is a score, not a class. Apply a threshold "
            "that was fixed in advance, or name the column with --score. For a predicted number, "
            "use --regression (regression=True)."
        )


def _classes(texts: Sequence[str], given: Sequence[str] | None, origin: str) -> labels.Classes:
    """Return the classes among labels and predictions. An error about them also suggests listing
    the classes."""
    try:
        return labels.classes_of(texts, given, f"The label or the prediction of {origin}")
    except GibbscertError as error:
        mend = "" if LIST_THEM in str(error) else f" If these are classes, {LIST_THEM}."
        raise GibbscertError(f"{error}{mend}") from None


def _referred(predictions: Sequence[str], abstain: str | None) -> np.ndarray:
    meant = None if abstain is None else meaning(tidy(abstain))
    marks = {each for each in set(predictions) if meant is not None and meaning(each) == meant}
    return np.fromiter(map(marks.__contains__, predictions), bool, len(predictions))


def _are_free_answers(truths: Sequence[str], answers: Sequence[str]) -> bool:
    """Return whether the labels are too varied to be classes, and are meant to be matched. Among
    fractions most must be, since they are otherwise a regression's."""
    distinct, rows = set(truths), len(truths)
    together = labels.are_too_many(len(distinct.union(answers)), 2 * rows)
    if not (together and labels.are_too_many(len(distinct), rows)):
        return False
    fractions = all(map(is_number, distinct)) and any(map(_FRACTION.fullmatch, distinct))
    return len(distinct.intersection(answers)) > (len(distinct) / 2 if fractions else 0)


def _answer_numbers(answers: Sequence[str]) -> np.ndarray:
    """Return a number that stands for each free answer, in any file."""
    return exact_stand_ins(answers).astype(np.int64)


def _unanswered(predictions: Sequence[str], predicted: np.ndarray, missing: set[str]) -> list[str]:
    """Return the warnings about the rows whose prediction names no class."""
    texts, warnings = list(compress(predictions, predicted == NO_PREDICTION)), []
    outside = [text for text in texts if text not in missing]
    if empty := len(texts) - len(outside):
        warnings.append(
            f"{empty} of {len(predicted)} rows have no prediction, or scores that tie or are "
            "not numbers. They count as errors."
        )
    if outside:
        warnings.append(
            f"{len(outside)} of {len(predicted)} predictions are none of the classes, such as "
            f"{listed((text[:60] for text in dict.fromkeys(outside)), 3)}. They count as errors."
        )
    return warnings


def _numbered(texts: Sequence[str], numbers: Mapping[str, int | None], unknown: int) -> np.ndarray:
    known = {text: k for text, k in numbers.items() if k is not None}
    return np.fromiter((known.get(text, unknown) for text in texts), int, len(texts))


def _of_classes(
    truths: Sequence[str],
    predictions: Sequence[str],
    given: Sequence[str] | None,
    origin: str,
    known: Sequence[str],
    missing: set[str],
) -> Outcomes:
    """Return the outcomes of labels that are classes. Predictions that seem to be scores, or to be
    the classes in another spelling, are refused."""
    answers = [each for each in predictions if each not in missing]
    require_no_scores(set(answers).difference(truths, known, given or ()), origin)
    # Unless the classes are listed, an answer may be a class that has no rows. Prose is none.
    prose = labels.are_too_many(len({*truths, *answers}), len(truths) + len(answers))
    classes = _classes([*truths, *([] if prose else answers), *known], given, origin)
    y = labels.class_numbers(truths, classes.names, f"The label of {origin}")
    numbers = (labels.class_of_each if given else surely_of_each)(answers, classes.names)
    folded = {name.casefold() for name in classes.names}
    if alike := [a for a, k in numbers.items() if k is None and a.casefold() in folded]:
        raise GibbscertError(
            f"The prediction of {origin} has the class {alike[0]!r}, which is not one of "
            f"{listed(classes.names)} but differs from one in letter case alone. Spell both alike, "
            f"or {LIST_THEM}."
        )
    predicted = _numbered(predictions, numbers, NO_PREDICTION)
    if answers and not np.isin(predicted, range(len(classes.names)) if given else y).any():
        raise GibbscertError(
            f"No prediction of {origin} is one of its labels: they are "
            f"{listed(dict.fromkeys(answers), 5)}, against {listed(dict.fromkeys(truths), 5)}. "
            "Spell both alike."
        )
    warnings = [*classes.warnings, *_unanswered(predictions, predicted, missing)]
    without_rows = [classes.names[k] for k in np.setdiff1d(predicted[predicted >= 0], y)]
    if without_rows and not (given or known):
        warnings.append(
            f"No row has the label {listed(without_rows, 5)}, which the model predicts, so the "
            "balanced error counts a class with the bound 100%. If it is not a class, "
            f"{LIST_THEM}."
        )
    return Outcomes(classes.names, bool(given), y, predicted if predictions else None, warnings)


def outcomes_of(
    truths: Sequence[str],
    predictions: Sequence[str] | None,
    given: Sequence[str] | None,
    origin: str,
    known: Sequence[str] = (),
    abstain: str | None = None,
) -> Outcomes:
    """Return the outcomes of an audit. `given` are all the classes, by the user's word, and `known`
    those of the model.

    A prediction that is empty or outside the classes is an error. The prediction `abstain` refers
    its row.
    """
    if predictions is not None and abstain is not None:
        if _referred(truths, abstain).any():
            raise GibbscertError(
                f"abstain: {abstain!r} is a label of {origin}. Name another value."
            )
        referred, own = _referred(predictions, abstain), compress(known, ~_referred(known, abstain))
        # Any class will do in their place.
        answers = [
            y if r else each for y, each, r in zip(truths, predictions, referred, strict=True)
        ]
        found = outcomes_of(truths, answers, given, origin, list(own))
        assert found.predicted is not None
        return found._replace(predicted=np.where(referred, ABSTAINED, found.predicted))
    predictions = predictions or []
    spellings = {*truths, *predictions, *known, *(given or ())}
    missing = {each for each in spellings if is_missing(each) and each not in (given or ())}
    missing |= set(filter(is_error, spellings))
    if unlabelled := missing.intersection(truths):
        raise GibbscertError(
            f"A label of {origin} is {min(unlabelled)!r}. Fill it in or, if that is a class, "
            f"{LIST_THEM}."
        )
    if not (given or known) and _are_free_answers(truths, predictions):
        return Outcomes([], True, _answer_numbers(truths), _answer_numbers(predictions), [])
    if _mixes_truth_values_and_bits(spellings - missing):
        truths, predictions, known, given = (
            [_TRUTH_VALUES.get(text, text) for text in each]
            for each in (truths, predictions, known, given or ())
        )
    return _of_classes(truths, predictions, given, origin, known, missing)


def surely_of_each(texts: Collection[str], names: Sequence[str]) -> dict[str, int | None]:
    """Return the place of each text among `names`, where nothing else could be meant."""

    def sure(text: str, k: int | None) -> bool:
        return k is not None and len(set(labels.sure_keys([text, names[k]]).values())) == 1

    return {t: k if sure(t, k) else None for t, k in labels.class_of_each(texts, names).items()}


def outcomes_among(
    truths: Sequence[str],
    predictions: Sequence[str] | None,
    classes: Sequence[str],
    listed_by_user: bool,
    abstain: str | None = None,
) -> Outcomes:
    """Return the outcomes of a batch under a certificate's classes. Any other label or prediction
    is an error. Only the user's own list of the classes settles a doubtful spelling."""
    answers, warnings = predictions or [], []
    if classes:
        texts, of_each = (
            {*truths, *answers},
            labels.class_of_each if listed_by_user else surely_of_each,
        )
        numbers, places = of_each(texts, classes), {name: k for k, name in enumerate(classes)}
        for word, bit in _TRUTH_VALUES.items():
            for text, name in ((word, bit), (bit, word), (f"{bit}.0", word)):
                if numbers.get(text) is None:
                    numbers[text] = places.get(name)
        y = _numbered(truths, numbers, UNKNOWN_LABEL)
        predicted = _numbered(answers, numbers, NO_PREDICTION)
    else:
        y, predicted = _answer_numbers(truths), _answer_numbers(answers)
    predicted = np.where(_referred(answers, abstain), ABSTAINED, predicted)
    if unknown := list(compress(truths, y == UNKNOWN_LABEL)):
        warnings.append(
            f"{len(unknown)} of {len(y)} labels are not among the certified classes, such as "
            f"{listed(dict.fromkeys(unknown), 3)}. They count as errors."
        )
    warnings += _unanswered(answers, predicted, set(filter(is_missing, set(answers))))
    return Outcomes(classes, True, y, None if predictions is None else predicted, warnings)
