"""Fit logistic regression for every penalty and every fold, in one batch."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn import functional

from gibbscert.methods.holdout.folds import Folded

PENALTIES = (0.03, 0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)
STEPS = 150
BIAS_INPUT = 3.0  # so that a bias is penalised a ninth as much as a weight


class Linear(NamedTuple):
    weight: Tensor  # fitted on all rows, with the best penalty
    bias: Tensor
    left_out: Tensor  # each row's logits from the fit that did not see it
    scores: list[float]  # by penalty


def fitted_linear(rows: Folded) -> Linear:
    """Return the model with the best cross-validated penalty.

    It is fitted by Nesterov's method in the eigenbasis of XᵀX, half of which bounds the Hessian.
    """
    x = functional.pad(rows.x, (0, 1), value=BIAS_INPUT)
    spectrum, basis = torch.linalg.eigh((x.T @ (x * rows.weights[:, None])).double())
    turned, truth = x @ basis.float(), functional.one_hot(rows.y, rows.classes).T
    fits = torch.arange(rows.folds + 1)  # the last leaves no row out
    counted = ((rows.fold != fits[:, None]) * rows.weights)[:, None, None]
    penalty = torch.tensor(PENALTIES)[:, None, None]
    rate = 1 / (spectrum.clamp_min(0).float() / 2 + penalty)
    weights = ahead = x.new_zeros(len(fits), len(PENALTIES), rows.classes, x.shape[1])
    for step in range(STEPS):
        residuals = (ahead @ turned.T).softmax(2).sub_(truth).mul_(counted)
        moved = ahead - rate * (residuals @ turned + penalty * ahead)
        weights, ahead = moved, moved + step / (step + 3) * (moved - weights)
    left_out = (weights @ turned.T)[rows.fold, :, :, torch.arange(len(x))].transpose(0, 1)
    scores = rows.brier(left_out)
    best = int(scores.argmin())
    whole = weights[-1, best] @ basis.float().T
    return Linear(whole[:, :-1], BIAS_INPUT * whole[:, -1], left_out[best], scores.tolist())
