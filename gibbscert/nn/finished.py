"""Run a user's trained torch module on rows, in batches and in evaluation mode."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from inspect import signature
from itertools import chain
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gibbscert.base.errors import GibbscertError
from gibbscert.data.readers.tensors import LABEL_KEYS, as_array
from gibbscert.nn.delivery.network import CertifiedNetwork
from gibbscert.nn.loaders import read_once
from gibbscert.nn.scores import agree, scores_in
from gibbscert.nn.usermodules.copies import embeds

BATCH = 500


Batch = Tensor | dict[str, Tensor]  # rows, or a tokenizer's outputs by their names


def _numbers(x: Any) -> np.ndarray:
    """Return the rows as a numeric array, or raise an error if they are empty or not numbers."""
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
    """Raise an error if a Hugging Face model would get padding without an attention mask.

    It would attend to the padding, which it does not do in real use.
    """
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
    """Yield the rows in batches that the module takes: tensors, or dicts of them by name."""
    if isinstance(module, CertifiedNetwork):
        yield from module.encode(x).split(BATCH)
    elif isinstance(x, Mapping):
        inputs = {name: _numbers(rows) for name, rows in x.items() if name not in LABEL_KEYS}
        if len({len(rows) for rows in inputs.values()}) != 1:
            raise GibbscertError(
                "Each of the model's inputs in x must have one element for each row."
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
    """Evaluate the module without autograd within this context. Its modes return afterwards."""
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
    """Raise an error if the first rows' outputs change when the rest of the batch is replaced."""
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


def returned_by(module: nn.Module, predict: Callable[..., Any], x: Any) -> Tensor | np.ndarray:
    """Return what `predict` makes of the rows. It is the module itself, or a method of it."""
    with _evaluating(module):
        if predict is module:
            return _forward(module, x)
        parts = (_applied(predict, batch) for batch in _batches(module, x))
        return np.concatenate([as_array(part, "The predictions") for part in parts])


def rows_and_labels(source: Any, y: Any) -> tuple[Tensor | np.ndarray, Any]:
    """Return the rows of a data set or a loader, as a tensor if they are numbers, and `y` or else
    their own labels."""
    x, y = read_once(source, y, "The data")
    return torch.from_numpy(x) if x.dtype.kind in "biuf" else x, y
