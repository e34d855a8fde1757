"""Compute the steps of SGD and Adam, on plain tensors that a checkpoint can hold as they are.

Importing torch.optim would add seconds to the start of every mean-field job.
"""

import math

from torch import Tensor


def sgd_direction(memory: Tensor, gradient: Tensor, momentum: float) -> Tensor:
    return memory[0].mul_(momentum).add_(gradient)


def adam_direction(memory: Tensor, gradient: Tensor) -> Tensor:
    """Update the running mean and mean square in `memory`, and return Adam's direction.

    Their bias is not corrected here: `adam_debiasing` does that.
    """
    mean = memory[0].lerp_(gradient, 0.1)
    square = memory[1].mul_(0.999).addcmul_(gradient, gradient, value=0.001)
    return mean / square.sqrt().add_(1e-12)


def adam_debiasing(steps: int) -> float:
    """Return Adam's bias correction after `steps` steps, as a factor on the learning rate."""
    return math.sqrt(1 - 0.999**steps) / (1 - 0.9**steps)


def adam_factor(step: int, steps: int) -> float:
    """Return `adam_debiasing` times a cosine schedule, when `step` of `steps` have been taken."""
    return adam_debiasing(step + 1) * (1 + math.cos(math.pi * step / steps)) / 2
