"""When a run of chains has the right mean of U, whichever sampler made it."""

import math
import time
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gibbscert.diagnostics import convergence

TOLERANCE = 0.01  # of the reference's mean
MOST_RHAT = 1.1
FEWEST_DRAWS = 10  # of a chain, below which R̂ says nothing
STAY = 2  # an answer stands once it has stayed right up to this multiple of its time


class Transition(NamedTuple):
    values: np.ndarray  # U of each chain
    gradients: int  # of all chains, since the start
    warming: bool


class Moment(NamedTuple):
    seconds: float
    transition: Transition


class Wait(NamedTuple):
    seconds: float
    gradients: int
    capped: bool  # then the wait is at least this long
    mean: (
        float | None
    )  # the answer when the run ended, which shows a sampler that settles elsewhere


def timed(transitions: Iterator[Transition]) -> Iterator[Moment]:
    """The clock runs only while the sampler does."""
    seconds, started = 0.0, time.perf_counter()
    for transition in transitions:
        seconds += time.perf_counter() - started
        yield Moment(seconds, transition)
        started = time.perf_counter()


def distance(values: list[np.ndarray], reference: float) -> float:
    """From a right answer: the error or the excess of R̂, over what is allowed. Up to 1 is right."""
    if len(values) < FEWEST_DRAWS or not np.isfinite(values).all():
        return math.inf
    draws = np.array(values, float).T
    error = abs(draws.mean() / reference - 1) / TOLERANCE
    return max(error, (convergence.rhat(draws) - 1) / (MOST_RHAT - 1))


def wait_for(moments: Iterator[Moment], reference: float, cap: float) -> Wait:
    """The answer at each moment is from the later half of the run, less any warm-up."""
    run: list[Transition] = []
    right_since: Moment | None = None
    for now in moments:
        run.append(now.transition)
        kept = [each.values for each in run[len(run) // 2 :] if not each.warming]
        right_since = (right_since or now) if distance(kept, reference) <= 1 else None
        stands = right_since is not None and now.seconds >= STAY * right_since.seconds
        if stands or now.seconds >= cap:
            seconds, transition = right_since or now
            mean = float(np.mean(kept)) if kept and np.isfinite(kept).all() else None
            return Wait(seconds, transition.gradients, capped=not stands, mean=mean)
    raise ValueError("the sampler ended before the cap")


def values_within(run: Iterator[Transition], gradients: int) -> list[np.ndarray]:
    """U over the later half of a run that ends once it has taken `gradients`."""
    values = []
    for transition in run:
        values.append(transition.values)
        if transition.gradients >= gradients:
            break
    return values[len(values) // 2 :]
