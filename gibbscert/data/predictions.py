"""A model's predictions beside the true labels, as class numbers."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gibbscert.data import checks, labels
from gibbscert.data.cells import Cells
from gibbscert.data.files import read_rows
from gibbscert.data.reading import Reading
from gibbscert.data.tables import label_texts
from gibbscert.errors import GibbscertError, listed

NO_PREDICTION = -1


class Outcomes(NamedTuple):
    classes: Sequence[str]
    listed: bool  # the classes were given, not read off the rows
    y: np.ndarray
    predicted: np.ndarray
    warnings: Sequence[str]


def outcomes_of(
    truths: Sequence[str], predictions: Sequence[str], given: Sequence[str] | None, origin: str
) -> Outcomes:
    """An empty prediction is none, and so an error."""
    answered = np.array([each != "" for each in predictions])
    answers = [each for each in predictions if each != ""]
    what = f"The label or the prediction of {origin}"
    classes = labels.classes_of([*truths, *answers], given, what)
    y = labels.class_numbers(truths, classes.names, f"The label of {origin}")
    predicted = np.full(len(y), NO_PREDICTION)
    predicted[answered] = labels.class_numbers(
        answers, classes.names, f"The prediction of {origin}"
    )
    if answers and not given and not np.isin(predicted, y).any():
        raise GibbscertError(
            f"No prediction of {origin} is one of its labels: they are "
            f"{listed(dict.fromkeys(answers), 5)}, against {listed(dict.fromkeys(truths), 5)}. "
            "Give classes, not scores, and spell both alike."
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
