"""A model's predictions beside the true labels, as class numbers."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gibbscert.data import checks, labels
from gibbscert.data.cells import Cells
from gibbscert.data.files import read_rows
from gibbscert.data.numbers import number
from gibbscert.data.reading import Reading
from gibbscert.data.tables import label_texts
from gibbscert.errors import GibbscertError, listed

NO_PREDICTION = -1
LIST_THEM = "list all the classes (--classes, or classes=)"
_TRUTH_VALUES = {"False": "0", "True": "1"}


class Outcomes(NamedTuple):
    classes: Sequence[str]
    listed: bool  # the classes were given, not read off the rows
    y: np.ndarray
    predicted: np.ndarray
    warnings: Sequence[str]


def _is_missing(text: str) -> bool:
    value = number(text, ".")
    return text == "" or (value is not None and math.isnan(value))


def _mixes_truth_values_and_bits(spellings: set[str]) -> bool:
    others = spellings.difference(_TRUTH_VALUES)
    return bool(others) and others <= {"0", "1", "0.0", "1.0"}


def _require_no_scores(unknown: set[str], origin: str) -> None:
    if scores := [text for text in unknown if re.fullmatch(r"-?\d+[.,]0*[1-9]\d*", text)]:
        raise GibbscertError(
            f"The prediction {min(scores)} of {origin} is a score, not a class. Apply a threshold "
            "that was fixed in advance."
        )


def _classes(texts: Sequence[str], given: Sequence[str] | None, origin: str) -> labels.Classes:
    try:
        return labels.classes_of(texts, given, f"The label or the prediction of {origin}")
    except GibbscertError as error:
        raise GibbscertError(f"{error} If these are classes, {LIST_THEM}.") from None


def _numbers(texts: Sequence[str], names: Sequence[str], given: bool, what: str) -> np.ndarray:
    """Taking two classes for one would hide errors, so only the user's list may join spellings."""
    distinct = list(dict.fromkeys(texts))
    first: dict[int, str] = {}
    for text, place in zip(distinct, labels.class_numbers(distinct, names, what), strict=True):
        other_letter = len(text) == 1 and text.isalpha() and text != names[place]
        rival = names[place] if other_letter else first.setdefault(place, text)
        if other_letter or (not given and rival.removesuffix(".0") != text.removesuffix(".0")):
            raise GibbscertError(
                f"{what}: {rival!r} and {text!r} may be one class or two. Spell each class one "
                f"way, or {LIST_THEM}."
            )
    return labels.class_numbers(texts, names, what)


def outcomes_of(
    truths: Sequence[str],
    predictions: Sequence[str],
    given: Sequence[str] | None,
    origin: str,
    known: Sequence[str] = (),
) -> Outcomes:
    """`given` are all the classes, by the user's word, and `known` those of the model.

    An empty prediction is none, and so an error.
    """
    spellings = {*truths, *predictions, *known, *(given or ())}
    missing = set(filter(_is_missing, spellings)).difference(given or ())
    if unlabelled := missing.intersection(truths):
        raise GibbscertError(
            f"A label of {origin} is {min(unlabelled)!r}. Fill it in or, if that is a class, "
            f"{LIST_THEM}."
        )
    if _mixes_truth_values_and_bits(spellings - missing):
        truths, predictions, known, given = (
            [_TRUTH_VALUES.get(text, text) for text in each]
            for each in (truths, predictions, known, given or ())
        )
    answered = np.array([each not in missing for each in predictions])
    answers = [each for each in predictions if each not in missing]
    _require_no_scores(set(answers).difference(truths, known, given or ()), origin)
    classes = _classes([*truths, *answers, *known], given, origin)
    y = _numbers(truths, classes.names, bool(given), f"The label of {origin}")
    predicted = np.full(len(y), NO_PREDICTION)
    predicted[answered] = _numbers(
        answers, classes.names, bool(given), f"The prediction of {origin}"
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


def read_outcomes(
    path: Path, label: str, prediction: str, given: Sequence[str] | None, reading: Reading
) -> Outcomes:
    expected = [] if reading.header is False else [label, prediction]
    cells = read_rows(path, reading._replace(label=label, expected=expected))
    if not isinstance(cells, Cells):
        raise GibbscertError(f"{path} holds arrays. Give a table of labels and predictions.")
    label, prediction = cells.spelling(label), cells.spelling(prediction)
    if label == prediction:
        raise GibbscertError(f"--label and --prediction both name {label!r}. Name two columns.")
    truths = label_texts(cells, label)
    if not given:
        checks.require_no_totals(cells, label)
    outcomes = outcomes_of(truths, cells.texts(prediction), given, cells.origin)
    return outcomes._replace(warnings=[*cells.notes, *outcomes.warnings])
