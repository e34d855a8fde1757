"""The first part of a chain's warm-up: Langevin dynamics from the prior up to β, with no test.

β rises at every gradient and the friction carries heat away throughout, so this reaches the
posterior far sooner than Metropolised trajectories do. It supplies a starting point, never a draw.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from gibbscert.sampling.adaptation import inverse_root_mass
from gibbscert.sampling.langevin import Move, Phase, langevin_step, persistence_over
from gibbscert.sampling.potential import Potential, State, either, normals

OVERHEATED = 100.0  # nats of energy error, past which a stretch is undone


class Stretch(NamedTuple):
    state: State
    acceptance: Tensor  # what a Metropolis test would have given; it tunes the step size


def langevin_stretch(
    potential: Potential,
    generators: Sequence[np.random.Generator],
    state: State,
    betas: np.ndarray,
    step_size: float,
    curvature: Tensor,
    friction: float,
) -> Stretch:
    """One step at each of `betas`.

    The energy error is the kicks' change of kinetic energy plus Σ β·ΔU, which exact dynamics would
    make zero. U between two steps is taken as the mean of its values at their kicks.
    """
    phase = Phase(state.position, state.momentum)
    persistence = persistence_over(step_size, friction)
    error, at_kicks = torch.zeros_like(state.potential), []
    for beta in betas.tolist():
        move = Move(beta, step_size * inverse_root_mass(curvature, beta), persistence)
        phase, kick = langevin_step(potential, phase, move, normals(generators, potential.scale))
        error += kick.complexity
        at_kicks.append(kick.potential)
    end = State(*phase, *potential(phase.position))

    middles = torch.stack(at_kicks)
    edges = torch.cat(
        [state.potential[None], (middles[1:] + middles[:-1]) / 2, end.potential[None]]
    )
    error += torch.tensor(betas).to(error) @ edges.diff(dim=0)
    error = error.nan_to_num(math.inf, math.inf, math.inf)
    return Stretch(either(error < OVERHEATED, end, state), (-error).clamp_max(0).exp())
