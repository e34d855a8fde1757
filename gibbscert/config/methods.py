"""Register the methods. Each is a plug-in, found by name: lower layers import none of them."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Literal, NamedTuple, TypeAlias

if TYPE_CHECKING:  # `gibbscert --help` reads the register, and needs no pydantic
    from gibbscert.config.values import Section


class About(NamedTuple):
    title: str
    delivers: bool = False  # one ordinary network, which `deliver` may name


METHODS = {
    "gibbs": About("Gibbs"),
    "mfvi": About("Mean-field"),
    "annealed": About("Annealed", delivers=True),
    "holdout": About("Hold-out", delivers=True),
}
WITH_NETWORK = [name for name, about in METHODS.items() if about.delivers]
DELIVERIES = (*WITH_NETWORK, "best")

if TYPE_CHECKING:
    Method: TypeAlias = str
    Delivery: TypeAlias = str
else:
    Method, Delivery = Literal[tuple(METHODS)], Literal[DELIVERIES]


def needed_for(deliver: object) -> list[str]:
    """Return the methods whose networks `deliver` chooses from."""
    return [name for name in WITH_NETWORK if deliver in (name, "best")]


def part_of(method: str, part: Literal["keys", "spec", "recheck"]) -> ModuleType:
    return import_module(f"gibbscert.methods.{method}.{part}")


def keys_of(method: str) -> "type[Section]":
    keys: type[Section] = part_of(method, "keys").KEYS
    return keys
