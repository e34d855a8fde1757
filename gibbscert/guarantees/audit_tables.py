"""Reading a table of labels with a model's predictions or scores."""

import re
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator

from gibbscert.base.errors import GibbscertError, listed
from gibbscert.config.guarantees import Asked
from gibbscert.config.values import Names
from gibbscert.data import checks, groups, numeric_labels, totals
from gibbscert.data.columns import columns_of, row_codes
from gibbscert.data.predictions import GROUP_SEED, Independence, counted_rows, outcomes_of
from gibbscert.data.subgroups import subgroups_in
from gibbscert.data.tables import dependence_in, label_texts
from gibbscert.guarantees import audited as auditing
from gibbscert.guarantees.audited import Abstention, Audited
from gibbscert.guarantees.sample import Sample
from gibbscert.readers.cells import Cells
from gibbscert.readers.files import read_rows
from gibbscert.readers.reading import Reading

USUAL_PREDICTION, OF_PREDICT = "prediction", "probability_"  # as `gibbscert predict` names them
_SCORES = re.compile(r"(?i)proba|^prob|logit|confidence|^score|^p[\W_]?\d+$|^p_")  # of the model


class Request(Asked):
    """All that `gibbscert audit` was told about its table."""

    label: str = "label"
    prediction: str | None = None
    score: Names = []
    abstain: Annotated[str, BeforeValidator(str)] | None = None
    classes: list[str] = []
    group: str | None = None
    unique: bool = False
    independent: bool = False
    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: bool | None = None

    @property
    def abstention(self) -> Abstention:
        return Abstention.of(self.abstain, scored=bool(self.score))


def read_table(path: Path, request: Request) -> Cells:
    names = [request.label, request.prediction or USUAL_PREDICTION, *request.score]
    expected = [] if request.header is False else names
    given = request.decimal, request.encoding, request.sheet, request.header
    cells = read_rows(path, Reading(*given, request.label, request.group, expected))
    if not isinstance(cells, Cells):
        raise GibbscertError(f"{path} holds arrays. Give a table of labels and predictions.")
    return cells


def model_columns(cells: Cells, request: Request) -> tuple[str | None, list[str]]:
    """That of the prediction, if there is one, and those of the scores."""
    scores = list(map(cells.spelling, request.score))
    needed = auditing.needs_scores(request, request.abstention)
    if needed and not scores:
        scores = [name for name in cells.names if name.casefold().startswith(OF_PREDICT)]
        scores = scores if len(scores) > 1 else []
    if request.score and request.regression:
        raise GibbscertError("--score is for classes. Name a predicted number with --prediction.")
    prediction = cells.spelling(request.prediction or USUAL_PREDICTION)
    optional = not request.prediction and (scores or needed) and request.abstention.mark is None
    found = None if optional and prediction not in cells else prediction
    if (label := cells.spelling(request.label)) in (found, *scores):
        other = "--prediction" if label == found else "--score"
        raise GibbscertError(f"--label and {other} both name {label!r}. Name two columns.")
    if len(set(scores)) < len(scores):
        raise GibbscertError("--score names a column twice. Remove one.")
    return found, scores


def _in_class_order(columns: Sequence[str], classes: Sequence[str], listed_: bool) -> list[str]:
    """By their names, each of which ends in its class, or else in the order of `--classes`."""
    endings = (re.compile(rf"(?i)(.*[\W_]|p)?{re.escape(name)}[)\]]?") for name in classes)
    matches = [sorted(filter(ending.fullmatch, columns), key=len) for ending in endings]
    named = [each[0] for each in matches if each]
    if len(columns) == len(classes) and set(named) == set(columns):
        return named
    if len(columns) == len(classes) and listed_:
        return list(columns)
    raise GibbscertError(
        f"The score columns {listed(columns)} do not name the classes {listed(classes)}. Give one "
        "for each class, and list the classes in their order with --classes."
    )


def audited_in(cells: Cells, request: Request) -> Audited:
    label, (prediction, columns) = cells.spelling(request.label), model_columns(cells, request)
    numbers = partial(numeric_labels.numbers_in, cells, decimal=request.decimal)
    if request.regression:
        values = numbers(str(prediction), role="the prediction of a regression")
        y = numeric_labels.in_table(cells, label, request.decimal)
        return auditing.of_regressor(y, values, request)
    truths = label_texts(cells, label)
    if not request.classes:
        totals.require_none(cells, label)
    predictions = None if prediction is None else cells.texts(prediction)
    known = [] if request.score else [name[len(OF_PREDICT) :] for name in columns]
    mark = request.abstention.mark
    outcomes = outcomes_of(truths, predictions, request.classes, cells.origin, known, mark)
    if len(columns) > 1:
        columns = _in_class_order(columns, outcomes.classes, outcomes.listed)
    each = [numbers(name, role="a score") for name in columns]
    scores = np.stack(each, 1) if len(each) > 1 else next(iter(each), None)
    return auditing.of_classifier(outcomes, request, request.abstention, scores)


def read_sample(path: Path, request: Request) -> tuple[Sample, Audited]:
    """The table's other columns show whether its rows are independent."""
    auditing.require_consistent(request, request.abstention)
    cells = read_table(path, request)
    audited, label = audited_in(cells, request), cells.spelling(request.label)
    audited.subgroups = subgroups_in(cells, request.by, label)
    prediction, scores = model_columns(cells, request)
    group = None if request.group is None else cells.spelling(request.group)
    grouped = None if group is None else groups.groups_of(cells, group, GROUP_SEED)
    own = [label, *filter(None, [prediction]), *scores]
    others = [name for name in cells.names if name not in (*own, group)]
    ids = checks.id_columns(cells, others)
    others = [name for name in others if name not in ids and not _SCORES.search(name)]
    y, audited.inputs = audited.outputs.y, others
    equal = row_codes(zip(y.tolist(), *map(cells.values, others), strict=True))
    if request.regression and not others:  # equal labels alone are no copies
        equal = np.arange(len(y))
    evidence = partial(dependence_in, cells, columns_of(cells, others), (), own, equal)
    weak = [] if grouped or request.independent else groups.group_warnings(cells, own + request.by)
    audited.warnings = [*cells.notes, *audited.warnings, *weak]
    said = Independence(grouped, request.unique, request.independent)
    counted, assumed = counted_rows(len(y), said, equal if others else None, evidence, cells.origin)
    audited.assumptions[:0] = assumed
    return auditing.sample_of(audited, request, counted, grouped), audited
