"""`gibbscert.audit`: a bound on the error of a finished model, from rows that it never saw."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import torch

from gibbscert.api.predictors import named_columns, outputs_on, predictions_in
from gibbscert.base.errors import GibbscertError, listed
from gibbscert.bounds.binomial import ClassBound, balanced, binomial_upper, class_bounds
from gibbscert.config.messages import validated
from gibbscert.config.values import Count, Probability, Section
from gibbscert.data import arrays, tables
from gibbscert.data.arrays import label_column, label_texts
from gibbscert.data.checks import duplicate_warnings, id_columns
from gibbscert.data.columns import columns_of, row_codes
from gibbscert.data.groups import groups_among
from gibbscert.data.predictions import (
    GROUP_SEED,
    Independence,
    Outcomes,
    counted_outcomes,
    outcomes_of,
)
from gibbscert.readers import tensors
from gibbscert.readers.frames import as_pandas, from_frame
from gibbscert.readers.reading import Arrays
from gibbscert.report.wording import confidence, percent, printable

ASSUMPTIONS = (
    "The rows are drawn independently from the distribution that the model will meet.",
    "They took no part in training, scaling or tuning the model. The list of models to try on them "
    "was fixed before the first was tried, and `candidates` is its length.",
    "The model's prediction for a row depends on no other row.",
)
CLASSES_READ_OFF = "The task has no classes besides those of these labels and of the model."


class Terms(Section):
    delta: Probability
    candidates: Count


@dataclass(frozen=True)
class Audit:
    """`value` holds with probability 1 - δ. So do `per_class` and `balanced`, all at once."""

    value: float
    errors: int
    n: int
    delta: float
    candidates: int
    per_class: Mapping[str, ClassBound]
    balanced: float
    assumptions: Sequence[str] = field(repr=False)
    warnings: Sequence[str] = field(repr=False)

    def __str__(self) -> str:
        sure = f"With probability at least {confidence(self.delta)}"
        commonest = max(bound.rows for bound in self.per_class.values())
        lines = [
            f"{sure}, the true error of the model is at most {percent(self.value)}.",
            f"It errs on {self.errors:,} of {self.n:,} rows. Always guessing the majority class "
            f"errs on {self.n - commonest:,}.",
            "",
            f"{sure}, all of these hold at once:",
            *(
                f"  {percent(bound.value):>7}  at most, in class {name!r} "
                f"({bound.errors:,} of {bound.rows:,} rows wrong)"
                for name, bound in self.per_class.items()
            ),
            f"  {percent(self.balanced):>7}  at most, averaged over the classes (balanced error)",
            "",
            *(f"Assumed: {sentence}" for sentence in self.assumptions),
            *(f"Warning: {sentence}" for sentence in self.warnings),
        ]
        return "\n".join(map(printable, lines))


def audit_of(outcomes: Outcomes, delta: float, candidates: int) -> Audit:
    terms = validated(Terms, {"delta": delta, "candidates": candidates}, "")
    share, wrong = terms.delta / terms.candidates, outcomes.predicted != outcomes.y
    bounds = class_bounds(outcomes.y, wrong, len(outcomes.classes), share)
    cautions, predicted = list(outcomes.warnings), set(outcomes.predicted.tolist())
    if never := [name for k, name in enumerate(outcomes.classes) if k not in predicted]:
        cautions.append(f"On these rows the model never predicts {listed(never)}.")
    read_off = [] if outcomes.listed else [CLASSES_READ_OFF]
    return Audit(
        value=binomial_upper(int(wrong.sum()), len(wrong), share),
        errors=int(wrong.sum()),
        n=len(wrong),
        delta=terms.delta,
        candidates=terms.candidates,
        per_class=dict(zip(outcomes.classes, bounds, strict=True)),
        balanced=balanced(bounds),
        assumptions=(*ASSUMPTIONS, *outcomes.assumptions, *read_off),
        warnings=cautions,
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
) -> Audit:
    """Bound the true error of `model`, overall and in each class, from rows that it never saw.

    `model` is a torch module that returns logits, or a function or anything with `predict` that
    returns a class for each row, or a score for each class. `classes` lists all classes of the
    task, in the order of the scores. `candidates` is the length of a list of models that was fixed
    before the first was tried on these rows.

    Evidence that the rows are dependent stops it. `groups` names each row's subject, `unique` keeps
    one of each copy, and `independent` is your word that they are independent.
    """
    tensors.require_aligned(x, groups)
    if tensors.holds_rows(x):
        x, y = tensors.read_once(x, y, "The data")
        x = torch.from_numpy(x) if x.dtype.kind in "biuf" else x
    if y is None:
        raise GibbscertError("There are no labels. Give y, with one label for each row.")
    given = None if classes is None else list(map(str, classes))
    outputs, names = outputs_on(model, x)
    names = names or given
    if names is None and outputs.ndim == 2:
        names = list(map(str, range(outputs.shape[1])))
        truths = _truths(y, len(outputs), names)
        _require_places(truths, names)
    else:
        truths = _truths(y, len(outputs), names)
    outcomes = outcomes_of(truths, predictions_in(outputs, names), given, "the data", names or ())
    grouped = None if groups is None else groups_among(groups, len(truths), GROUP_SEED)
    said = Independence(grouped, unique, independent)
    inputs = _inputs(as_pandas(x) if unique or not independent else None, outcomes.y)
    outcomes = counted_outcomes(outcomes, said, *inputs, "the data")
    if inputs[0] is not None and not (unique or independent):
        counted = inputs[0][grouped.counted] if grouped else inputs[0]
        repeats = duplicate_warnings(counted.tolist())
        outcomes = outcomes._replace(warnings=[*outcomes.warnings, *repeats])
    result = audit_of(outcomes, delta, candidates)
    for warning in result.warnings:
        warnings.warn(warning, stacklevel=2)
    return result
