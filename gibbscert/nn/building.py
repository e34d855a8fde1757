"""Import and call a user's function that the config names as `module:function`."""

import importlib
import inspect
import os
import sys
from collections.abc import Mapping
from typing import Any

import torch
from torch import nn

from gibbscert.base.errors import GibbscertError


def function_named(key: str, name: str) -> Any:
    """Return the function `name`, searching the working folder first. Errors cite `key`."""
    module, _, function = name.partition(":")
    sys.path.insert(0, folder := os.getcwd())
    try:
        return getattr(importlib.import_module(module), function)
    except Exception as error:
        raise GibbscertError(
            f"{key}: cannot import {name!r} ({type(error).__name__}: {error}). "
            "Put the module in the current folder, or install it."
        ) from None
    finally:
        sys.path.remove(folder)


def built_by(key: str, name: str, offered: Mapping[str, Any]) -> nn.Module:
    """Return the module that the factory `name` builds.

    The factory is passed those of the `offered` arguments that it takes. Errors cite the config
    `key`.
    """
    factory = function_named(key, name)
    try:
        wanted = inspect.signature(factory).parameters
        with torch.random.fork_rng(devices=[]):  # random constants must be the same in every job
            torch.default_generator.manual_seed(0)
            module = factory(**{k: value for k, value in offered.items() if k in wanted})
    except Exception as error:
        raise GibbscertError(
            f"{key}: {name} failed ({type(error).__name__}: {error}). "
            f"It may take the arguments {' and '.join(offered)}, and no others."
        ) from error
    if not isinstance(module, nn.Module):
        raise GibbscertError(
            f"{key}: {name} returned a {type(module).__name__}, not a torch.nn.Module."
        )
    return module
