"""A model's predictions beside the true labels, as class numbers."""

import math
import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gibbscert.base.errors import GibbscertError, listed
from gibbscert.data import checks, copies, dependence, groups, labels, totals
from gibbscert.data.columns import columns_of, row_codes
from gibbscert.data.groups import Groups
from gibbscert.data.labels import LIST_THEM
from gibbscert.data.tables import dependence_in, label_texts
from gibbscert.readers.cells import Cells, is_error
from gibbscert.readers.files import read_rows
from gibbscert.readers.numbers import number
from gibbscert.readers.reading import Reading

NO_PREDICTION = -1
GROUP_SEED = 0  # an audit has no seed to choose among
GROUPED = (
    "The groups are the independent units, and one random row of each is counted. The error is "
    "that on a random row of a new group."
)
_SCORES = re.compile(r"(?i)proba|^prob|logit|confidence|^score|^p[\W_]?\d+$|^p_")  # of the model
_TRUTH_VALUES = {"False": "0", "True": "1"}


class Outcomes(NamedTuple):
    classes: Sequence[str]
    listed: bool  # the classes were given, not read off the rows
    y: np.ndarray
    predicted: np.ndarray
    warnings: Sequence[str]
    assumptions: Sequence[str] = ()  # about which rows are independent

    def on(self, rows: np.ndarray, assumption: str) -> "Outcomes":
        kept = {"y": self.y[rows], "predicted": self.predicted[rows]}
        return self._replace(**kept, assumptions=[*self.assumptions, assumption])


class Independence(NamedTuple):
    """What the user says of the rows."""

    groups: Groups | None = None
    unique: bool = False
    independent: bool = False


def counted_outcomes(
    outcomes: Outcomes,
    said: Independence,
    equal: np.ndarray | None,
    evidence_among: Callable[[np.ndarray], str | None],
    origin: str,
) -> Outcomes:
    """Of the independent units. `equal` has equal numbers for equal rows, if inputs are known."""
    counted = np.arange(len(outcomes.y))
    if said.groups and said.unique:
        raise GibbscertError("Groups count one row of each already. Remove `unique`.")
    if said.groups:
        outcomes = outcomes.on(counted := said.groups.counted, GROUPED)
    if said.unique:
        if equal is None:
            raise GibbscertError(
                f"`unique` needs the inputs to tell copies by, and {origin} has none."
            )
        outcomes = outcomes.on(counted := copies.first_of_each(equal), copies.COPIES)
    if said.independent:
        return outcomes._replace(assumptions=[*outcomes.assumptions, dependence.BY_THE_USERS_WORD])
    dependence.require_none(evidence_among(counted), origin)
    return outcomes


def _is_missing(text: str) -> bool:
    value = number(text, ".")
    return text == "" or is_error(text) or (value is not None and math.isnan(value))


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
        mend = "" if LIST_THEM in str(error) else f" If these are classes, {LIST_THEM}."
        raise GibbscertError(f"{error}{mend}") from None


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
    missing = {each for each in spellings if _is_missing(each) and each not in (given or ())}
    missing |= set(filter(is_error, spellings))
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
    if not given:
        said = labels.spelt_like([*answers, *known], set(truths))
        answers, known = said[: len(answers)], said[len(answers) :]
    classes = _classes([*truths, *answers, *known], given, origin)
    y = labels.class_numbers(truths, classes.names, f"The label of {origin}")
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


def read_outcomes(
    path: Path,
    label: str,
    prediction: str,
    given: Sequence[str] | None,
    reading: Reading,
    group: str | None,
    said: Independence,
) -> Outcomes:
    """The table's other columns show whether its rows are independent."""
    expected = [] if reading.header is False else [label, prediction]
    cells = read_rows(path, reading._replace(label=label, group=group, expected=expected))
    if not isinstance(cells, Cells):
        raise GibbscertError(f"{path} holds arrays. Give a table of labels and predictions.")
    label, prediction = cells.spelling(label), cells.spelling(prediction)
    if label == prediction:
        raise GibbscertError(f"--label and --prediction both name {label!r}. Name two columns.")
    truths = label_texts(cells, label)
    if not given:
        totals.require_none(cells, label)
    outcomes = outcomes_of(truths, cells.texts(prediction), given, cells.origin)
    if group is not None:
        said = said._replace(
            groups=groups.groups_of(cells, group := cells.spelling(group), GROUP_SEED)
        )
    others = [name for name in cells.names if name not in (label, prediction, group)]
    ids = checks.id_columns(cells, others)
    others = [name for name in others if name not in ids and not _SCORES.search(name)]
    inputs = columns_of(cells, others)
    equal = row_codes(zip(outcomes.y, *map(cells.values, others), strict=True))
    evidence = partial(dependence_in, cells, inputs, (), [label, prediction], equal)
    weak = (
        [] if said.groups or said.independent else groups.group_warnings(cells, [label, prediction])
    )
    outcomes = outcomes._replace(warnings=[*cells.notes, *outcomes.warnings, *weak])
    return counted_outcomes(outcomes, said, equal if others else None, evidence, cells.origin)
