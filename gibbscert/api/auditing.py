"""`gibbscert.audit`: guarantees for a finished model, from rows that it never saw."""

import os
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from gibbscert.api.audit_folder import budget_of, concluded, require_free
from gibbscert.api.given_subgroups import subgroups_given
from gibbscert.api.predictors import (
    Outputs,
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
from gibbscert.auditing.audit_tables import Request
from gibbscert.auditing.audited import Abstention, Audited, check_abstention
from gibbscert.auditing.predictions import (
    GROUP_SEED,
    Independence,
    Outcomes,
    counted_rows,
    outcomes_of,
)
from gibbscert.auditing.scores import (
    OF_PREDICT,
    Scores,
    are_probabilities,
    classes_named,
    own_classes,
)
from gibbscert.base.arrays import softmax
from gibbscert.base.errors import GibbscertError, suggestion
from gibbscert.config.guarantees import Asked
from gibbscert.config.messages import validated
from gibbscert.config.requirements import requirements
from gibbscert.data import arrays, labels, numeric_labels, tables
from gibbscert.data.arrays import label_column, label_texts
from gibbscert.data.checks import duplicate_warnings, id_columns
from gibbscert.data.columns import Column, array_columns, columns_of, row_codes
from gibbscert.data.groups import GIVEN_GROUPS, groups_among
from gibbscert.data.readers import tensors
from gibbscert.data.readers.cells import Arrays, Cells
from gibbscert.data.readers.frames import as_pandas, from_frame
from gibbscert.data.readers.numbers import is_number
from gibbscert.measures.outputs import rounding_of
from gibbscert.report.statements import shortfalls

AS_GIVEN = (
    "The thresholds are on the model's scores as it gives them, and not on probabilities. If they "
    "are logits, their softmax usually gives better bounds: pass it as `score`."
)


def _truths(y: Any, rows: int, names: Sequence[str] | None) -> list[str]:
    """One-hot labels go by their frame's columns, or else by `names`."""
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
    return label_texts(Arrays(origin, no_inputs, truths))


def _require_places(truths: Sequence[str], places: Sequence[str]) -> None:
    if others := {text.removesuffix(".0") for text in truths} - {*places, "False", "True"}:
        raise GibbscertError(
            f"The label {min(others)!r} is not the place of one of the model's {len(places)} "
            "scores. List `classes`, in the order of the scores."
        )


def _comparable(x: Any, rows: int) -> Cells | np.ndarray | None:
    """Return the inputs as a table or as numbers. Any others cannot be compared."""
    x = as_pandas(x.get("input_ids") if isinstance(x, Mapping) else x)
    if isinstance(x, pd.DataFrame) and len(x) == rows:
        unique_names = x.columns.astype(str).str.strip().is_unique
        return from_frame(x if unique_names else x.set_axis(range(x.shape[1]), axis=1), "the data")
    with suppress(GibbscertError, TypeError, ValueError):
        values = tensors.as_array(x, "The data")
        if values.shape == (rows,) and all(isinstance(each, str) for each in values):
            return _comparable(pd.DataFrame({"x": values}), rows)
        values = values.astype(float) if values.dtype == object else values
        if values.shape[:1] == (rows,) and values.dtype.kind in "biuf" and values.size:
            return values
    return None


def _columns(x: Any, rows: int) -> list[Column]:
    if isinstance(inputs := _comparable(x, rows), Cells):
        return columns_of(inputs, inputs.names)
    return [] if inputs is None else array_columns(inputs)


def _inputs(x: Any, y: np.ndarray) -> tuple[np.ndarray | None, Callable[[np.ndarray], str | None]]:
    """Return which rows are equal, and a function that finds evidence of dependence."""
    if (inputs := _comparable(x, len(y))) is None:
        return None, lambda _: None
    if isinstance(inputs, np.ndarray):
        equal = arrays.equal_rows(inputs, y)
        return equal, partial(arrays.dependence_in, inputs, None, equal)
    names = [
        name for name in inputs.names if name not in id_columns(inputs, [name])
    ] or inputs.names
    equal = row_codes(zip(y, *map(inputs.values, names), strict=True))
    return equal, partial(tables.dependence_in, inputs, columns_of(inputs, names), (), (), equal)


def _given_scores(score: Any, x: Any) -> Outputs:
    """Names of a frame's columns, a function of the rows, or the scores themselves."""
    if isinstance(score, str) or (isinstance(score, list) and score and isinstance(score[0], str)):
        frame, names = as_pandas(x), [score] if isinstance(score, str) else score
        columns = list(map(str, getattr(frame, "columns", ())))
        if absent := [name for name in names if name not in columns]:
            hint = suggestion(absent[0], columns) if columns else "Pass the scores themselves."
            raise GibbscertError(f"score: the rows have no column {absent[0]!r}. {hint}")
        score = frame[names]
    return scores_by(score if callable(score) else lambda _: score, x)


def _numbers(values: np.ndarray, rows: int, what: str) -> np.ndarray:
    if len(values) != rows:
        raise GibbscertError(f"There are {len(values)} {what} for {rows} labels. Give one each.")
    numeric_labels.require_no_times(values, f"Each of the {what}")
    try:
        return np.where(pd.isna(values), np.nan, values).astype(float)
    except (TypeError, ValueError) as error:
        raise GibbscertError(f"The {what} must be numbers ({error}).") from None


def _of_regressor(model: Any, x: Any, y: Any, asked: Asked) -> Audited:
    values, truths = numbers_on(model, x), tensors.as_array(y, "The labels")
    if values.ndim > 1:
        raise GibbscertError(f"The model returns {values.shape[1]} numbers a row, and not one.")
    truths = numeric_labels.in_array(truths, len(values), "The data")
    return auditing.of_regressor(truths, _numbers(values, len(truths), "predictions"), asked)


def _outputs_and_scores(
    model: Any, x: Any, score: Any, asked: Asked, needed: bool
) -> tuple[Outputs | None, Outputs | None]:
    """Return what gives the predictions, and what gives the scores. A model that returns fractions
    gives scores alone."""
    if score is not None:
        return None if model is None else outputs_on(model, x), _given_scores(score, x)
    outputs = outputs_on(model, x, thresholded=bool(asked.threshold_target))
    if not needed or outputs.values.ndim == 2:
        return outputs, outputs if needed else None
    if scores := scores_on(model, x):
        return outputs, scores
    fractions = outputs.values.dtype.kind == "f" and np.nan_to_num(outputs.values % 1).any()
    return (None, outputs) if fractions else (outputs, None)


def _own_classes(part: Outputs, truths: Sequence[str], given: list[str] | None) -> list[str] | None:
    """Return the class of each of a model's scores, if the model or their names say it."""
    if not part.columns:
        return part.classes
    classes = given or own_classes(part.columns, set(truths)) or sorted(set(truths))
    return classes_named(part.columns, classes, bool(given))


def _single_score(
    values: np.ndarray, names: Sequence[str] | None, classes: Sequence[str], asked: Asked
) -> Scores:
    """Return a model's only score, which is that of the second of two classes. Words have no order
    unless `names` gives one, and the score is then the positive class's."""
    if not names and all(is_number(name) or name in ("False", "True") for name in classes):
        names = classes
    if not names or len(names) != 2 or len(classes) != 2:
        return Scores(values)
    second = labels.positive_class(names[1], classes)
    positive = None if asked.positive is None else labels.positive_class(asked.positive, classes)
    if second == positive and asked.threshold_target and not asked.coverage:
        return Scores(values)
    return Scores(values, (), classes[second], not are_probabilities(values))


def _with_softmax(
    outcomes: Outcomes, logits: np.ndarray, own: list[str], asked: Asked, abstention: Abstention
) -> tuple[Audited, Scores]:
    """Sets and abstention compare the classes of a row, which a logit alone does not."""
    scores = Scores(softmax(logits), own)
    audited = auditing.of_classifier(outcomes, asked, abstention, scores.by_class(outcomes.classes))
    audited.outputs = replace(audited.outputs, rounding=rounding_of([logits]))
    return audited, scores


def _of_classifier(
    model: Any,
    x: Any,
    y: Any,
    given: list[str] | None,
    score: Any,
    asked: Asked,
    abstention: Abstention,
) -> tuple[Audited, Scores | None]:
    needed = bool(auditing.needs_scores(asked, abstention))
    outputs, scored = _outputs_and_scores(model, x, score, asked, needed)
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
    predictions = predictions_in(outputs.values, names) if outputs else None
    outcomes = outcomes_of(truths, predictions, given, "the data", names or (), abstention.mark)
    if scored is None:
        return auditing.of_classifier(outcomes, asked, abstention, None), None
    values, names = _numbers(scored.values, len(truths), "scores"), stated[-1] or names
    own = [name for name in names or () if name != abstention.mark]
    if values.ndim == 2 and len(own) < len(names or ()):
        values = values[:, : len(own)]
    unscaled = values.ndim == 2 and not are_probabilities(values)
    of_module = scored is outputs and is_module(model)
    if unscaled and of_module and not asked.threshold_target:
        logits = values * [0, 1] if scored.log_odds else values
        return _with_softmax(outcomes, logits, own, asked, abstention)
    if scored.log_odds and len(outcomes.classes) == len(own) == 2:
        scores = _single_score(values[:, 1], own, outcomes.classes, asked)._replace(log_odds=True)
    elif values.ndim == 2:
        scores = Scores(values, own)
    else:
        scores = (
            _single_score(values, own, outcomes.classes, asked) if score is None else Scores(values)
        )
    audited = auditing.of_classifier(outcomes, asked, abstention, scores.by_class(outcomes.classes))
    if unscaled and (of_module or not scored.log_odds):
        audited.warnings.append(AS_GIVEN)
    return audited, scores


def _as_request(
    asked: Asked, given: list[str] | None, audited: Audited, scores: Scores | None, abstain: Any
) -> Request:
    """Return it with the columns in which `gibbscert monitor` will look for the model's outputs."""
    keys = {
        **dict(asked),
        "classes": given or [],
        "softmax": audited.outputs.rounding is not None,
        "abstain": None if abstain is None else str(abstain),
    }
    if scores is None:
        return Request(**keys)
    columns = [f"{OF_PREDICT}{name}" for name in scores.classes] or ["score"]
    return Request(**keys, score=columns, score_of=scores.of, log_odds=scores.log_odds)


def audit(
    model: Any,
    x: Any,
    y: Any = None,
    delta: float = 0.05,
    *,
    classes: Sequence[Any] | None = None,
    candidates: int = 1,
    groups: Any = None,
    unique: bool = False,
    independent: bool = False,
    score: Any = None,
    abstain: Any = None,
    by: Any = None,
    require: str | Sequence[str] = (),
    out: str | os.PathLike[str] | None = None,
    **guarantees: Any,
) -> Certification:
    """Bound the true error of `model`, overall and in each class, from rows that it never saw.

    `model` is a torch module that returns scores, or a function or anything with `predict` that
    returns a class for each row, or a score for each class. `classes` lists all classes of the
    task, in the order of the scores. `candidates` is the length of a list of models that was fixed
    before the first was tried on these rows.

    Evidence that the rows are dependent stops it. `groups` names each row's subject, `unique` keeps
    one of each copy, and `independent` is your word that they are independent.

    `guarantees` are `positive`, `sensitivity`, `specificity`, `precision`, `max_error`, `coverage`,
    `per_class`, `regression`, `tolerance` and `clip`. They, `abstain`, `by`, `require` and `out`
    are the options of the command. `score` gives the scores, if the model does not or is None.
    A threshold is on the scores as they are given. Only the sets and the abstention of a module
    that returns logits are on their softmax.
    """
    asked, budget = (
        validated(Asked, {**guarantees, "require": require or []}),
        budget_of(delta, candidates),
    )
    typed_abstain, abstain = abstain, referral_of(model) if abstain is None else abstain
    abstention = Abstention.of(abstain, scored=score is not None)
    auditing.require_consistent(asked, abstention)
    if out is not None:
        require_free(Path(out))
    tensors.require_aligned(x, groups)
    tensors.require_aligned(x, by, "by")
    if tensors.holds_rows(x):
        from gibbscert.nn.finished import rows_and_labels  # it imports torch

        x, y = rows_and_labels(x, y)
    if y is None:
        raise GibbscertError("There are no labels. Give y, with one label for each row.")
    given = None if classes is None else list(map(str, classes))
    if asked.regression:
        audited, scores = _of_regressor(model, x, y, asked), None
    else:
        audited, scores = _of_classifier(model, x, y, given, score, asked, abstention)
    check_abstention(audited, typed_abstain)
    rows = len(audited.outputs.y)
    audited.subgroups = subgroups_given(by, x, rows)
    asked = asked.model_copy(update={"by": list(audited.subgroups)})
    audited.columns = partial(_columns, x, rows)
    requirements(asked, grouped=groups is not None, abstains=abstention.given)
    grouped = None if groups is None else groups_among(groups, rows, GROUP_SEED)
    inputs = _inputs(x if unique or not independent else None, audited.outputs.y)
    said = Independence(grouped, unique, independent)
    counted, audited.assumptions[:0] = counted_rows(rows, said, *inputs, "the data")
    if inputs[0] is not None and not (unique or independent):
        audited.warnings += duplicate_warnings(inputs[0][counted].tolist())
    sample = auditing.sample_of(audited, asked, counted, grouped)
    about = {"name": f"A {type(model).__name__}, given in Python"}
    about |= {"group": GIVEN_GROUPS} if grouped else {}
    request, folder = (
        _as_request(asked, given, audited, scores, abstain),
        None if out is None else Path(out),
    )
    result = concluded(sample, audited, request, budget, about, folder)
    for warning in (*result.warnings, *shortfalls(result.certificate)):
        warnings.warn(warning, stacklevel=2)
    return result
