"""Describe every move of a certified path in advance, as a function of the step's number."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gibbscert.sampling.langevin import Move
from gibbscert.sampling.potential import to_tensor


@dataclass(frozen=True)
class Schedule:
    """This holds the β, step size and mass matrix of each step of a path. It cannot be changed."""

    betas: np.ndarray  # [steps + 1]
    step_sizes: np.ndarray  # [steps + 1]; the first is not used
    checkpoints: np.ndarray  # the steps whose networks may be certified
    metric_betas: np.ndarray  # [knots], rising
    metric: np.ndarray  # [knots, dimension]: M = I + β·metric, linear in β between the knots

    def __post_init__(self) -> None:
        for value in vars(self).values():
            if isinstance(value, np.ndarray):
                value.setflags(write=False)


@dataclass(frozen=True)
class Plan(Schedule):
    """In this plan a step is one Metropolised trajectory."""

    leapfrog_steps: int
    persistence: float


@dataclass(frozen=True)
class LangevinPlan(Schedule):
    """In this plan a step is one Langevin step, which takes one gradient."""

    friction: float


def plan_fields(stored: Mapping[str, np.ndarray]) -> dict[str, Any]:
    """Return the fields of a plan, from the arrays that it was stored as."""
    return {name: array if array.ndim else array.item() for name, array in stored.items()}


class Timetable:
    """This holds schedules of equal length on a device, where a CUDA graph looks its step up.

    One schedule serves a whole batch of paths; several give a row to each path.
    """

    def __init__(self, schedules: Sequence[Schedule], like: Tensor) -> None:
        """Copy the schedules to the device of `like`, with the knots that each step lies
        between."""

        def by_step(columns: Sequence[np.ndarray]) -> Tensor:
            return to_tensor(np.stack(columns, 1), like)

        knots = len(schedules[0].metric_betas)
        places = by_step([np.interp(s.betas, s.metric_betas, np.arange(knots)) for s in schedules])
        firsts = knots * torch.arange(len(schedules), device=like.device)
        self._below, self._above = places.floor().long() + firsts, places.ceil().long() + firsts
        self._share = places.frac()
        self._metric = to_tensor(np.concatenate([s.metric for s in schedules]), like)
        self._betas = by_step([s.betas for s in schedules])
        self._step_sizes = by_step([s.step_sizes for s in schedules])

    def inverse_root_mass(self, step: Tensor) -> Tensor:
        """Return M^(-1/2) at `step`, a tensor of one element, with a row for each schedule."""
        below, above = (
            self._metric.index_select(0, knots.index_select(0, step)[0])
            for knots in (self._below, self._above)
        )
        metric = below.lerp_(above, self._share.index_select(0, step).T)
        return metric.mul_(self._betas.index_select(0, step).T).add_(1).rsqrt_()

    def move(self, step: Tensor, friction: float) -> Move:
        beta, size = (table.index_select(0, step).T for table in (self._betas, self._step_sizes))
        return Move(beta, size * self.inverse_root_mass(step), (-friction * size).exp())
