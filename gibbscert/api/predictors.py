"""What a user's finished model predicts: a torch module, anything with `predict`, or a function."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from inspect import signature
from itertools import chain
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn

from gibbscert.auditing.scores import are_probabilities
from gibbscert.base.errors import GibbscertError
from gibbscert.data.arrays import texts_of
from gibbscert.data.readers.frames import as_pandas
from gibbscert.data.readers.tensors import LABEL_KEYS, as_array
from gibbscert.measures.outputs import sure_predictions
from gibbscert.nn.delivery.network import CertifiedNetwork
from gibbscert.nn.scores import agree, scores_in
from gibbscert.nn.usermodules.copies import embeds

BATCH = 500


class Outputs(NamedTuple):
    values: np.ndarray  # one class or score for each row, or one score for each row and class
    classes: list[str] | None = None  # as the model names them
    columns: list[str] | None = None  # the names of the scores, which should end in their classes
    log_odds: bool = False  # the scores are (-z, z), and z is the model's only output


Batch = Tensor | dict[str, Tensor]  # rows, or a tokenizer's outputs by their names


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


def _require_no_padding(module: nn.Module, ids: np.ndarray) -> None:
    """A Hugging Face model would attend to it, which it does not where it is used."""
    config: Any = getattr(module, "config", None)
    if not (
        hasattr(config, "pad_token_id") and "attention_mask" in signature(module.forward).parameters
    ):
        return
    if config.pad_token_id is None or (ids == config.pad_token_id).any():
        raise GibbscertError(
            "The model takes an attention mask, and token ids alone do not say what is padding. "
            "Pass all that its tokenizer returns as x: input_ids with attention_mask."
        )


def _tensors(module: nn.Module, x: Any) -> Iterator[Tensor]:
    """Yield copies, on the module's device and in its precision. An embedding keeps whole
    numbers."""
    rows = _numbers(x)
    like = next((p for p in module.parameters() if p.is_floating_point()), torch.zeros(0))
    dtype = torch.long if embeds(module) and rows.dtype.kind in "iu" else like.dtype
    for start in range(0, len(rows), BATCH):
        yield torch.tensor(rows[start : start + BATCH].copy()).to(like.device, dtype)


def _batches(module: nn.Module, x: Any) -> Iterator[Batch]:
    if isinstance(module, CertifiedNetwork):
        yield from module.encode(x).split(BATCH)
    elif isinstance(x, Mapping):
        inputs = {name: _numbers(rows) for name, rows in x.items() if name not in LABEL_KEYS}
        if len({len(rows) for rows in inputs.values()}) != 1:
            raise GibbscertError(
                "Each of the model's inputs in x must have one entry for each row."
            )
        if "attention_mask" not in inputs and "input_ids" in inputs:
            _require_no_padding(module, inputs["input_ids"])
        for parts in zip(*(_tensors(module, rows) for rows in inputs.values()), strict=True):
            yield dict(zip(inputs, parts, strict=True))
    else:
        _require_no_padding(module, rows := _numbers(x))
        yield from _tensors(module, rows)


def _changed(batch: Batch, change: Callable[[Tensor], Tensor]) -> Batch:
    return change(batch) if isinstance(batch, Tensor) else {k: change(v) for k, v in batch.items()}


def _applied(function: Callable[..., Any], batch: Batch) -> Any:
    copy = _changed(batch, torch.clone)
    return function(copy) if isinstance(copy, Tensor) else function(**copy)


@contextmanager
def _evaluating(module: nn.Module) -> Iterator[None]:
    """The module's own modes return afterwards."""
    with ExitStack() as stack, torch.no_grad():
        for layer in module.modules():
            stack.callback(setattr, layer, "training", layer.training)
        with suppress(NotImplementedError):  # an exported program has one mode
            module.eval()
        yield


def _scores(module: nn.Module, batch: Batch) -> Tensor:
    rows = len(batch if isinstance(batch, Tensor) else next(iter(batch.values())))
    return scores_in(_applied(module, batch)).reshape(rows, -1).cpu()


def _require_rows_apart(module: nn.Module, batch: Batch) -> None:
    scores = _scores(module, batch)
    half = (len(scores) + 1) // 2
    other = _changed(batch, lambda rows: torch.cat([rows[:half], rows[:1].expand_as(rows[half:])]))
    if not agree(scores[:half], _scores(module, other)[:half]):
        raise GibbscertError(
            "The model's output for a row is random, or depends on the other rows of its batch. "
            "Put dropout and batch norm in evaluation mode, with running statistics."
        )


def _forward(module: nn.Module, x: Any) -> Tensor:
    batches = _batches(module, x)
    first = next(batches)
    _require_rows_apart(module, first)
    return torch.cat([_scores(module, batch) for batch in chain([first], batches)])


def _call(model: Any, x: Any) -> Any:
    """A module that has `predict` is taken to predict by it."""
    predict = getattr(model, "predict", model)
    if not callable(predict):
        raise GibbscertError(
            "model must be a torch module, a function, or something with `predict`, and not a "
            f"{type(model).__name__}."
        )
    if hasattr(model, "tokenizer") and getattr(x, "ndim", None) == 1:  # a pipeline takes a list
        x = x.tolist()
    if not isinstance(model, nn.Module):
        return predict(x)
    with _evaluating(model):
        if predict is model:
            return _forward(model, x)
        parts = (_applied(predict, batch) for batch in _batches(model, x))
        return np.concatenate([as_array(part, "The predictions") for part in parts])


def _of_pipeline(returned: Any) -> Outputs | None:
    """Return what a Hugging Face pipeline answered: {"label", "score"} for each row, or a list of
    those. The scores are kept if each row has every class's."""
    if not (isinstance(returned, list) and returned and isinstance(returned[0], list | Mapping)):
        return None
    rows = [row if isinstance(row, list) else [row] for row in returned]
    if not all(row and all(isinstance(e, Mapping) and "label" in e for e in row) for row in rows):
        return None
    scores = [{str(each["label"]): each.get("score", np.nan) for each in row} for row in rows]
    classes = sorted(set().union(*scores))
    if len(classes) > 1 and all(len(row) == len(classes) for row in scores):
        return Outputs(np.array([[row[name] for name in classes] for row in scores]), classes)
    return Outputs(np.array([max(row, key=row.__getitem__) for row in scores], object))


def _classes_of(model: Any) -> list[str] | None:
    own = model.classes if isinstance(model, CertifiedNetwork) else getattr(model, "classes_", None)
    return None if own is None else list(map(str, own))


def _as_outputs(returned: Any, classes: list[str] | None) -> Outputs:
    if answered := _of_pipeline(returned):
        return answered
    values = as_array(returned, "The predictions")
    if values.ndim not in (1, 2):
        raise GibbscertError(
            f"The model returns the shape {list(values.shape)}. It must take all the rows, and "
            "return a class for each, or a score for each class."
        )
    if values.shape[1:] == (1,):
        return Outputs(values[:, 0], classes)
    columns = named_columns(returned)
    return (
        Outputs(values, classes)
        if columns is None
        else Outputs(values, None, list(map(str, columns)))
    )


def _of_log_odds(z: np.ndarray, classes: list[str] | None) -> Outputs:
    return Outputs(np.stack([-z, z], 1), classes, log_odds=True)


def numbers_on(model: Any, x: Any) -> np.ndarray:
    """Return what a regression's model predicts."""
    return _as_outputs(_call(model, x), None).values


def outputs_on(model: Any, x: Any, *, thresholded: bool = False) -> Outputs:
    """Return a classifier's predictions or scores. A module's single output is a logit, unless it
    may be a probability: that will do only if it is to be `thresholded`."""
    outputs = _as_outputs(_call(model, x), _classes_of(model))
    if outputs.values.ndim == 2 or hasattr(model, "predict") or not isinstance(model, nn.Module):
        return outputs
    if not are_probabilities(outputs.values):
        return _of_log_odds(outputs.values, outputs.classes)
    if not thresholded:
        raise GibbscertError(
            "The model's one output lies between 0 and 1, so it may be a probability or a logit. "
            "Pass a function that applies your threshold."
        )
    return outputs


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


def _scores_pairs(model: Any) -> bool:
    """Return whether a model, or one inside it, has a score for each pair of classes."""
    model = getattr(model, "best_estimator_", model)
    settings = model.get_params() if hasattr(model, "get_params") else {}
    shapes = (value for key, value in settings.items() if key.endswith("decision_function_shape"))
    return "ovo" in shapes


def scores_by(function: Callable[[Any], Any], x: Any) -> Outputs:
    """Return the scores that a function gives. If it is a model's method, that names their
    classes."""
    model, decides = (
        getattr(function, "__self__", None),
        getattr(function, "__name__", "") == "decision_function",
    )
    outputs = _as_outputs(_call(function, x), _classes_of(model))
    if decides and outputs.values.ndim == 1:
        return _of_log_odds(outputs.values, outputs.classes)
    if decides and _scores_pairs(model):
        raise GibbscertError(
            "The model's decision_function has a score for each pair of classes, and this needs "
            "one for each class. Set decision_function_shape='ovr'."
        )
    return outputs


def scores_on(model: Any, x: Any) -> Outputs | None:
    """Return those of a model whose `predict` gives classes, by scikit-learn's names for them."""
    names = (name for name in ("predict_proba", "decision_function") if hasattr(model, name))
    if (name := next(names, None)) is None:
        return None
    scores = scores_by(getattr(model, name), x)
    return scores if scores.columns else scores._replace(classes=_classes_of(model))
