"""Reading a table of labels with a model's predictions or scores."""

import re
from collections.abc import Collection, Sequence
from functools import partial
from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import BeforeValidator

from gibbscert.auditing import audited as auditing
from gibbscert.auditing.audited import Abstention, Audited, check_abstention
from gibbscert.auditing.predictions import (
    GROUP_SEED,
    Independence,
    counted_rows,
    outcomes_among,
    outcomes_of,
)
from gibbscert.auditing.sample import Sample
from gibbscert.auditing.scores import OF_PREDICT, Scores, classes_named, own_classes
from gibbscert.base.errors import GibbscertError
from gibbscert.base.formulas import as_before_writing
from gibbscert.config.guarantees import Asked
from gibbscert.config.values import Names
from gibbscert.data import checks, groups, numeric_labels, totals
from gibbscert.data.columns import columns_of, row_codes
from gibbscert.data.groups import Groups
from gibbscert.data.readers.cells import Cells, Reading
from gibbscert.data.readers.files import read_rows
from gibbscert.data.readers.numbers import shown_mark
from gibbscert.data.subgroups import subgroups_in
from gibbscert.data.tables import dependence_in, label_texts

USUAL_PREDICTION = "prediction"  # as `gibbscert predict` names it
_SCORES = re.compile(r"(?i)proba|^prob|logit|confidence|^score|^p[\W_]?\d+$|^p_")  # of the model


class Request(Asked):
    """All that `gibbscert audit` was told about its table."""

    label: str = "label"
    prediction: str | None = None
    score: Names = []
    score_of: str | None = None  # the class of a single score, if a model in Python has shown it
    log_odds: bool = False  # that score is no probability
    softmax: bool = False  # the scores are the softmax of a module's logits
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


def _texts(cells: Cells, texts: list[str], classes: Collection[str]) -> list[str]:
    """Return them without the apostrophe by which `predict` keeps `+ve` from being a formula."""
    named = {*classes, *(name.removeprefix(OF_PREDICT) for name in cells.names)}
    meant = any(text.startswith("'") for text in named.intersection(texts))
    return texts if meant else as_before_writing(texts)


def numeric_columns(cells: Cells, request: Request) -> list[str]:
    prediction, scores = model_columns(cells, request)
    return [cells.spelling(request.label), str(prediction)] if request.regression else scores


def audited_in(cells: Cells, request: Request, certified: Sequence[str] | None = None) -> Audited:
    """Return the labels and the model's outputs. A monitor gives the `certified` classes."""
    label, (prediction, columns) = cells.spelling(request.label), model_columns(cells, request)
    numbers = partial(numeric_labels.numbers_in, cells, decimal=request.decimal)
    if request.regression:
        values = numbers(str(prediction), role="the prediction of a regression")
        y = numeric_labels.in_table(cells, label, request.decimal)
        return auditing.of_regressor(y, values, request)
    given, mark = request.classes, request.abstention.mark
    truths = _texts(cells, label_texts(cells, label), certified or given)
    answers = prediction and _texts(cells, cells.texts(prediction), certified or given)
    if certified is None:
        if not given:
            totals.require_none(cells, label)
        known = own_classes(columns, set(truths))
        outcomes = outcomes_of(truths, answers or None, given, cells.origin, known, mark)
    else:
        outcomes = outcomes_among(truths, answers or None, certified, bool(given), mark)
    each, scores = [numbers(name, role="a score") for name in columns], None
    if len(each) > 1:
        named = classes_named(columns, outcomes.classes, outcomes.listed)
        scores = Scores(np.stack(each, 1), named).by_class(outcomes.classes)
    elif each:
        scores = Scores(each[0], (), request.score_of, request.log_odds).by_class(outcomes.classes)
    return auditing.of_classifier(outcomes, request, request.abstention, scores)


def counted_in(
    cells: Cells, request: Request, audited: Audited
) -> tuple[np.ndarray, Groups | None]:
    """Return the rows that are independent units, and their groups. The table's other columns show
    whether they are independent, and so does a predicted number."""
    label, (prediction, scores) = cells.spelling(request.label), model_columns(cells, request)
    group = None if request.group is None else cells.spelling(request.group)
    grouped = None if group is None else groups.groups_of(cells, group, GROUP_SEED)
    own = [label, *filter(None, [prediction]), *scores]
    others = [name for name in cells.names if name not in (*own, group)]
    ids = checks.id_columns(cells, others)
    audited.inputs = [name for name in others if name not in ids and not _SCORES.search(name)]
    telling = [*audited.inputs, str(prediction)] if request.regression else audited.inputs
    y = audited.outputs.y
    equal = row_codes(zip(y.tolist(), *map(cells.values, telling), strict=True))
    evidence = partial(dependence_in, cells, columns_of(cells, telling), (), own, equal)
    weak = [] if grouped or request.independent else groups.group_warnings(cells, own + request.by)
    said = Independence(grouped, request.unique, request.independent)
    counted, assumed = counted_rows(
        len(y), said, equal if telling else None, evidence, cells.origin
    )
    if request.regression and not request.independent:
        weak += checks.duplicate_warnings(equal[counted].tolist())
    audited.warnings = [*cells.notes, *audited.warnings, *weak]
    audited.assumptions[:0] = assumed
    return counted, grouped


def read_sample(path: Path, request: Request) -> tuple[Sample, Audited]:
    auditing.require_consistent(request, request.abstention)
    cells = read_table(path, request)
    if request.regression:
        totals.require_none_among_new(cells)
    audited = audited_in(cells, request)
    check_abstention(audited, request.abstain)
    audited.subgroups = subgroups_in(cells, request.by, cells.spelling(request.label))
    audited.columns = partial(columns_of, cells, cells.names)
    if numeric := numeric_columns(cells, request):
        audited.decimal = shown_mark(cells, numeric, request.decimal)
    return auditing.sample_of(audited, request, *counted_in(cells, request, audited)), audited
