"""The two optimisers, as functions on tensors that a checkpoint can hold as they are.

Importing torch.optim would add seconds to the start of every mean-field job.
"""

import math

from torch import Tensor


def sgd_direction(memory: Tensor, gradient: Tensor, momentum: float) -> Tensor:
    return memory[0].mul_(momentum).add_(gradient)


def adam_direction(memory: Tensor, gradient: Tensor, step: int) -> Tensor:
    """`memory` holds the running mean and mean square; `step` counts from 1."""
    mean = memory[0].lerp_(gradient, 0.1)
    square = memory[1].mul_(0.999).addcmul_(gradient, gradient, value=0.001)
    return mean / (square / (1 - 0.999**step)).sqrt_().add_(1e-12).mul_(1 - 0.9**step)


def cosine(done: float) -> float:
    """The factor on the learning rate when a share `done` of the steps is behind."""
    return (1 + math.cos(math.pi * done)) / 2
