"""`gibbscert.audit`: guarantees for a finished model, from rows that it never saw."""

import os
import warnings
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from scipy.special import softmax

from gibbscert.api.audit_result import Audit, budget_of, require_free, write_audit
from gibbscert.api.given_subgroups import subgroups_given
from gibbscert.api.predictors import Outputs, named_columns, outputs_on, predictions_in, scores_on
from gibbscert.base.errors import GibbscertError, suggestion
from gibbscert.config.guarantees import Asked
from gibbscert.config.messages import validated
from gibbscert.data import arrays, labels, numeric_labels, tables
from gibbscert.data.arrays import label_column, label_texts
from gibbscert.data.checks import duplicate_warnings, id_columns
from gibbscert.data.columns import columns_of, row_codes
from gibbscert.data.groups import GIVEN_GROUPS, groups_among
from gibbscert.data.predictions import GROUP_SEED, Independence, counted_rows, outcomes_of
from gibbscert.delivery.network import CertifiedNetwork
from gibbscert.guarantees import audited as auditing
from gibbscert.guarantees.audit_certificate import audit_certificate
from gibbscert.guarantees.audit_tables import OF_PREDICT, Request
from gibbscert.guarantees.audited import Abstention, Audited
from gibbscert.guarantees.requirements import requirements
from gibbscert.losses.outputs import rounding_of
from gibbscert.readers import tensors
from gibbscert.readers.frames import as_pandas, from_frame
from gibbscert.readers.reading import Arrays
from gibbscert.report.statements import shortfalls

AS_LOGITS = "The model's scores are taken for logits, and thresholds are on their softmax."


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


def _inputs(x: Any, y: np.ndarray) -> tuple[np.ndarray | None, Callable[[np.ndarray], str | None]]:
    """Which rows are equal, and the evidence of dependence among some. Rows that are neither a
    table, numbers nor texts cannot be compared."""
    if isinstance(x, pd.DataFrame) and len(x) == len(y):
        unique_names = x.columns.astype(str).str.strip().is_unique
        cells = from_frame(x if unique_names else x.set_axis(range(x.shape[1]), axis=1), "the data")
        names = [name for name in cells.names if name not in id_columns(cells, [name])]
        names = names or cells.names
        equal = row_codes(zip(y, *map(cells.values, names), strict=True))
        return equal, partial(tables.dependence_in, cells, columns_of(cells, names), (), (), equal)
    with suppress(GibbscertError, TypeError, ValueError):
        rows = tensors.as_array(x, "The data")
        if rows.shape == y.shape and all(isinstance(each, str) for each in rows):
            return _inputs(pd.DataFrame({"x": rows}), y)
        rows = rows.astype(float) if rows.dtype == object else rows
        if rows.shape[:1] == y.shape and rows.dtype.kind in "biuf" and rows.size:
            equal = arrays.equal_rows(rows, y)
            return equal, partial(arrays.dependence_in, rows, None, equal)
    return None, lambda _: None


def _given_scores(score: Any, x: Any) -> Outputs:
    """Names of a frame's columns, a function of the rows, or the scores themselves."""
    if isinstance(score, str) or (isinstance(score, list) and score and isinstance(score[0], str)):
        frame, names = as_pandas(x), [score] if isinstance(score, str) else score
        columns = list(map(str, getattr(frame, "columns", ())))
        if absent := [name for name in names if name not in columns]:
            hint = suggestion(absent[0], columns) if columns else "Pass the scores themselves."
            raise GibbscertError(f"score: the rows have no column {absent[0]!r}. {hint}")
        score = frame[names].to_numpy()
    return outputs_on(score if callable(score) else lambda _: score, x)


def _numbers(values: np.ndarray, rows: int, what: str) -> np.ndarray:
    if len(values) != rows:
        raise GibbscertError(f"There are {len(values)} {what} for {rows} labels. Give one each.")
    numeric_labels.require_no_times(values, f"Each of the {what}")
    try:
        return np.where(pd.isna(values), np.nan, values).astype(float)
    except (TypeError, ValueError) as error:
        raise GibbscertError(f"The {what} must be numbers ({error}).") from None


def _of_regressor(model: Any, x: Any, y: Any, asked: Asked) -> Audited:
    values, truths = outputs_on(model, x, numeric=True).values, tensors.as_array(y, "The labels")
    if values.ndim > 1:
        raise GibbscertError(f"The model returns {values.shape[1]} numbers a row, and not one.")
    truths = numeric_labels.in_array(truths, len(values), "The data")
    return auditing.of_regressor(truths, _numbers(values, len(truths), "predictions"), asked)


def _by_class(scores: np.ndarray, names: Sequence[str], classes: Sequence[str]) -> np.ndarray:
    """A class that the model does not know has the score 0."""
    if scores.shape[1] != len(names):
        raise GibbscertError(
            f"There are {scores.shape[1]} scores for each row. `classes` must name as many."
        )
    ordered = np.zeros((len(scores), len(classes)))
    ordered[:, [labels.positive_class(name, classes) for name in names]] = scores
    return ordered


def _outputs_and_scores(
    model: Any, x: Any, score: Any, needed: bool
) -> tuple[Outputs | None, Outputs | None]:
    """The first gives the predictions. A model that returns fractions gives scores alone."""
    outputs = None if model is None and score is not None else outputs_on(model, x)
    if score is not None:
        return outputs, _given_scores(score, x)
    assert outputs is not None
    if not needed or outputs.values.ndim == 2:
        return outputs, outputs if needed else None
    if scores := scores_on(model, x):
        return outputs, scores
    fractions = outputs.values.dtype.kind == "f" and np.nan_to_num(outputs.values % 1).any()
    return (None, outputs) if fractions else (outputs, None)


def _of_classifier(
    model: Any, x: Any, y: Any, classes: Any, score: Any, asked: Asked, abstention: Abstention
) -> Audited:
    given = None if classes is None else list(map(str, classes))
    needed = bool(auditing.needs_scores(asked, abstention))
    outputs, scored = _outputs_and_scores(model, x, score, needed)
    parts = [each for each in (outputs, scored) if each]
    names = next((each.classes for each in parts if each.classes), given)
    width = max(each.values.shape[1] if each.values.ndim == 2 else 0 for each in parts)
    by_place = names is None and width
    names = list(map(str, range(width))) if by_place else names
    truths = _truths(y, len(parts[0].values), names)
    if by_place:
        _require_places(truths, names or ())
    predictions = predictions_in(outputs.values, names) if outputs else None
    outcomes = outcomes_of(truths, predictions, given, "the data", names or (), abstention.mark)
    if scored is None:
        return auditing.of_classifier(outcomes, asked, abstention, None)
    scores, rounding = _numbers(scored.values, len(truths), "scores"), None
    own = [name for name in names or () if name != abstention.mark]
    if scores.ndim == 1 and scored is not outputs and score is None and len(own) == 2:
        scores = np.stack([np.zeros_like(scores), scores], 1)  # the second class's log-odds
    if scores.ndim == 2:
        scores = scores[:, : len(own)] if len(own) < len(names or ()) else scores
        from_module = scored is outputs and isinstance(model, torch.nn.Module)
        if from_module or (scores < 0).any() or (scores > 1).any():
            scores, rounding = softmax(scores, axis=1), rounding_of([scores])
        scores = _by_class(scores, own, outcomes.classes)
    audited = auditing.of_classifier(outcomes, asked, abstention, scores, rounding)
    audited.notes += [] if rounding is None else [AS_LOGITS]
    return audited


def _as_request(asked: Asked, audited: Audited, abstain: Any) -> Request:
    """With the columns in which `gibbscert monitor` will look for the model's outputs."""
    score = ["score"] if audited.scores_per_row == 1 else []
    if audited.scores_per_row > 1:
        score = [f"{OF_PREDICT}{name}" for name in audited.classes]
    given = None if abstain is None else str(abstain)
    return Request(**dict(asked), score=score, abstain=given)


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
) -> Audit:
    """Bound the true error of `model`, overall and in each class, from rows that it never saw.

    `model` is a torch module that returns logits, or a function or anything with `predict` that
    returns a class for each row, or a score for each class. `classes` lists all classes of the
    task, in the order of the scores. `candidates` is the length of a list of models that was fixed
    before the first was tried on these rows.

    Evidence that the rows are dependent stops it. `groups` names each row's subject, `unique` keeps
    one of each copy, and `independent` is your word that they are independent.

    `guarantees` are `positive`, `sensitivity`, `specificity`, `precision`, `max_error`, `coverage`,
    `per_class`, `regression`, `tolerance` and `clip`. They, `abstain`, `by`, `require` and `out`
    are the options of the command. `score` gives the scores, if the model does not or is None.
    """
    asked, budget = validated(Asked, guarantees), budget_of(delta, candidates)
    own = getattr(model, "network_", model)
    if abstain is None and isinstance(own, CertifiedNetwork) and "abstain_below" in own.rule:
        abstain = own.classes[-1]
    abstention = Abstention.of(abstain, scored=score is not None)
    auditing.require_consistent(asked, abstention)
    if out is not None:
        require_free(Path(out))
    tensors.require_aligned(x, groups)
    tensors.require_aligned(x, by, "by")
    if tensors.holds_rows(x):
        x, y = tensors.read_once(x, y, "The data")
        x = torch.from_numpy(x) if x.dtype.kind in "biuf" else x
    if y is None:
        raise GibbscertError("There are no labels. Give y, with one label for each row.")
    if asked.regression:
        audited = _of_regressor(model, x, y, asked)
    else:
        audited = _of_classifier(model, x, y, classes, score, asked, abstention)
    rows = len(audited.outputs.y)
    audited.subgroups = subgroups_given(by, x, rows)
    asked = asked.model_copy(update={"by": list(audited.subgroups)})
    required = requirements(require, asked, grouped=groups is not None, abstains=abstention.given)
    grouped = None if groups is None else groups_among(groups, rows, GROUP_SEED)
    inputs = _inputs(as_pandas(x) if unique or not independent else None, audited.outputs.y)
    said = Independence(grouped, unique, independent)
    counted, audited.assumptions[:0] = counted_rows(rows, said, *inputs, "the data")
    if inputs[0] is not None and not (unique or independent):
        audited.warnings += duplicate_warnings(inputs[0][counted].tolist())
    sample = auditing.sample_of(audited, asked, counted, grouped)
    about = {"name": f"A {type(model).__name__}, given in Python"}
    about |= {"group": GIVEN_GROUPS} if grouped else {}
    request = _as_request(asked, audited, abstain)
    result = Audit.of(audit_certificate(sample, audited, request, budget, about), required, sample)
    if out is not None:
        write_audit(Path(out), result, sample)
    for warning in (*result.warnings, *shortfalls(result.certificate)):
        warnings.warn(warning, stacklevel=2)
    return result
