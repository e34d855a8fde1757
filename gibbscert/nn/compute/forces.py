"""Choose the back end of the force, and check it against the exact gradient."""

from collections.abc import Callable, Sequence
from typing import Protocol, runtime_checkable

import torch
from torch import Tensor

from gibbscert.base.errors import first_line
from gibbscert.base.events import notify
from gibbscert.base.streams import Streams
from gibbscert.nn.compute.backends.autograd import Risk, joined
from gibbscert.nn.compute.backends.float16 import Float16Force
from gibbscert.nn.compute.backends.perceptron import PerceptronRisk
from gibbscert.nn.compute.coordinates import Coordinates
from gibbscert.nn.compute.energies import suits_kernel
from gibbscert.sampling.noise import Noise

FLOAT16_FROM = 10**7  # rows × weights; below it a GPU's time does not go into products
PRUNED_FROM = 10**9  # the same for a CPU; narrower networks have too little to skip
TOLERANCE = 0.02  # the most that |force - gradient| / |gradient| may be
CHECKED_CHAINS = 2


class Backend(Protocol):
    """A back end computes a force, from one chain's weights and the ramp and nothing else."""

    name: str

    @property
    def risk(self) -> Risk: ...

    @property
    def coordinates(self) -> Coordinates: ...

    def total(self, weights: Tensor, ramp: Tensor | None = None) -> tuple[Tensor, Tensor]:
        """Return estimates of n·L̃ and its gradient, at a group of weights from `coordinates`."""


@runtime_checkable
class _Divisible(Protocol):
    def halves(self) -> Sequence[Backend]: ...


def halves_of(backend: Backend) -> Sequence[Backend]:
    """Return the forces of two halves of the rows, if the back end computes those cheaply."""
    return backend.halves() if isinstance(backend, _Divisible) else ()


class Float32Force:
    name = "float32"

    def __init__(self, risk: Risk, coordinates: Coordinates) -> None:
        self.risk, self.coordinates, self.total = risk, coordinates, risk.total


class AutocastForce:
    """This computes any module's force under float16 autocast, for a GPU's tensor cores.

    Autocast rounds a block's gradient to float16. A row's loss is at most 1 and a block has at most
    16,384 rows, so that stays within float16's range for inputs of ordinary size.
    """

    name = "float16 autocast"

    def __init__(self, risk: Risk, coordinates: Coordinates) -> None:
        self.risk, self.coordinates = risk, coordinates

    def _logits_on(self, weights: Tensor, x: Tensor) -> Tensor:
        # A cast that is cached would outlive a graph's capture.
        with torch.autocast(x.device.type, torch.float16, cache_enabled=False):
            return self.risk.logits_on(weights, x).float()

    def total(self, weights: Tensor, ramp: Tensor | None = None) -> tuple[Tensor, Tensor]:
        return self.risk.total_through(self._logits_on, weights)


def force_at(backend: Backend, z: Tensor, ramp: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """Return n·L̃ and its gradient with respect to z."""
    groups = backend.risk.groups(backend.coordinates.weights(z))
    values, gradients = zip(*(backend.total(group, ramp) for group in groups), strict=True)
    return joined(list(values)), backend.coordinates.pull_back(joined(list(gradients)), z)


def suits_float16(risk: Risk) -> bool:
    return risk.x.is_cuda and len(risk) * risk.layout.size >= FLOAT16_FROM


def _fast_kind(risk: Risk) -> Callable[..., Backend] | None:
    """Return the class of the fast force, or None. Device and sizes decide, never a timing."""
    dense = isinstance(risk, PerceptronRisk)
    if not risk.classes:  # a number within a narrow tolerance needs more digits
        return None
    if risk.perceptron is not None and risk.perceptron.periodic:  # phases need more too
        return None
    if suits_float16(risk):
        return Float16Force if dense else AutocastForce
    if suits_kernel(risk.layout, risk.x) and len(risk) * risk.layout.size >= PRUNED_FROM:
        from gibbscert.nn.compute.backends.compiled import PrunedForce  # which imports numba

        return PrunedForce
    return None


def distance(fast: Backend, exact: Backend) -> float:
    """Return the largest relative error of the fast force, at fixed draws of the prior.

    It is measured in a batch and for each chain alone, which takes other kernels.
    """
    scale = exact.coordinates.prior.scale
    chains = len(scale) if scale.ndim == 2 else CHECKED_CHAINS
    z = Noise(Streams("force check")).normal((chains, scale.shape[-1]), scale)
    alone = [fast.total(weights)[1] for weights in fast.coordinates.weights(z).split(1)]
    forces = torch.stack([force_at(fast, z)[1], fast.coordinates.pull_back(torch.cat(alone), z)])
    _, gradient = force_at(exact, z)
    return float(((forces - gradient).norm(dim=-1) / gradient.norm(dim=1).clamp_min(1e-6)).max())


def fastest_force(risk: Risk, coordinates: Coordinates) -> Backend:
    """Return the device's fast force if it is near the exact gradient, and else the exact one.

    The user is told if the fast force fails that check.
    """
    exact, kind = Float32Force(risk, coordinates), _fast_kind(risk)
    if kind is None:
        return exact
    try:
        fast = kind(risk, coordinates)
        error = distance(fast, exact)
    except torch.OutOfMemoryError:
        raise
    except Exception as failure:  # a user's module may raise anything
        trouble = f"fails ({first_line(failure)})"
    else:
        if error <= TOLERANCE:
            return fast
        trouble = f"is off by {error:.1%}" if error < torch.inf else "is not finite"
    notify(f"The fast force {trouble}. Going on in float32.")
    return exact
