"""Walk Langevin paths between the prior and β = 1, whose work W bounds F = -log Z on both sides.

Forwards from a prior draw, W = C + U(the end) has E exp(-W) = Z. Backwards from an exact draw at
β = 1, W = U(the start) - C has E exp(W) = 1/Z. Both hold for any plan that was fixed beforehand.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from torch import Tensor

from gibbscert.base.streams import Streams
from gibbscert.sampling.langevin import Phase
from gibbscert.sampling.langevin_path import LangevinPath
from gibbscert.sampling.noise import Noise
from gibbscert.sampling.plan import LangevinPlan
from gibbscert.sampling.potential import Potential, prior_draw


def reversed_plan(plan: LangevinPlan) -> LangevinPlan:
    """Return the plan that takes the same steps, the last one first."""
    betas, step_sizes = (np.append(each[-1], each[:0:-1]) for each in (plan.betas, plan.step_sizes))
    return replace(plan, betas=betas, step_sizes=step_sizes)


class WorkPaths(LangevinPath):
    """This walks forward paths or, given `draws`, a backward path from each of those positions."""

    def __init__(
        self,
        potential: Potential,
        plan: LangevinPlan,
        seed: int,
        numbers: Sequence[int],
        draws: Tensor | None = None,
    ) -> None:
        """Start a path for each of `numbers`, which name the paths' random streams."""
        if plan.betas[-1] != 1:
            raise ValueError("the plan must end at β = 1")
        self._draws = draws
        direction = "forward" if draws is None else "backward"
        self.plan = plan if draws is None else reversed_plan(plan)
        noise = Noise(*(Streams(seed, direction, number) for number in numbers))
        position, momentum = prior_draw(potential, noise, len(numbers))
        start = Phase(position if draws is None else draws, momentum)
        super().__init__(
            potential, [self.plan], start, lambda k, out: noise.child("step", k).fill(out)
        )

    @property
    def at_one(self) -> Tensor:
        """Return the positions at β = 1, once the paths are done."""
        return self.phase.position if self._draws is None else self._draws

    def work(self) -> Tensor:
        """Return each path's work W, once the paths are done."""
        sign = 1 if self._draws is None else -1
        return self.potential.energy(self.at_one).value + sign * self.complexity
