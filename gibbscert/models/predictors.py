"""What a user's finished model predicts: a torch module, anything with `predict`, or a function."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gibbscert.data.arrays import label_text
from gibbscert.data.tensors import as_array
from gibbscert.errors import GibbscertError
from gibbscert.models.certified import CertifiedNetwork
from gibbscert.models.outputs import logits_of, scores_in
from gibbscert.models.scores import unsure_or_wrong

BATCH = 500


def own_classes(model: Any) -> list[str] | None:
    """As `gibbscert.load` and scikit-learn name them."""
    if isinstance(model, CertifiedNetwork):
        return model.classes
    return list(map(str, model.classes_)) if hasattr(model, "classes_") else None


def _batches(module: nn.Module, x: Any) -> Iterator[Any]:
    """Copies, on the module's device and in its precision. An embedding keeps whole numbers."""
    if isinstance(module, CertifiedNetwork):
        yield from module.encode(x).split(BATCH)
        return
    rows = as_array(x, "The rows")
    if rows.dtype.kind not in "biuf":
        raise GibbscertError(
            "A torch module takes rows of numbers. For other rows, pass a function that prepares "
            "them and calls it."
        )
    like = next((p for p in module.parameters() if p.is_floating_point()), torch.zeros(0))
    embeds = any(isinstance(layer, nn.Embedding | nn.EmbeddingBag) for layer in module.modules())
    dtype = torch.long if embeds and rows.dtype.kind in "iu" else like.dtype
    for start in range(0, len(rows), BATCH):
        yield torch.tensor(rows[start : start + BATCH].copy()).to(like.device, dtype)


@torch.no_grad()
def _logits(module: nn.Module, x: Any) -> Tensor:
    """In evaluation mode; the module's own modes return afterwards."""
    with ExitStack() as stack:
        for layer in module.modules():
            stack.callback(setattr, layer, "training", layer.training)
        module.eval()
        outputs = [
            scores_in(module(batch)).reshape(len(batch), -1) for batch in _batches(module, x)
        ]
    scores = torch.cat(outputs).cpu()
    if scores.shape[1] == 1 and ((scores >= 0) & (scores <= 1)).all():
        raise GibbscertError(
            "The model's one output lies between 0 and 1, so it may be a probability or a logit. "
            "Pass a function that applies your threshold."
        )
    return logits_of(scores, scores)


def outputs_on(model: Any, x: Any) -> np.ndarray:
    """One class for each row, or one score for each row and class."""
    if isinstance(model, nn.Module):
        return as_array(_logits(model, x), "The logits")
    predict = getattr(model, "predict", model)
    if not callable(predict):
        raise GibbscertError(
            "model must be a torch module, a function, or something with `predict`, and not a "
            f"{type(model).__name__}."
        )
    outputs = as_array(predict(x), "The predictions")
    if outputs.ndim not in (1, 2):
        raise GibbscertError(
            f"The model returns the shape {list(outputs.shape)}. It must take all the rows, and "
            "return a class for each, or a score for each class."
        )
    return outputs[:, 0] if outputs.shape[1:] == (1,) else outputs


def predictions_in(outputs: np.ndarray, classes: Sequence[str] | None) -> list[str]:
    """Empty where there is none: the best scores tie within rounding, or one is not a number."""
    if outputs.ndim == 1:
        return [label_text(value, "The predictions") for value in outputs.tolist()]
    if outputs.dtype.kind not in "biuf" or classes is None or len(classes) != outputs.shape[1]:
        raise GibbscertError(
            f"The model returns {outputs.shape[1]} values for each row. They must be scores, and "
            "`classes` must name as many classes, in their order."
        )
    scores = torch.tensor(outputs.astype(float))
    best = scores.argmax(1)
    unsure = unsure_or_wrong([scores], best)
    return ["" if doubt else classes[k] for k, doubt in zip(best.tolist(), unsure, strict=True)]
