"""Check a user's prior map: a module from z ~ N(0, I) to weights, and a fixed function of z."""

from collections.abc import Mapping

import numpy as np
import torch
from torch import Tensor, nn

from gibbscert.base.errors import GibbscertError, first_line, suggestion
from gibbscert.base.limits import MOST_STEPS
from gibbscert.base.streams import Streams
from gibbscert.config.values import GIVEN_FUNCTION
from gibbscert.nn.building import built_by
from gibbscert.nn.structure import OwnMap, made_by
from gibbscert.nn.usermodules import state
from gibbscert.nn.usermodules.checks import check_layers
from gibbscert.nn.usermodules.copies import copy_of, freeze, host_copy

Shapes = Mapping[str, torch.Size]
PREFIX = "map."  # what the names of the map's tensors start with, in `constants`
ANOTHER = (
    "prior.map computes another function than the one that these results are about. Restore its "
    "code, and keep its random constants in registered buffers."
)


def _module(name: str, given: nn.Module | None, shapes: Shapes) -> nn.Module:
    """Return a copy of the map, whose parameters are constants."""
    if given is None and name == GIVEN_FUNCTION:
        raise GibbscertError(
            "The prior's map was given as a Python object, and is not stored. Pass it again: as "
            "`prior_map`, or to `gibbscert verify` as --prior-map MODULE:FUNCTION."
        )
    if given is None:
        given = built_by("prior.map", name, {"shapes": dict(shapes)})
    size = getattr(given, "size", None)
    if not isinstance(size, int) or isinstance(size, bool) or not 0 < size <= MOST_STEPS:
        raise GibbscertError(
            f"prior.map needs the attribute `size`: how many normal numbers it takes, from 1 to "
            f"{MOST_STEPS:,}."
        )
    check_layers(given, "prior.map")
    module = host_copy(given).eval()
    freeze(module, [name for name, _ in module.named_parameters()])
    return module


def _probes(size: int) -> Tensor:
    """Return three fixed values of z. They come from raw bits, the same in every numpy release."""
    bits = Streams("map").generator().bit_generator.random_raw((3, size))
    return torch.from_numpy(4 * (bits / 2.0**64) - 2).float()


def _require_shapes(made: object, shapes: Shapes) -> None:
    """Raise an error unless `made`, a map's output, is all the weights or some by their names."""
    weights = sum(shape.numel() for shape in shapes.values())
    if isinstance(made, Tensor) and made.numel() == weights:
        return
    if not (isinstance(made, Mapping) and made):
        raise GibbscertError(
            f"prior.map must return a dict of parameters by name, or all {weights:,} weights in "
            "one tensor."
        )
    for name, part in made.items():
        if name not in shapes:
            hint = suggestion(str(name), shapes)
            raise GibbscertError(
                f"prior.map returns {name!r}, which is no sampled parameter. {hint}"
            )
        if not isinstance(part, Tensor) or part.shape not in (
            shapes[name],
            (shapes[name].numel(),),
        ):
            raise GibbscertError(f"prior.map must give {name!r} the shape {list(shapes[name])}.")


def _flat(module: nn.Module, z: Tensor, shapes: Shapes) -> Tensor:
    return torch.cat([part for _, part in sorted(made_by(module, z, shapes).items())])


def _require_one_function(module: nn.Module, shapes: Shapes, z: Tensor) -> None:
    """Raise an error unless the map is a finite, deterministic and differentiable function of z."""
    random_state, twin = torch.get_rng_state(), copy_of(module)
    forwards = [_flat(module, each, shapes) for each in (*z, z[0])]
    if not all(made.isfinite().all() for made in forwards):
        raise GibbscertError("prior.map returns weights that are not finite, for an ordinary z.")
    backwards = [_flat(twin, each, shapes) for each in z.flip(0)][::-1]
    if not (
        random_state.equal(torch.get_rng_state()) and all(map(torch.equal, forwards, backwards * 2))
    ):
        raise GibbscertError(
            "prior.map draws random numbers or keeps state between calls, and a prior needs a "
            "fixed function of z. Take all its randomness from z."
        )
    with torch.enable_grad():
        leaf = z[0].clone().requires_grad_()
        if not (made := _flat(module, leaf, shapes)).allclose(forwards[0], 1e-4, 1e-6):
            raise GibbscertError(
                "prior.map computes one function with autograd and another without."
            )
        if not made.requires_grad:
            raise GibbscertError("Autograd cannot differentiate prior.map in z, which is needed.")
        torch.autograd.grad(made.sum(), leaf)


@torch.no_grad()
def own_map(name: str, given: nn.Module | None, shapes: Shapes) -> OwnMap:
    """Return the checked map: the module that is `given`, or else what the factory builds."""
    module = _module(name, given, shapes)
    size = getattr(module, "size")  # noqa: B009
    try:
        with torch.random.fork_rng(devices=[]):
            _require_shapes(made := copy_of(module)(_probes(size)[0]), shapes)
            _require_one_function(copy_of(module), shapes, _probes(size))
    except GibbscertError:
        raise
    except Exception as error:  # a user's module may raise anything
        raise GibbscertError(
            f"prior.map fails on a z of shape [{size}] ({first_line(error)})."
        ) from error
    return OwnMap(module, size, list(shapes if isinstance(made, Tensor) else made))


def constants_of(own: OwnMap) -> list[str]:
    """Return the name of every tensor that the map holds or reads."""
    held = [name for name, _ in own.module.named_buffers()]
    names = dict.fromkeys([*held, *state.constants_of(own.module, _probes(own.size)[0])])
    return [PREFIX + name for name in names]


@torch.no_grad()
def signature(own: OwnMap, shapes: Shapes) -> np.ndarray:
    """Return the map's weights at a fixed z. They are stored, to recognise the same map later."""
    return _flat(own.module, _probes(own.size)[0], shapes).numpy()


def require_signature(own: OwnMap, shapes: Shapes, stored: np.ndarray) -> None:
    ours = signature(own, shapes)
    if ours.shape != stored.shape or not np.allclose(ours, stored, 0, 1e-4 * np.abs(stored).max()):
        raise GibbscertError(ANOTHER)
