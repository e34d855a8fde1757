"""Drive a Langevin path by another force than the full gradient: minibatches, or a user's own.

The complexity C accounts for any force that depends on the position and the step's number alone.
One that remembers an earlier call would void the certificate, so calls are repeated, out of order,
to detect that.
"""

import math
import random
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gibbscert.base.errors import GibbscertError, first_line
from gibbscert.base.streams import Streams
from gibbscert.nn.compute.backends.autograd import Risk
from gibbscert.nn.compute.potential import NetworkPotential
from gibbscert.sampling.noise import Noise
from gibbscert.sampling.potential import Energy, Force, Potential

BETWEEN_CHECKS = 37  # steps; a prime, so that it is out of step with a force's own period
HISTORY = 3  # the calls that precede a position, when two ways to reach it are compared
FORCE_KEEPS_STATE = (
    "anneal.force gives different results for the same position and step, so it keeps state or "
    "draws random numbers. The bound needs a function of those two alone. Seed any generator by "
    "the step, and keep nothing between calls."
)


class Gradient:
    """Calling this returns ∇U at a position z or, given `rows`, its estimate from those rows."""

    def __init__(self, potential: NetworkPotential, steps: int) -> None:
        self._potential, self.n, self.steps = potential, len(potential.risk), steps
        self.asked: list[
            Tensor
        ] = []  # the positions that it was called at, until a caller clears it

    def __call__(self, z: Tensor, rows: Any = None) -> Tensor:
        """Return ∇U at z. With the indices `rows`, return their gradient scaled up to all rows."""
        potential, whole = self._potential, self._potential.risk
        self.asked.append(z)
        if rows is None:
            return potential.force(z[None]).gradient[0]
        x, y, geometry = whole.x[rows], whole.y[rows], potential.geometry
        shape = whole.classes, whole.block_rows
        risk = Risk(whole.layout, whole.loss, x, y, *shape, class_weights=whole.class_weights)
        gradient = geometry.pull_back(risk.total(geometry.weights(z[None]))[1], z[None])
        return gradient[0].double() * (potential.lam * self.n / len(y))


OwnForce = Callable[[Tensor, int, Gradient], Tensor]


def minibatches(rows: int, size: int, seed: int) -> OwnForce:
    """Return the force that takes in turn the batches, of about `size`, of a random partition."""
    order = torch.from_numpy(Streams(seed, "minibatches").generator().permutation(rows))
    batches = order.tensor_split(math.ceil(rows / size))
    return lambda z, step, gradient: gradient(z, batches[step % len(batches)])


def _random_states(device: torch.device) -> list[Any]:
    """Return the states of the global random generators, including the GPU's own."""
    legacy = np.random.get_state(legacy=False)["state"]
    return [
        torch.get_rng_state().tolist(),
        torch.cuda.get_rng_state(device).tolist() if device.type == "cuda" else None,
        legacy["key"].tolist(),
        legacy["pos"],
        random.getstate(),
    ]


class _ForceCall(NamedTuple):
    z: Tensor
    step: int
    answer: Tensor
    gradients: int  # how many it asked for at z. A force that stores one asks for fewer next time


class Driven(Potential):
    """This potential has another's energy and a given force, and checks that it keeps no state.

    It has no estimate of U, so `LangevinPath.overheated` never stops its paths.
    """

    replayable = False

    def __init__(self, potential: NetworkPotential, force: OwnForce, steps: int) -> None:
        self._potential, self._force, self.scale = potential, force, potential.scale
        self._gradient, self._step = Gradient(potential, steps), 0
        self._earlier: _ForceCall | None = None
        self._require_no_state()

    def _called(self, z: Tensor, step: int) -> _ForceCall:
        """Call the force at the whitened weights z, and return a record of the call.

        The force is the function, such as the user's `anneal.force`, that replaces the gradient in
        a training step. The record has its result and how many gradients it asked for at z.
        `_require_again` repeats the call and compares both, to detect a force that keeps state.
        """
        self._gradient.asked.clear()
        try:
            with torch.no_grad():
                answer = self._force(z.clone(), step, self._gradient)
        except (GibbscertError, torch.OutOfMemoryError):
            raise
        except Exception as error:  # a user's function may raise anything
            raise GibbscertError(
                f"anneal.force fails ({first_line(error)}). Its form is force(z, step, gradient)."
            ) from error
        if not isinstance(answer, Tensor) or answer.shape != z.shape:
            raise GibbscertError(
                f"anneal.force must return a tensor of z's shape, {list(z.shape)}."
            )
        gradients = sum(z.equal(each.to(z)) for each in self._gradient.asked)
        return _ForceCall(z.clone(), step, answer.detach().to(z, copy=True), gradients)

    def _require_again(self, call: _ForceCall) -> None:
        """Call the force again as was recorded, and raise an error if the result differs."""
        again = self._called(call.z, call.step)
        if again.gradients != call.gradients or not again.answer.allclose(call.answer, 0, 0, True):
            raise GibbscertError(FORCE_KEEPS_STATE)

    def _require_no_state(self) -> None:
        """Raise an error if the force depends on earlier calls, or draws global random numbers.

        It is called at one position after two different sequences of other positions.
        """
        shape, before = (2 * HISTORY + 1, len(self.scale)), _random_states(self.scale.device)
        end, *others = Noise(Streams("force check")).normal(shape, self.scale)
        last = min(HISTORY + 1, self._gradient.steps)
        for step, z in enumerate(others[: last - 1], 1):
            self._require_again(self._called(z, step))
        first = self._called(end, last)
        for step, z in enumerate(others[HISTORY:][: last - 1], 1):
            self._called(z, step)
        self._require_again(first)
        self._require_again(first)
        if _random_states(self.scale.device) != before:
            raise GibbscertError(FORCE_KEEPS_STATE)

    def at_step(self, step: int) -> None:
        self._step = step

    def energy(self, z: Tensor) -> Energy:
        return self._potential.energy(z)

    def force(self, z: Tensor, ramp: Tensor | None = None) -> Force:
        """Return the user's force for each chain, and now and then repeat an earlier call of it.

        The repeat detects a force that keeps state. There is no estimate of U, so that is NaN.
        """
        calls = [self._called(each, self._step) for each in z]
        due = self._step % BETWEEN_CHECKS == 0 or self._step == self._gradient.steps
        if self._earlier and due:
            self._require_again(self._earlier)
        if due or not self._earlier:
            self._earlier = calls[0]
        return Force(z.new_full((len(z),), math.nan), torch.stack([c.answer for c in calls]))
