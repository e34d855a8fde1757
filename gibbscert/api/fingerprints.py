"""Tell one function of the user's from another, so that a run with each counts separately."""

import hashlib
import inspect
from collections.abc import Mapping
from functools import partial
from types import CodeType
from typing import Any

import numpy as np
from torch import Tensor

DEEPEST = 5


def _parts(value: Any) -> list[Any]:
    """Return the objects that decide what `value` does, such as a function's code, defaults and
    closure, so that each can be fingerprinted in turn."""
    if isinstance(value, partial):
        return [value.func, value.args, value.keywords]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if inspect.isfunction(value):
        seen = inspect.getclosurevars(value)
        defaults = value.__defaults__, value.__kwdefaults__
        return [value.__code__, *defaults, seen.nonlocals, seen.globals]
    if isinstance(value, CodeType):
        return [value.co_code.hex(), value.co_names, value.co_consts]
    if isinstance(value, Mapping):
        return [each for pair in value.items() for each in pair]
    if isinstance(value, list | tuple):
        return list(value)
    if inspect.ismodule(value) or inspect.isclass(value) or inspect.isbuiltin(value):
        return [value.__name__]
    methods = (getattr(type(value), name, None) for name in ("__call__", "forward"))
    return [*filter(inspect.isfunction, methods), getattr(value, "__dict__", None)]


def fingerprint(value: Any, depth: int = 0) -> Any:
    """Return a function's code, and the values that it holds or names, as JSON."""
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, Tensor):
        value = value.detach().cpu().double().numpy()
    if isinstance(value, np.ndarray | np.generic):
        return hashlib.sha256(value.tobytes()).hexdigest()
    return [fingerprint(part, depth + 1) for part in _parts(value)] if depth < DEEPEST else None
