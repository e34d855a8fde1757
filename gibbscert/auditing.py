"""`gibbscert.audit`: a bound on the error of a finished model, from rows that it never saw."""

import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gibbscert.bounds.binomial import ClassBound, balanced, binomial_upper, class_bounds
from gibbscert.config.messages import validated
from gibbscert.config.values import Count, Probability, Section
from gibbscert.data import tensors
from gibbscert.data.arrays import label_column, label_texts
from gibbscert.data.predictions import Outcomes, outcomes_of
from gibbscert.data.reading import Arrays
from gibbscert.errors import GibbscertError, listed
from gibbscert.models.predictors import outputs_on, own_classes, predictions_in
from gibbscert.report.wording import confidence, percent, printable

ASSUMPTIONS = (
    "The rows are drawn independently from the distribution that the model will meet.",
    "They took no part in training, scaling or tuning the model, and every model that was tried on "
    "them is counted in `candidates`.",
    "The model's prediction for a row depends on no other row.",
)
CLASSES_READ_OFF = "The task has no classes besides those among these labels and predictions."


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


def _as_numbers(values: np.ndarray) -> np.ndarray:
    return values.astype(int) if values.dtype == bool else values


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
    if y is None or not (given := tensors.as_array(y, "The labels")).ndim or not len(given):
        raise GibbscertError("There are no labels. Give y, with one label for each row.")
    outputs = outputs_on(model, x)
    truths = label_column(Arrays("The data", outputs, given))
    names = own_classes(model) if classes is None else list(map(str, classes))
    if names is None and outputs.ndim == 2 and truths.dtype.kind in "biuf":
        names = list(map(str, range(outputs.shape[1])))  # whole-number labels name the scores
    if not {"True", "False"} & set(names or ()):
        truths, outputs = _as_numbers(truths), _as_numbers(outputs)
    texts = label_texts(Arrays("The data", outputs, truths))
    outcomes = outcomes_of(texts, predictions_in(outputs, names), names, "the data")
    result = audit_of(outcomes, delta, candidates)
    for warning in result.warnings:
        warnings.warn(warning, stacklevel=2)
    return result
