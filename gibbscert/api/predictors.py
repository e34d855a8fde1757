"""What a user's finished model predicts: a torch module, anything with `predict`, or a function."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from gibbscert.base.errors import GibbscertError
from gibbscert.data.arrays import texts_of
from gibbscert.delivery.network import CertifiedNetwork
from gibbscert.losses.outputs import sure_predictions
from gibbscert.losses.scores import agree
from gibbscert.models.outputs import logits_of, scores_in
from gibbscert.readers.frames import as_pandas
from gibbscert.readers.tensors import as_array
from gibbscert.usermodules.embeddings import embeds

BATCH = 500


class Outputs(NamedTuple):
    values: np.ndarray  # one class for each row, or one score for each row and class
    classes: list[str] | None  # as the model names them


def _numbers(x: Any) -> np.ndarray:
    rows = as_array(x, "The rows")
    if rows.dtype == object:  # as from a frame with columns of several types
        rows = np.array(rows.tolist())
    if rows.dtype.kind not in "biuf" or not rows.ndim or not rows.size:
        raise GibbscertError(
            "A torch module takes one or more rows of numbers. For other rows, pass a function "
            "that prepares them and calls it."
        )
    return rows


def _batches(module: nn.Module, x: Any) -> Iterator[Tensor]:
    """Copies, on the module's device and in its precision. An embedding keeps whole numbers."""
    if isinstance(module, CertifiedNetwork):
        yield from module.encode(x).split(BATCH)
        return
    rows = _numbers(x)
    like = next((p for p in module.parameters() if p.is_floating_point()), torch.zeros(0))
    dtype = torch.long if embeds(module) and rows.dtype.kind in "iu" else like.dtype
    for start in range(0, len(rows), BATCH):
        yield torch.tensor(rows[start : start + BATCH].copy()).to(like.device, dtype)


@contextmanager
def _evaluating(module: nn.Module) -> Iterator[None]:
    """The module's own modes return afterwards."""
    with ExitStack() as stack, torch.no_grad():
        for layer in module.modules():
            stack.callback(setattr, layer, "training", layer.training)
        with suppress(NotImplementedError):  # an exported program has one mode
            module.eval()
        yield


def _scores(module: nn.Module, batch: Tensor) -> Tensor:
    return scores_in(module(batch.clone())).reshape(len(batch), -1).cpu()


def _require_rows_apart(module: nn.Module, batch: Tensor) -> None:
    half = (len(batch) + 1) // 2
    other = torch.cat([batch[:half], batch[:1].expand_as(batch[half:])])
    if not agree(_scores(module, batch)[:half], _scores(module, other)[:half]):
        raise GibbscertError(
            "The model's output for a row is random, or depends on the other rows of its batch. "
            "Put dropout and batch norm in evaluation mode, with running statistics."
        )


def _logits(module: nn.Module, x: Any, numeric: bool) -> np.ndarray:
    batches = _batches(module, x)
    first = next(batches)
    _require_rows_apart(module, first)
    scores = torch.cat([_scores(module, batch) for batch in chain([first], batches)])
    if numeric:
        return as_array(scores, "The predictions")
    if scores.shape[1] == 1 and not ((scores < 0) | (scores > 1)).any():
        raise GibbscertError(
            "The model's one output lies between 0 and 1, so it may be a probability or a logit. "
            "Pass a function that applies your threshold."
        )
    return as_array(logits_of(scores, scores), "The logits")


def _call(model: Any, x: Any, numeric: bool) -> Any:
    """A module that has `predict` is taken to predict by it."""
    predict = getattr(model, "predict", model)
    if not callable(predict):
        raise GibbscertError(
            "model must be a torch module, a function, or something with `predict`, and not a "
            f"{type(model).__name__}."
        )
    if not isinstance(model, nn.Module):
        return predict(x)
    with _evaluating(model):
        if predict is model:
            return _logits(model, x, numeric)
        return np.concatenate([as_array(predict(b), "The predictions") for b in _batches(model, x)])


def outputs_on(model: Any, x: Any, *, numeric: bool = False) -> Outputs:
    returned = _call(model, x, numeric)
    values = as_array(returned, "The predictions")
    if values.ndim not in (1, 2):
        raise GibbscertError(
            f"The model returns the shape {list(values.shape)}. It must take all the rows, and "
            "return a class for each, or a score for each class."
        )
    names = (
        model.classes if isinstance(model, CertifiedNetwork) else getattr(model, "classes_", None)
    )
    if values.shape[1:] == (1,):
        values = values[:, 0]
    elif (columns := named_columns(returned)) is not None:
        names = columns
    return Outputs(values, None if names is None else list(map(str, names)))


def named_columns(table: Any) -> list[Any] | None:
    """Those of a data frame, unless pandas only numbered them."""
    table = as_pandas(table)
    if isinstance(table, pd.DataFrame) and not table.columns.equals(pd.RangeIndex(table.shape[1])):
        return list(table.columns)
    return None


def predictions_in(outputs: np.ndarray, classes: Sequence[str] | None) -> list[str]:
    """Empty where there is none: the best scores tie within rounding, or one is not a number."""
    if outputs.ndim == 1:
        return texts_of(outputs, "The predictions")
    if outputs.dtype.kind not in "biuf" or classes is None or len(classes) != outputs.shape[1]:
        raise GibbscertError(
            f"The model returns {outputs.shape[1]} values for each row. They must be scores, and "
            "`classes` must name as many classes, in their order."
        )
    return list(np.array([*classes, ""], object)[sure_predictions([outputs])].tolist())


def scores_on(model: Any, x: Any) -> Outputs | None:
    """Of a model whose `predict` gives classes, by scikit-learn's names for its scores."""
    for name in ("predict_proba", "decision_function"):
        if hasattr(model, name):
            classes = getattr(model, "classes_", None)
            scores = as_array(getattr(model, name)(x), "The scores")
            return Outputs(scores, None if classes is None else list(map(str, classes)))
    return None
