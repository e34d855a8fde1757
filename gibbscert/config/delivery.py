"""Which methods run, and whose network `predict` uses, where the user has not said."""

from collections.abc import Sequence
from typing import NamedTuple

from gibbscert.config.guarantees import Asked
from gibbscert.config.methods import WITH_NETWORK, needed_for


class Caller(NamedTuple):
    """The defaults of one way of asking for a certificate."""

    usual: Sequence[str] = ()  # the methods that run if none is named
    adds_annealed: bool = False  # the annealed method runs beside those that are named
    compares: bool = False  # the network with the smaller bound is used


WORKFLOW = Caller(usual=["annealed"])
COMMAND = Caller(usual=WITH_NETWORK, adds_annealed=True, compares=True)
FUNCTION = Caller(adds_annealed=True)
ESTIMATOR = Caller(compares=True)


def _default_delivery(caller: Caller, asked: Asked, methods: Sequence[str], grouped: bool) -> str:
    if asked.anything:
        # Of the further guarantees, a tolerance alone can do without held-out rows.
        left_out = caller == WORKFLOW and methods and "holdout" not in methods
        return "annealed" if left_out and not asked.needs_held_out_rows else "holdout"
    if not caller.compares:
        return "annealed"
    if grouped:
        return "holdout"  # which bounds the mean error per group
    networks = [name for name in WITH_NETWORK if name in methods or not methods]
    return "best" if len(networks) > 1 else next(iter(networks), "annealed")


def delivery(
    caller: Caller, asked: Asked, named: Sequence[str], deliver: str | None, grouped: bool = False
) -> tuple[list[str], str]:
    """Return an experiment's `methods` and `deliver`, given those that the user named, if any.

    A further guarantee runs the hold-out and no method that was not named. The methods that
    `deliver` needs are added, except that a workflow's config must name them if it names `deliver`.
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
