"""Register the methods. Each is imported by its name, so lower layers depend on none of them."""

from collections.abc import Mapping
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, TypeAlias

if TYPE_CHECKING:  # `gibbscert --help` reads the register, and needs no pydantic
    from gibbscert.config.values import Section


class About(NamedTuple):
    """Describes one method."""

    title: str
    delivers: bool = False  # whether it yields one ordinary network that `predict` can use
    weight: int = 1  # its relative share of δ, if the best of those networks is chosen


METHODS = {
    "gibbs": About("Gibbs"),
    "mfvi": About("Mean-field"),
    "annealed": About("Annealed", delivers=True),
    "holdout": About("Hold-out", delivers=True, weight=9),
}
WITH_NETWORK = [name for name, about in METHODS.items() if about.delivers]
DELIVERIES = (*WITH_NETWORK, "best")
SHARES = "network_shares"  # the key of the shares of δ in a certificate's config

if TYPE_CHECKING:
    Method: TypeAlias = str
    Delivery: TypeAlias = str
else:
    Method, Delivery = Literal[tuple(METHODS)], Literal[DELIVERIES]


def needed_for(deliver: object) -> list[str]:
    """Return the methods whose networks `deliver` chooses from."""
    return [name for name in WITH_NETWORK if deliver in (name, "best")]


def _compares_networks(config: Mapping[str, Any]) -> bool:
    return bool(config.get("compared") or config.get("deliver") == "best")


def with_shares(config: dict[str, Any]) -> dict[str, Any]:
    """Return a new run's config, with each model's share of δ if one is chosen among them.

    The shares are fixed here, so they depend on neither the rows nor the user.
    """
    if not _compares_networks(config):
        return config
    total = sum(METHODS[name].weight for name in WITH_NETWORK)
    return {**config, SHARES: {name: METHODS[name].weight / total for name in WITH_NETWORK}}


def shares_in(config: Mapping[str, Any]) -> dict[str, float]:
    """Return each model's share of δ from a certificate's config, or {} if none was chosen.

    If the config records no shares, each model had a half.
    """
    if not _compares_networks(config):
        return {}
    return dict(config.get(SHARES, {"annealed": 0.5, "holdout": 0.5}))


def part_of(method: str, part: Literal["keys", "spec", "recheck"]) -> ModuleType:
    return import_module(f"gibbscert.methods.{method}.{part}")


def keys_of(method: str) -> "type[Section]":
    keys: type[Section] = part_of(method, "keys").KEYS
    return keys
