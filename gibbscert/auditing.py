"""`gibbscert.audit`: a bound on the error of a finished model, from rows that it never saw."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch

from gibbscert.bounds.binomial import ClassBound, balanced, binomial_upper, class_bounds
from gibbscert.config.messages import validated
from gibbscert.config.values import Count, Probability, Section
from gibbscert.data import tensors
from gibbscert.data.arrays import label_column, label_texts
from gibbscert.data.predictions import Outcomes, outcomes_of
from gibbscert.data.reading import Arrays
from gibbscert.errors import GibbscertError, listed
from gibbscert.models.predictors import named_columns, outputs_on, predictions_in
from gibbscert.report.wording import confidence, percent, printable

ASSUMPTIONS = (
    "The rows are drawn independently from the distribution that the model will meet.",
    "They took no part in training, scaling or tuning the model, and every model that was tried on "
    "them is counted in `candidates`.",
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
    return Audit(
        value=binomial_upper(int(wrong.sum()), len(wrong), share),
        errors=int(wrong.sum()),
        n=len(wrong),
        delta=terms.delta,
        candidates=terms.candidates,
        per_class=dict(zip(outcomes.classes, bounds, strict=True)),
        balanced=balanced(bounds),
        assumptions=ASSUMPTIONS if outcomes.listed else (*ASSUMPTIONS, CLASSES_READ_OFF),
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


def audit(
    model: Any,
    x: Any,
    y: Any = None,
    delta: float = 0.05,
    *,
    classes: Sequence[Any] | None = None,
    candidates: int = 1,
) -> Audit:
    """Bound the true error of `model`, overall and in each class, from rows that it never saw.

    `model` is a torch module that returns logits, or a function or anything with `predict` that
    returns a class for each row, or a score for each class. `classes` lists all classes of the
    task, in the order of the scores. `candidates` counts the models that are tried on these rows.
    """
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
    result = audit_of(outcomes, delta, candidates)
    for warning in result.warnings:
        warnings.warn(warning, stacklevel=2)
    return result
