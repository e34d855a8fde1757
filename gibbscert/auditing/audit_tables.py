"""Read a table of labels and a model's outputs, in one way for the command, `gibbscert.audit` and
the monitor."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import BeforeValidator, model_validator

from gibbscert.auditing import audited as auditing
from gibbscert.auditing import other_model
from gibbscert.auditing.audited import Abstention, Audited, check_abstention
from gibbscert.auditing.predictions import (
    GROUP_SEED,
    GROUPED,
    Outcomes,
    outcomes_among,
    outcomes_of,
)
from gibbscert.auditing.sample import Sample
from gibbscert.auditing.scores import OF_PREDICT, ModelScores, classes_named, own_classes
from gibbscert.base.errors import GibbscertError
from gibbscert.base.formulas import as_before_writing
from gibbscert.config.guarantees import AskedOfAudit
from gibbscert.config.values import Names
from gibbscert.data import checks, groups, numeric_labels, totals
from gibbscert.data.columns import Column, array_columns, columns_of, row_codes
from gibbscert.data.dependence import ComparedRows, Independence, independent_rows
from gibbscert.data.groups import Groups
from gibbscert.data.labels import label_texts
from gibbscert.data.readers.cells import Cells, Reading
from gibbscert.data.readers.files import Source, read_rows
from gibbscert.data.readers.numbers import shown_mark
from gibbscert.data.row_values import values_in
from gibbscert.data.subgroups import subgroup_columns, subgroups_among
from gibbscert.measures.outputs import Outputs

FIXED_RANGE = "No row that the model will meet has a value outside the stated range."
USUAL_PREDICTION = "prediction"  # as `gibbscert predict` names it
_SCORES = re.compile(r"(?i)proba|^prob|logit|confidence|^score|^p[\W_]?\d+$|^p_")  # of the model


class Request(AskedOfAudit):
    """All that an audit was told about its table."""

    label: str = "label"
    prediction: str | None = None
    score: Names = []
    score_of: str | None = None  # the class of a single score, if a model in Python has shown it
    log_odds: bool = False  # whether that score is a log-odds, and not a probability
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

    @model_validator(mode="after")
    def _value_stands_for_the_label(self) -> Self:
        """Read the column `value` in the label's place, and refuse the options about
        predictions."""
        if self.value:
            labelled = self.label not in ("label", self.value)
            if labelled or self.prediction or self.score or self.classes:
                raise ValueError("value needs no label, prediction, score or classes. Remove those")
            self.label = self.value
        return self

    @property
    def abstention(self) -> Abstention:
        return Abstention.of(self.abstain, scored=bool(self.score))


class InPython(NamedTuple):
    """What is known of a model that was given in Python, and that no file could say."""

    inputs: Callable[[int], Cells | np.ndarray | None]  # returns `x`, given its number of rows
    classes: Sequence[str] = ()  # the model's own
    score_classes: Sequence[str] = ()  # the class of each column of its scores
    rounding: np.ndarray | None = None  # how far rounding may move the logits behind its scores
    own_referral: bool = False  # the model, and not the user, named the prediction that abstains


@dataclass
class AuditTable:
    """The rows of an audit or of a monitored batch, and what each column is for.

    The command and the monitor read it from a file. `gibbscert.audit` fills it with what the model
    returns, in the columns that the monitor will look for.
    """

    cells: Cells
    request: Request
    abstention: Abstention
    group: str | None = None
    by: Mapping[str, str] = field(default_factory=dict)  # columns, by the names that are reported
    python: InPython | None = None

    def __post_init__(self) -> None:
        """Find the columns that the request names, and refuse one that is named for two
        purposes."""
        self.label = self.cells.spelling(self.request.label)
        self.prediction, self.scores = (None, []) if self.request.value else self._outputs()
        named = self.request.against, self.request.low, self.request.high
        self.against, *ends = (name and self.cells.spelling(name) for name in named)
        self.ends = list(filter(None, ends))  # the columns of the ends of the model's own intervals
        own = [self.label, *filter(None, [self.prediction, self.against]), *self.scores]
        if twice := [name for name in own if own.count(name) > 1] or {self.label} & {*self.ends}:
            raise GibbscertError(f"Two options name the column {min(twice)!r}. Name two columns.")

    def _outputs(self) -> tuple[str | None, list[str]]:
        """Return the column of the prediction, if there is one, and those of the scores."""
        cells, request = self.cells, self.request
        scores = list(map(cells.spelling, request.score))
        needed = auditing.needs_scores(request, self.abstention)
        if needed and not scores:
            scores = [name for name in cells.names if name.casefold().startswith(OF_PREDICT)]
            scores = scores if len(scores) > 1 else []
        if request.score and request.regression:
            raise GibbscertError(
                "--score is for classes. Name a predicted number with --prediction."
            )
        prediction = cells.spelling(request.prediction or USUAL_PREDICTION)
        optional = not request.prediction and (scores or needed) and self.abstention.mark is None
        if request.low:
            optional = not (request.prediction or request.tolerance or request.against)
        found = None if (optional or self.python) and prediction not in cells else prediction
        if self.label in (found, *scores):
            other = "--prediction" if self.label == found else "--score"
            raise GibbscertError(f"--label and {other} both name {self.label!r}. Name two columns.")
        if len(set(scores)) < len(scores):
            raise GibbscertError("--score names a column twice. Remove one.")
        return found, scores

    @property
    def own_columns(self) -> list[str]:
        """Return the columns of the label and of the model's outputs."""
        predictions = filter(None, [self.prediction, self.against])
        return [self.label, *predictions, *self.scores, *self.ends]

    @property
    def numeric_columns(self) -> list[str]:
        return self.own_columns if self.request.regression or self.request.value else self.scores

    def numbers(self, column: str, role: str) -> np.ndarray:
        """Return a column's numbers, with NaN for an empty cell. `role` says what it is for."""
        return numeric_labels.numbers_in(self.cells, column, self.request.decimal, role)

    def inputs(self) -> Cells | np.ndarray | None:
        """Return the rows that the model saw, if they can be compared, or else None. In a file they
        are among the table's own columns."""
        return self.python.inputs(len(self.cells.lines)) if self.python else self.cells

    def all_columns(self) -> list[Column]:
        """Return all that is known of the rows, by which a folder recognises them."""
        if isinstance(rows := self.inputs(), Cells):
            return columns_of(rows, rows.names)
        return [] if rows is None else array_columns(rows)


def read_table(path: Source, request: Request, abstention: Abstention | None = None) -> AuditTable:
    """Return the table in a file. `abstention` stands in for the request's."""
    names = [request.label, request.prediction or USUAL_PREDICTION, *request.score]
    names += filter(None, [request.against, request.low, request.high])
    expected = [] if request.header is False else names
    given = request.decimal, request.encoding, request.sheet, request.header
    reading = Reading(*given, request.label, request.group, expected)
    cells = read_rows(path, reading._replace(keeps_blanks=bool(request.value)))
    if not isinstance(cells, Cells):
        raise GibbscertError(f"{path} holds arrays. Give a table of labels and predictions.")
    group = None if request.group is None else cells.spelling(request.group)
    by = subgroup_columns(cells, request.by, cells.spelling(request.label))
    abstention = request.abstention if abstention is None else abstention
    return AuditTable(cells, request, abstention, group, {name: name for name in by})


def _as_meant(table: AuditTable, texts: list[str], classes: Collection[str]) -> list[str]:
    """Return a file's texts without the apostrophe by which `predict` keeps `+ve` from being a
    formula."""
    named = {*classes, *(name.removeprefix(OF_PREDICT) for name in table.cells.names)}
    meant = any(text.startswith("'") for text in named.intersection(texts))
    return texts if meant or table.python else as_before_writing(texts)


def outcomes_in(table: AuditTable, certified: Sequence[str] | None = None) -> Outcomes:
    """Return the labels and the predictions as classes. A monitor gives the `certified` ones."""
    cells, given, mark = table.cells, table.request.classes, table.abstention.mark
    truths, answers = _as_meant(table, label_texts(cells, table.label), certified or given), None
    if table.prediction:
        answers = _as_meant(table, cells.texts(table.prediction), certified or given)
    if certified is not None:
        return outcomes_among(truths, answers, certified, bool(given), mark)
    if not (given or table.python):
        totals.require_none(cells, table.label)
    known = table.python.classes if table.python else own_classes(table.scores, set(truths))
    return outcomes_of(truths, answers, given, cells.origin, known, mark)


def _scores_in(table: AuditTable, outcomes: Outcomes) -> np.ndarray | None:
    """Return a score for each row, or one for each row and each of the outcomes' classes."""
    if not (each := [table.numbers(name, "a score") for name in table.scores]):
        return None
    named = table.python.score_classes if table.python else ()
    if len(each) > 1 and not named:
        named = classes_named(table.scores, outcomes.classes, outcomes.listed)
    values, request = np.stack(each, 1) if named else each[0], table.request
    return ModelScores(values, named, request.score_of, request.log_odds).by_class(outcomes.classes)


def _of_values(table: AuditTable) -> Audited:
    """Return the rows' values, beside any other model's."""
    request = table.request
    stated = request.range, request.binary, request.decimal
    outputs = Outputs(values_in(table.cells, table.label, *stated))
    if table.against:
        other = values_in(table.cells, table.against, *stated)
        outputs = replace(outputs, against=np.stack([other, other], 1))
    return Audited(outputs, assumptions=[FIXED_RANGE])


def _of_numbers(table: AuditTable) -> Audited:
    """Return a regression's labels, with its predictions or its intervals or both."""
    request, role = table.request, "the prediction of a regression"
    values = table.numbers(table.prediction, role) if table.prediction else None
    y = numeric_labels.in_table(table.cells, table.label, request.decimal)
    audited = Audited(Outputs(y)) if values is None else auditing.of_regressor(y, values, request)
    if table.ends:
        low, high = (table.numbers(name, "the end of an interval") for name in table.ends)
        auditing.add_intervals(audited, low, high)
    return audited


def _add_other_model(table: AuditTable, audited: Audited, column: str, *, checked: bool) -> None:
    """Add the errors of the predictions in `column`. A monitor's batch is not `checked`."""
    y, classes, listed = audited.outputs.y, audited.classes, bool(table.request.classes)
    if table.request.regression:
        against = other_model.distances_of(table.numbers(column, "a prediction"), y)
    else:
        answers = _as_meant(table, table.cells.texts(column), classes)
        if checked:
            other_model.require_classes(answers, classes, listed, column)
        against = other_model.errors_of(answers, y, classes, listed)
    audited.outputs = replace(audited.outputs, against=against)
    audited.warnings += other_model.doubt_warnings(against, column)


def audited_in(table: AuditTable, certified: Sequence[str] | None = None) -> Audited:
    """Return the labels and the model's outputs. A monitor gives the `certified` classes, and looks
    for the subgroups that it watches by itself."""
    cells, request = table.cells, table.request
    if request.value:
        audited = _of_values(table)
    elif request.regression:
        audited = _of_numbers(table)
    else:
        outcomes = outcomes_in(table, certified)
        scores = _scores_in(table, outcomes)
        audited = auditing.of_classifier(outcomes, request, table.abstention, scores)
    if table.against and not request.value:
        _add_other_model(table, audited, table.against, checked=certified is None)
    if table.against:
        audited.assumptions.append(other_model.UNSEEN)
    if table.python:
        audited.outputs = replace(audited.outputs, rounding=table.python.rounding)
    if certified is None:
        audited.subgroups = {k: subgroups_among(k, cells.values(c)) for k, c in table.by.items()}
    return audited


def _input_names(table: AuditTable) -> list[str]:
    """Return the columns of a file that may be the model's inputs."""
    others = [name for name in table.cells.names if name not in (*table.own_columns, table.group)]
    ids = checks.id_columns(table.cells, others)
    return [name for name in others if name not in ids and not _SCORES.search(name)]


def _compared(table: AuditTable, audited: Audited) -> ComparedRows:
    """Return the columns that show whether the rows are independent: the model's inputs, for which
    a file's other columns and its predicted numbers stand in."""
    request, y = table.request, audited.outputs.y
    rows = table.inputs() if request.unique or not request.independent else None
    if rows is None:
        return ComparedRows([], np.arange(len(y)))
    if isinstance(rows, np.ndarray):
        return ComparedRows.of_array(rows, y)
    if table.python:
        ids = checks.id_columns(rows, rows.names)
        names, but = [name for name in rows.names if name not in ids] or rows.names, list[str]()
    else:
        predicted = [table.prediction] if table.prediction else table.ends
        names = [*audited.inputs, *predicted] if request.regression else audited.inputs
        but = table.own_columns
    equal = row_codes(zip(y.tolist(), *map(rows.values, names), strict=True))
    return ComparedRows.of_cells(rows, names, equal, but=but)


def counted_in(table: AuditTable, audited: Audited) -> tuple[np.ndarray, Groups | None]:
    """Return the indices of the rows that are independent units, and their groups. The assumptions
    and warnings about independence are added to `audited`."""
    cells, request = table.cells, table.request
    grouped = None if table.group is None else groups.groups_of(cells, table.group, GROUP_SEED)
    audited.inputs = [] if table.python else _input_names(table)
    compared = _compared(table, audited)
    said = Independence(grouped.counted if grouped else None, request.unique, request.independent)
    counted = independent_rows(compared, said, cells.origin)
    audited.assumptions[:0] = [GROUPED, *said.assumptions] if grouped else said.assumptions
    audited.warnings[:0] = cells.notes
    if not (request.independent or grouped) and isinstance(inputs := table.inputs(), Cells):
        audited.warnings += groups.group_warnings(inputs, [*table.own_columns, *table.by])
    # A classifier's file may hold only a few of the inputs, and its rows then repeat by chance.
    if not (request.independent or request.value) and (request.regression or table.python):
        audited.warnings += checks.duplicate_warnings(compared.equal[counted].tolist())
    return counted, grouped


def sample_in(table: AuditTable) -> tuple[Sample, Audited]:
    """Return the rows that the audit rests on, and all that was read."""
    request, audited = table.request, audited_in(table)
    own_referral = table.python and table.python.own_referral
    check_abstention(audited, None if own_referral else request.abstain)
    auditing.check_threshold(audited, request.threshold)
    audited.columns = table.all_columns
    if table.numeric_columns and not table.python:
        audited.decimal = shown_mark(table.cells, table.numeric_columns, request.decimal)
    return auditing.sample_of(audited, request, *counted_in(table, audited)), audited


def read_sample(path: Path, request: Request) -> tuple[Sample, Audited]:
    """Return the rows that an audit of the file rests on, and all that was read."""
    auditing.require_consistent(request, request.abstention)
    table = read_table(path, request)
    if request.regression or request.value:
        totals.require_none_among_new(table.cells)
    return sample_in(table)
