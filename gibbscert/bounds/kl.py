"""Compute the PAC-Bayes kl and λ bounds. Every inverse is rounded to the safe side."""

import math

from gibbscert.base.errors import GibbscertError

FEWEST_ROWS = 8  # Maurer's lemma, E exp(n·kl) ≤ 2√n, holds from here
_SLACK = 1e-15  # covers the rounding error of `kl`, which decides where the budget is near 0


def kl(q: float, p: float) -> float:
    """Return the KL divergence of a Bernoulli(q) from a Bernoulli(p)."""
    if (q > 0 and p <= 0) or (q < 1 and p >= 1):
        return math.inf
    ones = q * (math.log(q) - math.log(p)) if q > 0 else 0.0
    return ones + ((1 - q) * (math.log1p(-q) - math.log1p(-p)) if q < 1 else 0.0)


def _invert(q: float, budget: float, far: float) -> float:
    """Return the p between q and `far` at which kl(q‖p) reaches the budget, by bisection. It is
    rounded towards `far`, which is the safe side."""
    if not (0 <= q <= 1 and budget >= 0):
        raise ValueError(f"kl cannot be inverted at risk {q} with budget {budget}")
    near, budget = q, budget * (1 + _SLACK) + _SLACK
    while (middle := (near + far) / 2) not in (near, far):
        near, far = (middle, far) if kl(q, middle) <= budget else (near, middle)
    return far


def kl_upper(q: float, budget: float) -> float:
    """Return the largest p with kl(q‖p) ≤ budget, rounded up."""
    return _invert(q, budget, 1.0)


def kl_lower(q: float, budget: float) -> float:
    """Return the smallest p with kl(q‖p) ≤ budget, rounded down."""
    return _invert(q, budget, 0.0)


def confidence_term(n: int, delta: float) -> float:
    """Return Λ = log(2√n/δ), which a PAC-Bayes bound adds to the KL."""
    if n < FEWEST_ROWS:
        raise GibbscertError(f"The bound needs at least {FEWEST_ROWS} rows, and there are {n}.")
    if not 0 < delta < 1:
        raise GibbscertError(f"delta must lie strictly between 0 and 1, not {delta}.")
    return math.log(2 * math.sqrt(n)) - math.log(delta)


def best_lambda(risk: float, budget: float) -> float:
    """Return the λ that minimises `lambda_bound`. That holds for all λ at once, so the choice
    needs no correction.
    """
    return 2 / (math.sqrt(2 * risk / budget + 1) + 1)


def lambda_bound(risk: float, budget: float, lam: float) -> float:
    """Return (risk + budget/λ)/(1 - λ/2), or 1 if that is less (Thiemann et al. 2017). The
    budget is (KL + Λ)/n, and 0 < λ < 2.
    """
    if not 0 < lam < 2:
        raise ValueError(f"the λ bound needs 0 < λ < 2, not {lam}")
    return min(1.0, (risk + budget / lam) / (1 - lam / 2))
