"""Decide which methods run, and which model `predict` uses, where the user has not said."""

from collections.abc import Sequence
from typing import NamedTuple

from gibbscert.config.guarantees import Asked
from gibbscert.config.methods import WITH_NETWORK, needed_for


class Caller(NamedTuple):
    """Holds the defaults of one way to ask for a certificate, such as the command."""

    usual: Sequence[str] = ()  # the methods that run if none is named
    adds_annealed: bool = False  # the annealed method runs beside those that are named
    compares: bool = False  # the network with the smaller bound is used


WORKFLOW = Caller(usual=["annealed"])
COMMAND = Caller(usual=WITH_NETWORK, adds_annealed=True, compares=True)
FUNCTION = Caller(adds_annealed=True)
ESTIMATOR = Caller(compares=True)


def _default_delivery(caller: Caller, asked: Asked, methods: Sequence[str], grouped: bool) -> str:
    """Return the value of `deliver` for a user who did not set it."""
    if asked.anything:
        # A tolerance is the only guarantee beyond the error that needs no held-out rows.
        left_out = caller == WORKFLOW and methods and "holdout" not in methods
        return "annealed" if left_out and not asked.needs_held_out_rows else "holdout"
    if not caller.compares:
        return "annealed"
    if grouped:
        return "holdout"  # only this method bounds the mean error per group
    networks = [name for name in WITH_NETWORK if name in methods or not methods]
    return "best" if len(networks) > 1 else next(iter(networks), "annealed")


def delivery(
    caller: Caller, asked: Asked, named: Sequence[str], deliver: str | None, grouped: bool = False
) -> tuple[list[str], str]:
    """Return an experiment's `methods` and `deliver`, given those that the user named, if any.

    Asking for more than the error runs the hold-out method, and no other unless it was named. The
    methods that `deliver` needs are added. A workflow's config is the exception: if it sets
    `deliver`, it must list them itself.
    """
    methods = list(named)
    holdout_alone = caller.compares and methods == ["holdout"] and deliver in (None, "holdout")
    if not (asked.anything or holdout_alone):
        methods = methods or list(caller.usual)
        methods = ["annealed", *methods] if caller.adds_annealed else methods
    chosen = deliver or _default_delivery(caller, asked, methods, grouped)
    if caller == WORKFLOW and (deliver or chosen == "annealed"):
        return methods or list(caller.usual), chosen
    return list(dict.fromkeys([*methods, *needed_for(chosen)])), chosen
