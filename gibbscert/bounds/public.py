"""The bounds as users call them, on numbers or arrays. Each refuses input outside its theorem."""

import math
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gibbscert.base.errors import GibbscertError
from gibbscert.bounds import betting, binomial, kl, one_sided

Bound = float | np.ndarray


class ArgumentError(GibbscertError, ValueError):
    pass


class _Element(NamedTuple):
    """One value of an argument, with the name that an error calls it, such as `risk[2]`."""

    name: str
    value: Any

    def number(self, low: float, high: float, *, ends: bool = True) -> float:
        """Return the value as a float, or raise an error if it is not between `low` and `high`.
        Those two are allowed only with `ends`."""
        try:
            number = float(self.value)
        except (TypeError, ValueError, OverflowError):
            number = math.nan
        if not (low <= number <= high if ends else low < number < high):
            how = "between" if ends else "strictly between"
            raise self.error(f"a number {how} {low:g} and {high:g}")
        return number

    def count(self, low: int, high: float = 1e15) -> int:
        if not (number := self.number(low, high)).is_integer():
            raise self.error("a whole number")
        return int(number)

    def error(self, wanted: str, advice: str = "") -> ArgumentError:
        return ArgumentError(f"{self.name} must be {wanted}, not {self.value!r}. {advice}".strip())


def _elements(name: str, argument: Any) -> np.ndarray:
    """Return an array of the argument's shape that holds an `_Element` for each value."""
    if np.ma.is_masked(argument):
        raise ArgumentError(f"{name} has masked values. Remove or fill them.")
    try:  # a tensor's own list is free of its device and gradient
        values = np.array(argument.tolist() if hasattr(argument, "tolist") else argument, object)
    except (TypeError, ValueError) as error:
        raise ArgumentError(f"{name} must be a number or a regular array of numbers.") from error
    elements = np.empty(values.shape, object)
    for index, value in np.ndenumerate(values):
        elements[index] = _Element(f"{name}{list(index) or ''}", value)
    return elements


def _broadcast(bound: Callable[..., float], **arguments: Any) -> Bound:
    """Return the bound at each element of the broadcast arguments, or a float if all are scalar."""
    arrays = {name: _elements(name, argument) for name, argument in arguments.items()}
    try:
        together = np.broadcast(*arrays.values())
    except ValueError:
        shapes = ", ".join(f"{name} {array.shape}" for name, array in arrays.items())
        raise ArgumentError(f"These shapes cannot be broadcast together: {shapes}.") from None
    values = np.array([bound(*elements) for elements in together], float).reshape(together.shape)
    return values if values.ndim else float(values)


def _of_risk(bound: Callable[[float, float], float], risk: _Element, budget: _Element) -> float:
    return bound(risk.number(0, 1), budget.number(0, math.inf))


def kl_upper(risk: ArrayLike, budget: ArrayLike) -> Bound:
    """Return the largest p with kl(risk‖p) ≤ budget, rounded up.

    Here kl is the divergence between two Bernoulli distributions. This is the PAC-Bayes-kl bound
    on the true risk if the budget is (KL + log(2√n/δ))/n, for n ≥ 8 rows. For one annealed
    network its complexity stands in place of the KL. Add the cost of any choice to either.

    Parameters
    ----------
    risk : float or array_like
        The mean loss on the rows, between 0 and 1.
    budget : float or array_like
        The most that the divergence may be, in nats. It is at least 0.

    Returns
    -------
    float or numpy.ndarray
        The bound, in the shape to which the arguments broadcast.

    Examples
    --------
    >>> from gibbscert import bounds
    >>> round(bounds.kl_upper(0.1, 0.05), 3)
    0.22
    >>> bounds.kl_upper([0.0, 0.1, 0.2], 0.05).round(3).tolist()
    [0.049, 0.22, 0.344]
    """
    return _broadcast(partial(_of_risk, kl.kl_upper), risk=risk, budget=budget)


def kl_lower(risk: ArrayLike, budget: ArrayLike) -> Bound:
    """Return the smallest p with kl(risk‖p) ≤ budget, rounded down.

    Parameters
    ----------
    risk : float or array_like
        The mean loss on the rows, between 0 and 1.
    budget : float or array_like
        The most that the divergence may be, in nats, as for `kl_upper`.

    Returns
    -------
    float or numpy.ndarray
        The lower bound, in the shape to which the arguments broadcast.

    Examples
    --------
    >>> from gibbscert import bounds
    >>> bounds.kl_lower(0.1, [0.01, 0.05]).round(3).tolist()
    [0.063, 0.031]
    """
    return _broadcast(partial(_of_risk, kl.kl_lower), risk=risk, budget=budget)


def _at_best_lambda(risk: float, budget: float) -> float:
    return min(1.0, risk + budget + math.sqrt(budget * (2 * risk + budget)))


def _lambda_upper(risk: _Element, budget: _Element, lam: _Element) -> float:
    return _of_risk(partial(kl.lambda_bound, lam=lam.number(0, 2, ends=False)), risk, budget)


def lambda_upper(risk: ArrayLike, budget: ArrayLike, lam: ArrayLike | None = None) -> Bound:
    """Return the PAC-Bayes-λ bound (risk + budget/λ)/(1 − λ/2), or 1 if that is smaller.

    The bound of Thiemann et al. (2017) holds for all λ at once, so λ may depend on the rows. It is
    never below `kl_upper`.

    Parameters
    ----------
    risk : float or array_like
        The mean loss on the rows, between 0 and 1.
    budget : float or array_like
        (KL + log(2√n/δ))/n, as for `kl_upper`.
    lam : float or array_like, optional
        λ, strictly between 0 and 2. By default it is the one that gives the smallest bound.

    Returns
    -------
    float or numpy.ndarray
        The bound, in the shape to which the arguments broadcast.

    Examples
    --------
    >>> from gibbscert import bounds
    >>> round(bounds.lambda_upper(0.1, 0.05), 3)
    0.262
    >>> bounds.lambda_upper(0.1, 0.05, lam=[0.5, 1]).round(3).tolist()
    [0.267, 0.3]
    """
    if lam is None:
        return _broadcast(partial(_of_risk, _at_best_lambda), risk=risk, budget=budget)
    return _broadcast(_lambda_upper, risk=risk, budget=budget, lam=lam)


def _one_sided_upper(error: _Element, n: _Element, nats: _Element, delta: _Element) -> float:
    """Return the one-sided kl bound for one set of arguments, after checking that `error` is a
    whole number of rows out of `n`."""
    rows, share = n.count(kl.FEWEST_ROWS, 1e8), error.number(0, 1)
    if abs(share * rows - round(share * rows)) > 1e-6 * max(1.0, share * rows):
        raise error.error(f"a share of the {rows} rows", "Use kl_upper.")
    cost, level = nats.number(-1e300, math.inf), delta.number(0, 1, ends=False)
    return one_sided.one_sided(share, rows, cost, level).value


def one_sided_upper(error: ArrayLike, n: ArrayLike, nats: ArrayLike, delta: ArrayLike) -> Bound:
    """Return the one-sided kl bound on the true error of one network.

    It is tighter than `kl_upper`, because only errors that are too low on the rows count against
    δ, which replaces 2√n by a smaller term. **It is no bound for a mean over a posterior's draws
    with a KL.**

    Parameters
    ----------
    error : float or array_like
        The share of the rows that the network gets wrong: a whole number divided by `n`.
    n : int or array_like
        The number of rows, at least 8.
    nats : float or array_like
        The network's complexity plus the cost of choosing it, or 0 on held-out rows.
    delta : float or array_like
        The bound holds with probability at least 1 − `delta`.

    Returns
    -------
    float or numpy.ndarray
        The bound, rounded up, in the shape to which the arguments broadcast.

    Examples
    --------
    >>> from gibbscert import bounds
    >>> bounds.one_sided_upper([0.1, 0.05], 1000, nats=[20, 60], delta=0.05).round(3).tolist()
    [0.181, 0.168]
    """
    return _broadcast(_one_sided_upper, error=error, n=n, nats=nats, delta=delta)


def _binomial_upper(errors: _Element, n: _Element, delta: _Element) -> float:
    rows, level = n.count(1), delta.number(0, 1, ends=False)
    return binomial.binomial_upper(errors.count(0, rows), rows, level)


def binomial_upper(errors: ArrayLike, n: ArrayLike, delta: ArrayLike) -> Bound:
    """Return the Clopper–Pearson bound on the true error of a predictor, from held-out rows.

    The predictor must have been fixed before it met the rows. **It is no bound for a mean over a
    posterior's draws with a KL.**

    Parameters
    ----------
    errors : int or array_like
        The number of rows that the predictor gets wrong.
    n : int or array_like
        The number of rows.
    delta : float or array_like
        The bound holds with probability at least 1 − `delta`.

    Returns
    -------
    float or numpy.ndarray
        The bound, rounded up, in the shape to which the arguments broadcast.

    Examples
    --------
    >>> from gibbscert import bounds
    >>> bounds.binomial_upper(0, [100, 1000], 0.05).round(3).tolist()
    [0.03, 0.003]
    """
    return _broadcast(_binomial_upper, errors=errors, n=n, delta=delta)


def _losses(losses: ArrayLike, several: bool) -> np.ndarray:
    """Return the losses as floats, once each is known to lie between 0 and 1."""
    try:
        values = np.asarray(losses, float)
    except (TypeError, ValueError):
        values = np.full(1, math.nan)
    if np.ma.is_masked(losses) or not ((values >= 0) & (values <= 1)).all():
        for element in _elements("losses", losses).flat:
            element.number(0, 1)
        raise ArgumentError("losses must be one number between 0 and 1 for each row.")
    if not (values.ndim and values.size):
        raise ArgumentError("losses must be one number between 0 and 1 for each row.")
    if values.ndim > 1 and not several:
        raise ArgumentError(f"losses has the shape {values.shape}. Say which axis has the rows.")
    return values


def betting_upper(
    losses: ArrayLike, nats: ArrayLike, delta: ArrayLike, *, axis: int | None = None
) -> Bound:
    """Return a bound on the true mean of a loss in [0, 1], from one network's loss on each row.

    It is a betting bound, so it is tighter where the losses vary little. **It is no bound for a
    mean over a posterior's draws with a KL.**

    Parameters
    ----------
    losses : array_like
        The loss on each row, between 0 and 1.
    nats : float or array_like
        The network's complexity plus the cost of choosing it, or 0 on held-out rows.
    delta : float or array_like
        The bound holds with probability at least 1 − `delta`.
    axis : int, optional
        The axis of `losses` that runs over the rows. It is needed if there are several axes. The
        others run over networks, and broadcast with `nats` and `delta`.

    Returns
    -------
    float or numpy.ndarray
        The bound, rounded up, in the shape to which the arguments broadcast.

    Examples
    --------
    >>> from gibbscert import bounds
    >>> steady, erratic = [0.1] * 200, [0] * 180 + [1] * 20
    >>> round(bounds.betting_upper(steady, nats=0, delta=0.05), 3)
    0.117
    >>> bounds.betting_upper([steady, erratic], 0, 0.05, axis=1).round(3).tolist()
    [0.117, 0.18]
    """
    values = _losses(losses, several=axis is not None)
    if axis is not None:
        rows_axis = _Element("axis", axis).count(-values.ndim, values.ndim - 1)
        values = np.moveaxis(values, rows_axis, -1)
    by_network = values.reshape(-1, values.shape[-1])

    def bound(network: _Element, cost: _Element, level: _Element) -> float:
        total = cost.number(-1e300, math.inf) - math.log(level.number(0, 1, ends=False))
        return betting.betting_upper(by_network[network.value], total)

    networks = np.arange(len(by_network)).reshape(values.shape[:-1])
    return _broadcast(bound, losses=networks, nats=nats, delta=delta)
