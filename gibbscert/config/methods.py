"""The register of methods. Each is a plug-in, found by name: lower layers import none of them."""

from importlib import import_module
from types import ModuleType
from typing import Literal, get_args

from gibbscert.config.values import Section

Method = Literal[
    "gibbs",
    "mfvi",
    "annealed",
    "holdout",
]
METHODS: tuple[str, ...] = get_args(Method)


def part_of(method: str, part: Literal["keys", "spec", "recheck"]) -> ModuleType:
    return import_module(f"gibbscert.methods.{method}.{part}")


def keys_of(method: str) -> type[Section]:
    keys: type[Section] = part_of(method, "keys").Keys
    return keys
