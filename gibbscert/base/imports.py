"""Importing a large library quickly."""

import gc
from importlib import import_module
from types import ModuleType


def imported(name: str) -> ModuleType:
    """Imports make objects that last. Searching them for garbage, then and at exit, would take a
    third of a short job's time. It is for gibbscert's own processes, and not for a user's."""
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()
