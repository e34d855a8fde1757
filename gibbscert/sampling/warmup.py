"""Begin a chain's warm-up with unadjusted Langevin dynamics, from the prior up to β.

β rises at every gradient and the friction carries heat away throughout, so this reaches the
posterior far sooner than Metropolised trajectories do. It supplies a starting point, never a draw.
"""

import math
from typing import NamedTuple

import torch
from torch import Tensor

from gibbscert.sampling.adaptation import inverse_root_mass
from gibbscert.sampling.graphs import Resident
from gibbscert.sampling.langevin import Move, Phase, langevin_step
from gibbscert.sampling.noise import Noise
from gibbscert.sampling.potential import Potential, State, either

OVERHEATED = 100.0  # nats of energy error, past which a stretch is undone


class Stretch(NamedTuple):
    """This describes a run of steps of one size, over which β rises evenly."""

    betas: tuple[float, float]  # before the first step, and at the last
    steps: int
    step_size: float
    curvature: Tensor
    ramp: Tensor


class _WarmupState(NamedTuple):
    position: Tensor
    momentum: Tensor
    noise: Tensor
    beta: Tensor
    heat: Tensor  # the kicks' change of kinetic energy, less Σ Δβ·U; [chains]
    rise: Tensor  # how much β rises in a step
    step_size: Tensor
    curvature: Tensor
    ramp: Tensor


class Warming:
    """This runs stretches for one number of chains and shape of ramp. A step is a CUDA graph."""

    def __init__(self, potential: Potential, friction: float) -> None:
        self.potential, self.friction = potential, friction
        self._walk: Resident[_WarmupState] | None = None

    def release(self) -> None:
        """Free the memory that the state takes on its device."""
        self._walk = None

    def _stepped(self, now: _WarmupState) -> _WarmupState:
        """Return the state after one Langevin step, with β raised and the energy error updated."""
        beta = now.beta + now.rise
        pace = now.step_size * inverse_root_mass(now.curvature, beta)
        move = Move(beta, pace, (-self.friction * now.step_size).exp(), now.ramp)
        phase = Phase(now.position, now.momentum)
        phase, kick = langevin_step(self.potential, phase, move, now.noise)
        heat = now.heat + kick.complexity - now.rise * kick.potential
        return now._replace(**phase._asdict(), beta=beta, heat=heat)

    def __call__(self, noise: Noise, state: State, stretch: Stretch) -> tuple[State, Tensor]:
        """Run a stretch, and return the new state and the acceptance that a Metropolis test would
        give.

        The acceptance tunes the step size. The state's gradient is out of date.

        The energy error is the kicks' change of kinetic energy plus ∫ β dU, which exact dynamics
        would make zero. That integral is taken by parts, with U at the kicks.
        """
        (before, last), number = stretch.betas, state.potential.new_full
        rise = (last - before) / stretch.steps
        start = _WarmupState(
            position=state.position,
            momentum=state.momentum,
            noise=state.position,
            beta=number((), before),
            heat=torch.zeros_like(state.potential),
            rise=number((), rise),
            step_size=number((), stretch.step_size),
            curvature=stretch.curvature,
            ramp=stretch.ramp,
        )
        walk = self._walk = self._walk or Resident(start)
        walk.set(**start._asdict())
        for step in range(stretch.steps):
            noise.child(step).fill(walk.state.noise)
            walk.apply(self._stepped, revision=self.potential.revision)
        z, u = walk.state.position, walk.state.momentum
        end = State(z, u, *self.potential.energy(z), state.gradient)

        # A kick lies half a step before the step's end, where β has gone on by half a rise.
        ends = (last + rise / 2) * end.potential - (before + rise / 2) * state.potential
        error = (walk.state.heat + ends).nan_to_num(math.inf, math.inf, math.inf)
        return either(error < OVERHEATED, end, state), (-error).clamp_max(0).exp()
