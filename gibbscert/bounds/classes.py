"""Bound the balanced error of one network, with one divergence that all classes share."""

import math
from collections.abc import Sequence

import numpy as np
from scipy.special import rel_entr


def joint_moment(rows: Sequence[int]) -> float:
    """Return an upper bound on log E exp(Σ n_c·kl) for a fixed network, with n_c rows in class
    c.

    Given the labels, the classes' counts of errors are independent, so Maurer's factors 2√n
    multiply. That factor holds for every n ≥ 1.
    """
    return sum(math.log(2 * math.sqrt(count)) for count in rows if count)


def joint_upper(rows: Sequence[int], errors: Sequence[int], nats: float) -> float:
    """Return the largest mean of p_c with Σ n_c·kl(k_c/n_c‖p_c) ≤ nats, rounded up.

    A class without rows counts as 1.
    """
    n, wrong = np.array([pair for pair in zip(rows, errors, strict=True) if pair[0]]).T
    q = wrong / n

    def rates(multiplier: float) -> np.ndarray:
        """Return each class's p at which n_c·∂kl/∂p equals the multiplier. The root is written
        in the form that avoids cancellation.
        """
        t = multiplier / n
        far = np.sqrt((1 - t) ** 2 + 4 * t * q) + np.abs(1 - t)
        return np.where(t > 1, far / (2 * t), 2 * q / np.maximum(far, 1e-300)).clip(q, 1)

    low, high = 0.0, 1e18 * n.max()  # there every rate rounds to 1
    while (middle := (low + high) / 2) not in (low, high):
        p = rates(middle)
        spent = n @ (rel_entr(q, p) + rel_entr(1 - q, 1 - p))
        low, high = (middle, high) if spent <= max(0.0, nats) + 1e-9 else (low, middle)
    return float(min(1.0, (rates(high).sum() + len(rows) - len(n)) / len(rows)))
