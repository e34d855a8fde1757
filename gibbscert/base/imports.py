"""Import a large library quickly."""

import gc
from importlib import import_module
from types import ModuleType


def imported(name: str) -> ModuleType:
    """Import a module, and exempt all objects so far from garbage collection.

    Imports make objects that last. Searching them for garbage, then and at exit, would take a third
    of a short job's time. Use it in gibbscert's own processes, and never in a user's.
    """
    gc.disable()
    try:
        return import_module(name)
    finally:
        gc.freeze()
        gc.enable()
