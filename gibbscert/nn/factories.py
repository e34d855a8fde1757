"""Finding the user's module that `model.factory` names."""

import hashlib
import os
import sys
from importlib.machinery import PathFinder
from pathlib import Path


def factory_digest(factory: str) -> str | None:
    """Of the file of a user's `module:function`, found without importing it."""
    folders, origin = [os.getcwd(), *sys.path], None
    for part in factory.partition(":")[0].split("."):
        if (spec := PathFinder.find_spec(part, folders)) is None:
            return None
        folders, origin = list(spec.submodule_search_locations or []), spec.origin
    return hashlib.sha256(Path(origin).read_bytes()).hexdigest() if origin else None
