"""Run a user's finished model, which is a torch module, a function or anything with `predict`."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gibbscert.auditing.scores import are_probabilities
from gibbscert.base.errors import GibbscertError
from gibbscert.data.arrays import texts_of
from gibbscert.data.readers.frames import as_pandas
from gibbscert.data.readers.tensors import as_array, is_of_torch
from gibbscert.measures.outputs import sure_predictions


class Returned(NamedTuple):
    """This holds what a model or a function returned for the rows."""

    values: np.ndarray  # one class or score for each row, or one score for each row and class
    classes: list[str] | None = None  # as the model names them
    columns: list[str] | None = None  # the names of the scores, which should end in their classes
    log_odds: bool = False  # the scores are (-z, z), and z is the model's only output


def is_module(model: Any) -> bool:
    return is_of_torch(model, "nn.Module")


def _is_certified(model: Any) -> bool:
    """Return whether the model is a `CertifiedNetwork`, without importing torch for other
    models."""
    if not is_module(model):
        return False
    from gibbscert.nn.delivery.network import CertifiedNetwork  # it imports torch

    return isinstance(model, CertifiedNetwork)


def referral_of(model: Any) -> str | None:
    """Return the prediction by which a certified network or estimator abstains, if it does."""
    own = getattr(model, "network_", model)
    return own.classes[-1] if _is_certified(own) and "abstain_below" in own.rule else None


def _call(model: Any, x: Any) -> Any:
    """Return what the model makes of the rows. A module that has `predict` predicts by it."""
    predict = getattr(model, "predict", model)
    if not callable(predict):
        raise GibbscertError(
            "model must be a torch module, a function, or something with `predict`, and not a "
            f"{type(model).__name__}. For predictions that you have, pass `lambda x: predictions`."
        )
    if hasattr(model, "tokenizer") and getattr(x, "ndim", None) == 1:  # a pipeline takes a list
        x = x.tolist()
    if not is_module(model):
        return predict(x)
    from gibbscert.nn.finished import returned_by  # it imports torch

    return returned_by(model, predict, x)


def _of_pipeline(returned: Any) -> Returned | None:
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
        return Returned(np.array([[row[name] for name in classes] for row in scores]), classes)
    return Returned(np.array([max(row, key=row.__getitem__) for row in scores], object))


def _classes_of(model: Any) -> list[str] | None:
    own = model.classes if _is_certified(model) else getattr(model, "classes_", None)
    return None if own is None else list(map(str, own))


def _as_outputs(returned: Any, classes: list[str] | None) -> Returned:
    """Return what a model gave as one array, with a prediction or a row of scores for each row, and
    with the names of the scores' classes or columns if those are known."""
    if answered := _of_pipeline(returned):
        return answered
    values = as_array(returned, "The predictions")
    if values.ndim not in (1, 2):
        raise GibbscertError(
            f"The model returns the shape {list(values.shape)}. It must take all the rows, and "
            "return a class for each, or a score for each class."
        )
    if values.shape[1:] == (1,):
        return Returned(values[:, 0], classes)
    columns = named_columns(returned)
    return (
        Returned(values, classes)
        if columns is None
        else Returned(values, None, list(map(str, columns)))
    )


def _of_log_odds(z: np.ndarray, classes: list[str] | None) -> Returned:
    return Returned(np.stack([-z, z], 1), classes, log_odds=True)


def numbers_on(model: Any, x: Any) -> np.ndarray:
    """Return what a regression's model predicts."""
    return _as_outputs(_call(model, x), None).values


def outputs_on(model: Any, x: Any, *, thresholded: bool = False) -> Returned:
    """Return a classifier's predictions or scores. A module's single output is a logit, unless it
    may be a probability: that will do only if it is to be `thresholded`."""
    outputs = _as_outputs(_call(model, x), _classes_of(model))
    if outputs.values.ndim == 2 or hasattr(model, "predict") or not is_module(model):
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
    """Return the names of a data frame's columns, or None if pandas only numbered them."""
    table = as_pandas(table)
    if isinstance(table, pd.DataFrame) and not table.columns.equals(pd.RangeIndex(table.shape[1])):
        return list(table.columns)
    return None


def predictions_in(outputs: np.ndarray, classes: Sequence[str] | None) -> list[str]:
    """Return each row's predicted class as text. It is empty if the best scores tie within
    rounding, or if one is not a number.
    """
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


def scores_by(function: Callable[[Any], Any], x: Any) -> Returned:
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


def scores_on(model: Any, x: Any) -> Returned | None:
    """Return a classifier's scores from `predict_proba` or `decision_function`, if it has
    either.
    """
    names = (name for name in ("predict_proba", "decision_function") if hasattr(model, name))
    if (name := next(names, None)) is None:
        return None
    scores = scores_by(getattr(model, name), x)
    return scores if scores.columns else scores._replace(classes=_classes_of(model))
