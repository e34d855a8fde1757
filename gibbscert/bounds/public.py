"""The bounds as users call them, on plain numbers. Each refuses what its theorem does not cover."""

import math

import numpy as np
from numpy.typing import ArrayLike

from gibbscert.base.errors import GibbscertError
from gibbscert.bounds import betting, binomial, kl, one_sided


class ArgumentError(GibbscertError, ValueError):
    pass


def _number(name: str, value: float, low: float, high: float, *, ends: bool = True) -> float:
    try:
        number = float(value)
    except (TypeError, ValueError):
        number = math.nan
    if not (low <= number <= high if ends else low < number < high):
        how = "between" if ends else "strictly between"
        raise ArgumentError(f"{name} must be a number {how} {low:g} and {high:g}, not {value!r}.")
    return number


def _count(name: str, value: int, low: int, high: float = 1e15) -> int:
    if not (number := _number(name, value, low, high)).is_integer():
        raise ArgumentError(f"{name} must be a whole number, not {value!r}.")
    return int(number)


def kl_upper(risk: float, budget: float) -> float:
    """The largest p with kl(risk‖p) ≤ budget, rounded up."""
    return kl.kl_upper(_number("risk", risk, 0, 1), _number("budget", budget, 0, math.inf))


def kl_lower(risk: float, budget: float) -> float:
    """The smallest p with kl(risk‖p) ≤ budget, rounded down."""
    return kl.kl_lower(_number("risk", risk, 0, 1), _number("budget", budget, 0, math.inf))


def lambda_upper(risk: float, budget: float, lam: float | None = None) -> float:
    """(risk + budget/λ)/(1 - λ/2), and at most 1. It holds for all λ; None takes the best."""
    risk, budget = _number("risk", risk, 0, 1), _number("budget", budget, 0, math.inf)
    if lam is not None:
        return kl.lambda_bound(risk, budget, _number("lam", lam, 0, 2, ends=False))
    return min(1.0, risk + budget + math.sqrt(budget * (2 * risk + budget)))


def one_sided_upper(error: float, n: int, nats: float, delta: float) -> float:
    """The kl bound for the 0-1 error of one network on n rows, with log ξ(n, p) in place of
    log(2√n). `nats` is its complexity and the cost of choosing it."""
    n, error = _count("n", n, kl.FEWEST_ROWS, 1e8), _number("error", error, 0, 1)
    if abs(error * n - round(error * n)) > 1e-6 * max(1.0, error * n):
        raise ArgumentError(f"error must be a share of the {n} rows, not {error!r}. Use kl_upper.")
    nats, delta = _number("nats", nats, -1e300, math.inf), _number("delta", delta, 0, 1, ends=False)
    return one_sided.one_sided(error, n, nats, delta).value


def binomial_upper(errors: int, n: int, delta: float) -> float:
    """Clopper and Pearson's bound, for a predictor that was fixed before it met the n rows."""
    n, delta = _count("n", n, 1), _number("delta", delta, 0, 1, ends=False)
    return binomial.binomial_upper(_count("errors", errors, 0, n), n, delta)


def betting_upper(losses: ArrayLike, nats: float, delta: float) -> float:
    """A bound on the mean of a loss in [0, 1], from one network's own loss on each row. `nats` is
    its C and the cost of choosing it, or 0 on held-out rows. It is no bound for means over a
    posterior's draws with a KL."""
    try:
        values = np.asarray(losses, float)
    except (TypeError, ValueError):
        values = np.zeros(0)
    if values.ndim != 1 or not (len(values) and ((values >= 0) & (values <= 1)).all()):
        raise ArgumentError("losses must be one number between 0 and 1 for each row.")
    nats, delta = _number("nats", nats, -1e300, math.inf), _number("delta", delta, 0, 1, ends=False)
    return betting.betting_upper(values, nats - math.log(delta))
