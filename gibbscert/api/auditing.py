"""Provide `gibbscert.audit`, which bounds a finished model's error on rows that it never saw.

What the model returns goes into an `AuditTable`, which is then read as the command's file is.
"""

import os
import warnings
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gibbscert.api.audit_folder import budget_of, concluded, require_free
from gibbscert.api.given_columns import (
    GivenColumn,
    cells_of,
    frame_columns,
    given_column,
    is_model,
    other_predictions,
    require_same_order,
    without_named,
)
from gibbscert.api.given_subgroups import cells_given
from gibbscert.api.options import with_shared_options
from gibbscert.api.predictors import (
    Returned,
    is_module,
    named_columns,
    numbers_on,
    outputs_on,
    predictions_in,
    referral_of,
    scores_by,
    scores_on,
)
from gibbscert.api.result import Certification
from gibbscert.auditing import audited as auditing
from gibbscert.auditing.audit_tables import (
    USUAL_PREDICTION,
    AuditTable,
    InPython,
    Request,
    outcomes_in,
    sample_in,
)
from gibbscert.auditing.audited import Abstention
from gibbscert.auditing.scores import (
    OF_PREDICT,
    ModelScores,
    are_probabilities,
    classes_named,
    own_classes,
)
from gibbscert.base.arrays import softmax
from gibbscert.base.errors import GibbscertError
from gibbscert.config.guarantees import Asked, AskedOfAudit
from gibbscert.config.messages import validated
from gibbscert.config.requirements import requirements
from gibbscert.data import labels, numeric_labels
from gibbscert.data.arrays import Y, label_cells, label_column
from gibbscert.data.groups import GIVEN_GROUPS, group_cells
from gibbscert.data.readers import tensors
from gibbscert.data.readers.cells import Arrays, Cells
from gibbscert.data.readers.frames import as_pandas, from_frame
from gibbscert.data.readers.numbers import is_number
from gibbscert.measures.outputs import rounding_of
from gibbscert.report.wording import shortfalls

ORIGIN = "the data"
AS_GIVEN = (
    "The thresholds are on the model's scores as it gives them, and not on probabilities. If they "
    "are logits, their softmax usually gives better bounds: pass it as `score`."
)


def _truths(y: Any, rows: int, names: Sequence[str] | None) -> list[str]:
    """Return the labels as texts. One-hot ones go by their frame's columns, or else by `names`."""
    values = tensors.as_array(y, "The labels")
    if values.shape[:1] != (rows,) or not rows:
        raise GibbscertError(
            f"The model made {rows} predictions, and y has the shape {list(values.shape)}. There "
            "must be one prediction and one label per row."
        )
    origin, no_inputs = "The data", np.empty((rows, 0))
    truths = label_column(Arrays(origin, no_inputs, values))
    if values.size > rows and (columns := named_columns(y) or names):
        if len(columns) != values.shape[1]:
            raise GibbscertError(
                f"y is one-hot over {values.shape[1]} classes, and there are {len(columns)}. Give "
                "each row's class instead."
            )
        truths = np.array(columns)[truths]
    return labels.label_texts(label_cells(Arrays(origin, no_inputs, truths), regression=False), Y)


def _require_places(truths: Sequence[str], places: Sequence[str]) -> None:
    """Refuse a label that is not the index of one of the model's scores. It is called when nothing
    names the classes, so that they can only be 0, 1, 2 and so on."""
    if others := {text.removesuffix(".0") for text in truths} - {*places, "False", "True"}:
        raise GibbscertError(
            f"The label {min(others)!r} is not the place of one of the model's {len(places)} "
            "scores. List `classes`, in the order of the scores."
        )


def _comparable(x: Any, rows: int) -> Cells | np.ndarray | None:
    """Return the inputs as a table or as numbers. Any others cannot be compared."""
    x = as_pandas(x.get("input_ids") if isinstance(x, Mapping) else x)
    if x is None or (isinstance(x, pd.DataFrame) and x.empty):
        return None
    if isinstance(x, pd.DataFrame) and len(x) == rows:
        unique_names = x.columns.astype(str).str.strip().is_unique
        return from_frame(x if unique_names else x.set_axis(range(x.shape[1]), axis=1), ORIGIN)
    with suppress(GibbscertError, TypeError, ValueError):
        values = tensors.as_array(x, "The data")
        if values.shape == (rows,) and all(isinstance(each, str) for each in values):
            return _comparable(pd.DataFrame({"x": values}), rows)
        values = values.astype(float) if values.dtype == object else values
        if values.shape[:1] == (rows,) and values.dtype.kind in "biuf" and values.size:
            return values
    return None


def _given_scores(score: Any, x: Any) -> Returned:
    """Return the scores. `score` holds them, names columns of `x`, or is a function of `x`."""
    if isinstance(score, str) or (isinstance(score, list) and score and isinstance(score[0], str)):
        score = frame_columns("score", [score] if isinstance(score, str) else score, x)
    return scores_by(score if callable(score) else lambda _: score, x)


def _outputs_and_scores(
    model: Any, x: Any, score: Any, asked: Asked, needed: bool
) -> tuple[Returned | None, Returned | None]:
    """Return what gives the predictions, and what gives the scores. A model that returns fractions
    gives scores alone."""
    if score is not None:
        return None if model is None else outputs_on(model, x), _given_scores(score, x)
    outputs = outputs_on(
        model, x, thresholded=bool(asked.threshold_option or asked.measure == ["auc"])
    )
    if not needed or outputs.values.ndim == 2:
        return outputs, outputs if needed else None
    if scores := scores_on(model, x):
        return outputs, scores
    fractions = outputs.values.dtype.kind == "f" and np.nan_to_num(outputs.values % 1).any()
    return (None, outputs) if fractions else (outputs, None)


def _own_classes(
    part: Returned, truths: Sequence[str], given: list[str] | None
) -> list[str] | None:
    """Return the class of each of a model's scores, if the model or their names say it."""
    if not part.columns:
        return part.classes
    classes = given or own_classes(part.columns, set(truths)) or sorted(set(truths))
    return classes_named(part.columns, classes, bool(given))


def _single_score(
    values: np.ndarray, names: Sequence[str] | None, classes: Sequence[str], asked: Asked
) -> ModelScores:
    """Return a model's only score, which is that of the second of two classes. Words have no order
    unless `names` gives one, and the score is then the positive class's."""
    if not names and all(is_number(name) or name in ("False", "True") for name in classes):
        names = classes
    if not names or len(names) != 2 or len(classes) != 2:
        return ModelScores(values)
    second = labels.positive_class(names[1], classes)
    positive = None if asked.positive is None else labels.positive_class(asked.positive, classes)
    if second == positive and asked.threshold_option and not asked.coverage:
        return ModelScores(values)
    return ModelScores(values, (), classes[second], not are_probabilities(values))


def _numbers(values: np.ndarray, rows: int, what: str) -> np.ndarray:
    if len(values) != rows:
        raise GibbscertError(f"There are {len(values)} {what} for {rows} labels. Give one each.")
    return numeric_labels.as_floats(values, f"Each of the {what}")


def _with_columns(table: AuditTable, columns: Mapping[str, Any], **changes: Any) -> AuditTable:
    """Return the table with further columns, and with `changes` to its other fields."""
    before = dict(zip(table.cells.names, table.cells.columns, strict=True))
    cells = replace(Cells.of_arrays(ORIGIN, {**before, **columns}), notes=table.cells.notes)
    return replace(table, cells=cells, **changes)


def _of_regressor(model: Any, x: Any, y: Any, request: Request, python: InPython) -> AuditTable:
    """Run a regression model on `x`, and return its predictions and the labels as the table that
    the command would read."""
    truths, only_intervals = tensors.as_array(y, "The labels"), model is None and request.low
    values = np.zeros(truths.shape[:1]) if only_intervals else numbers_on(model, x)
    if values.ndim > 1:
        raise GibbscertError(f"The model returns {values.shape[1]} numbers a row, and not one.")
    known = label_cells(Arrays("The data", values, truths), regression=True).values(Y)
    columns: dict[str, Any] = {request.label: known}
    if not only_intervals:
        columns[USUAL_PREDICTION] = _numbers(values, len(values), "predictions")
    elif request.tolerance or request.against:
        raise GibbscertError("tolerance and against are about predictions. Give the model too.")
    return AuditTable(Cells.of_arrays(ORIGIN, columns), request, Abstention(), python=python)


def _with_scores(
    table: AuditTable, scores: ModelScores, rounding: np.ndarray | None = None
) -> AuditTable:
    """Return the table with the scores, and with a request that names their columns."""
    assert table.python is not None
    names = [f"{OF_PREDICT}{name}" for name in scores.classes] or ["score"]
    columns = scores.values.reshape(len(scores.values), -1).T
    if len(names) != len(columns):
        raise GibbscertError(f"There are {len(columns)} scores a row. `classes` must name as many.")
    meant = {"score_of": scores.of, "log_odds": scores.log_odds, "softmax": rounding is not None}
    return _with_columns(
        table,
        dict(zip(names, columns, strict=True)),
        request=table.request.model_copy(update={"score": names, **meant}),
        python=table.python._replace(score_classes=scores.classes, rounding=rounding),
    )


def _require_scale(threshold: float | None, values: np.ndarray, log_odds: bool) -> None:
    """Refuse a threshold on a model's own scores if it may be meant for a probability."""
    if threshold is None or are_probabilities(values):
        return
    if 0 < threshold < 1 or (values.ndim == 2 and not log_odds):
        raise GibbscertError(
            f"threshold: the model gives logits or decision values, so {threshold:g} may be on "
            "those or on a probability. Pass as `score` the values that you compare with it."
        )


def _scored(
    table: AuditTable, scored: Returned, names: Sequence[str], *, given: bool, of_module: bool
) -> AuditTable:
    """Return the table with the scores of the classes `names`. They were `given` as `score`, are
    the output `of_module`, or else come from another model."""
    asked, values = table.request, _numbers(scored.values, len(table.cells.lines), "scores")
    own = [name for name in names if name != table.abstention.mark]
    if values.ndim == 2 and len(own) < len(names):
        values = values[:, : len(own)]
    if not given:
        _require_scale(asked.threshold, values, scored.log_odds)
    unscaled = values.ndim == 2 and not are_probabilities(values)
    if unscaled and of_module and not asked.threshold_option:
        # Sets and abstention compare the classes of a row, which a logit alone does not.
        logits = values * [0, 1] if scored.log_odds else values
        return _with_scores(table, ModelScores(softmax(logits), own), rounding_of([logits]))
    if unscaled and (of_module or not scored.log_odds):
        table.cells.notes.append(AS_GIVEN)
    if scored.log_odds and len(own) == len(classes := outcomes_in(table).classes) == 2:
        scores = _single_score(values[:, 1], own, classes, asked)._replace(log_odds=True)
    elif values.ndim == 2:
        scores = ModelScores(values, own)
    elif given:
        scores = ModelScores(values)
    else:
        scores = _single_score(values, own, outcomes_in(table).classes, asked)
    return _with_scores(table, scores)


def _of_classifier(
    model: Any,
    x: Any,
    y: Any,
    score: Any,
    request: Request,
    abstention: Abstention,
    python: InPython,
) -> AuditTable:
    """Run a classifier on `x`, and return its predictions, any scores and the labels as the table
    that the command would read.

    The classes' names come from the model, or else from the user's `classes`. Failing both, a class
    is the index of its score.
    """
    needed, given = bool(auditing.needs_scores(request, abstention)), request.classes or None
    outputs, scored = _outputs_and_scores(model, x, score, request, needed)
    parts = [each for each in (outputs, scored) if each]
    names = next(filter(None, (each.classes or each.columns for each in parts)), given)
    width = max(each.values.shape[1] if each.values.ndim == 2 else 0 for each in parts)
    by_place = names is None and width
    names = list(map(str, range(width))) if by_place else names
    truths = _truths(y, len(parts[0].values), names)
    if by_place:
        _require_places(truths, names or ())
    stated = [_own_classes(each, truths, given) for each in parts]
    names = next(filter(None, stated), names)
    columns = {request.label: truths}
    if outputs:
        columns[USUAL_PREDICTION] = predictions_in(outputs.values, names)
    cells, python = Cells.of_arrays(ORIGIN, columns), python._replace(classes=names or ())
    table = AuditTable(cells, request, abstention, python=python)
    if scored is None:
        return table
    of_module, names = scored is outputs and is_module(model), stated[-1] or names
    return _scored(table, scored, names or (), given=score is not None, of_module=of_module)


def _require_new(table: AuditTable, columns: Mapping[str, Any]) -> None:
    if taken := columns.keys() & set(table.cells.names):
        raise GibbscertError(f"The audit has a column {min(taken)!r} of its own. Rename yours.")


def _with_given(table: AuditTable, x: Any, given: Mapping[str, GivenColumn]) -> AuditTable:
    """Return the table with the columns of `against`, `low` and `high`."""
    request, rows, columns = table.request, len(table.cells.lines), dict[str, Any]()
    for option, column in given.items():
        if option == "against" and not request.value:
            classes, numeric = request.classes, request.regression
            found = other_predictions(column, x, rows, classes, regression=numeric)
            columns[column.name] = found if numeric else found.tolist()
        elif option in ("low", "high") and is_model(column.content):
            ends = column._replace(content=numbers_on(column.content, x))
            columns[column.name] = cells_of(ends, rows)
        elif option != "value":
            columns[column.name] = cells_of(column, rows)
    _require_new(table, columns)
    return _with_columns(table, columns)


def _with_groups(table: AuditTable, x: Any, groups: Any, by: Any) -> AuditTable:
    """Return the table with the columns of the `groups`, and of the subgroups `by`."""
    rows = len(table.cells.lines)
    subgroups = cells_given(by, x, rows)
    names = {name: f"by {place}" for place, name in enumerate(subgroups)}
    columns = {names[name]: cells for name, cells in subgroups.items()}
    if groups is not None:
        columns["groups"] = group_cells(groups, rows)
    _require_new(table, columns)
    request = table.request.model_copy(update={"by": list(names)})
    group = None if groups is None else "groups"
    return _with_columns(table, columns, request=request, group=group, by=names)


@with_shared_options
def audit(
    model: Any = None,
    x: Any = None,
    y: Any = None,
    delta: float | str = 0.05,
    *,
    name: str | None = None,
    classes: Sequence[Any] | None = None,
    candidates: int = 1,
    groups: Any = None,
    unique: bool = False,
    independent: bool = False,
    score: Any = None,
    abstain: Any = None,
    value: Any = None,
    against: Any = None,
    low: Any = None,
    high: Any = None,
    by: Any = None,
    require: str | Sequence[str] = (),
    out: str | os.PathLike[str] | None = None,
    **guarantees: Any,
) -> Certification:
    """Return bounds on the true error of a finished model, from rows that it never saw.

    The error is bounded overall and in each class. The options ask for other guarantees, and all
    that one call asks for holds together. Fix them before you look at a result.

    Scores come from the model's own output, `predict_proba` or `decision_function`. A threshold is
    on them as they are, except that a module's logits go through a softmax for sets and abstention.
    A model's single score is that of the second class, if its `classes_`, `classes` or numeric
    labels give an order. The first class then has 1 minus it, or its negative if it is no
    probability. Without an order it is the positive class's.

    Parameters
    ----------
    model : torch.nn.Module, callable or object with `predict`, optional
        It returns a class for each row, a score for each class, or a regression's number. It may be
        None if `score`, `value`, or `low` and `high` give all that is needed.
    x : array_like, data frame, data set or loader, optional
        The rows, as the model takes them.
    y : array_like or str, optional
        The labels, or the name of their column in `x`. A data set or a loader brings its own.
    {delta name}
    classes : sequence, optional
        All classes of the task, in the order of the scores.
    candidates : int, default 1
        The number of models on a list that was fixed before the first met these rows. δ is divided
        by it (a union bound), so you may keep the best.
    {groups unique independent}
    score : array_like, callable, str or list of str, optional
        The scores, in place of the model's: the values, a function of `x`, or names of its columns.
        A single score is the positive class's.
    abstain : label or float, optional
        Your own rule for abstaining: the prediction that refers a row or, with `score`, the
        confidence below which a row is referred.
    value : array_like or str, optional
        A number for each row, such as a rating, whose true mean is bounded from both sides. It
        needs no model and no labels. A string names a column of `x`.
    {against}
    low, high : array_like or str, optional
        The ends of your own intervals, which are widened or narrowed to reach `coverage`. A string
        names a column of `x`, which the model then does not get.
    {by require out}
    **guarantees
        The keyword options below.
    {positive threshold sensitivity max_error coverage per_class}
    {regression tolerance clip measure}
    range : (float, float), optional
        The least and the most that any row's `value` could be. Only true-or-false values need none.
    binary : bool, default False
        Whether you declare that each `value` is 0 or 1, which gives a tighter bound.

    Returns
    -------
    Certification
        The bounds. It has no network. A target that the rows cannot support draws a warning.

    Examples
    --------
    >>> import numpy as np, gibbscert
    >>> x = np.linspace(-1, 1, 500)
    >>> result = gibbscert.audit(lambda rows: rows > 0.1, x, x > 0, require="error<=0.1")
    >>> result.errors, result.n, round(result.value, 3), result.passed
    (25, 500, 0.069, True)
    """
    arguments = {"value": value, "against": against, "low": low, "high": high}
    require_same_order({"x": x, "y": y, "score": score, "groups": groups, "by": by, **arguments})
    given = {k: given_column(k, each, x) for k, each in arguments.items() if each is not None}
    guarantees |= {option: column.name for option, column in given.items()}
    asked = validated(AskedOfAudit, {**guarantees, "name": name, "require": require or []})
    budget = budget_of(delta, candidates)
    referral = referral_of(model) if abstain is None else None
    abstain = referral if abstain is None else abstain
    abstention = Abstention.of(abstain, scored=score is not None)
    auditing.require_consistent(asked, abstention)
    if out is not None:
        require_free(Path(out))
    tensors.require_aligned(x, groups)
    tensors.require_aligned(x, by, "by")
    if tensors.holds_rows(x):
        from gibbscert.nn.finished import rows_and_labels  # it imports torch

        x, y = rows_and_labels(x, y)
    if asked.value and any(each is not None for each in (model, y, score, classes)):
        raise GibbscertError("value needs no model, y, score or classes. Give any rows as x=.")
    if y is None and not asked.value:
        raise GibbscertError("There are no labels. Give y, with one label for each row.")
    request = Request(
        **dict(asked),
        classes=[] if classes is None else list(map(str, classes)),
        abstain=None if abstain is None else str(abstain),
        unique=bool(unique),
        independent=bool(independent),
    )
    inputs = without_named(x, [y, groups, *arguments.values()])
    y = given_column("y", y, x).content if isinstance(y, str) else y
    groups = given_column("groups", groups, x).content if isinstance(groups, str) else groups
    python = InPython(cache(partial(_comparable, inputs)), own_referral=referral is not None)
    if asked.value:
        cells = Cells.of_arrays(ORIGIN, {asked.value: cells_of(given["value"], None)})
        table = AuditTable(cells, request, abstention, python=python)
    elif asked.regression:
        table = _of_regressor(model, inputs, y, request, python)
    else:
        table = _of_classifier(model, inputs, y, score, request, abstention, python)
    table = _with_groups(_with_given(table, inputs, given), x, groups, by)
    requirements(table.request, grouped=groups is not None, abstains=abstention.given)
    subject = "Columns" if model is None and given else f"A {type(model).__name__}"
    about = {"name": f"{subject}, given in Python"}
    about |= {} if groups is None else {"group": GIVEN_GROUPS}
    folder = None if out is None else Path(out)
    sample, audited = sample_in(table)
    auditing.check_percentage(audited, guarantees.get("threshold"))
    result = concluded(sample, audited, table.request, budget, about, folder)
    for warning in (*result.warnings, *shortfalls(result.certificate)):
        warnings.warn(warning, stacklevel=2)
    return result
