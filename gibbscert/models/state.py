"""What a module holds besides its weights. Any of it may have been learnt from the rows."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from fnmatch import fnmatchcase
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrizations, parametrize, prune
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm

from gibbscert.errors import GibbscertError

DEEPEST = 6  # levels of lists, dicts and objects that are searched for arrays
_REGISTRIES = ("_parameters", "_buffers", "_modules")
_QUANTISATION = ("torch.ao.quantization.observer", "torch.ao.quantization.fake_quantize", "torchao")
_OR_PRETRAINED = "or pass pretrained=True if the model has never seen these rows"


def _joined(prefix: str, name: object) -> str:
    return f"{prefix}.{name}" if prefix else str(name)


def _fixed_direction(like: Tensor) -> Tensor:
    generator = torch.Generator().manual_seed(0)
    return nn.functional.normalize(torch.randn(like.shape, generator=generator), dim=0)


def _untrained(layer: nn.Module) -> Iterator[tuple[str, Tensor]]:
    """The buffers that PyTorch's own tools keep in a layer, with values that saw nothing."""
    held = dict(layer.named_buffers(recurse=False))
    if isinstance(layer, nn.modules.batchnorm._NormBase):
        starts = {"running_mean": 0, "running_var": 1, "num_batches_tracked": 0}
        yield from ((k, torch.full_like(held[k], v)) for k, v in starts.items() if k in held)
    if isinstance(layer, parametrizations._SpectralNorm):
        yield from ((name, _fixed_direction(buffer)) for name, buffer in held.items())
    if isinstance(layer, parametrizations._Orthogonal) and "base" in held:
        yield "base", torch.eye(held["base"].shape[-1]).expand_as(held["base"])
    for hook in layer._forward_pre_hooks.values():
        if isinstance(hook, prune.BasePruningMethod):
            mask = f"{hook._tensor_name}_mask"
            yield mask, torch.ones_like(held[mask])
        if isinstance(hook, SpectralNorm):
            vectors = (f"{hook.name}_u", f"{hook.name}_v")
            yield from ((name, _fixed_direction(held[name])) for name in vectors)


def _recomputed(layer: nn.Module) -> set[str]:
    """The attributes that a hook computes anew at each call."""
    hooks = layer._forward_pre_hooks.values()
    pruned = {hook._tensor_name for hook in hooks if isinstance(hook, prune.BasePruningMethod)}
    return pruned | {hook.name for hook in hooks if isinstance(hook, SpectralNorm | WeightNorm)}


def _parts(value: Any) -> Sequence[Any]:
    if isinstance(value, Mapping):
        return list(value.values())
    if isinstance(value, list | tuple | set):
        return list(value)
    if inspect.isfunction(value):
        seen = inspect.getclosurevars(value)
        return [*seen.nonlocals.values(), *(value.__defaults__ or ())]
    if inspect.ismodule(value) or inspect.isclass(value):
        return []
    return [*getattr(value, "__dict__", {}).values(), *getattr(value, "keywords", {}).values()]


def _holds_array(value: Any, registered: set[int], depth: int = 0) -> bool:
    if id(value) in registered or depth > DEEPEST:
        return False
    if isinstance(value, Tensor | np.ndarray):
        return True
    return any(_holds_array(part, registered, depth + 1) for part in _parts(value))


def constants_of(module: nn.Module) -> list[str]:
    """The buffers, and the attributes with arrays in them, that `forget_training` leaves alone."""
    registered = set(map(id, (*module.modules(), *module.parameters(), *module.buffers())))
    found = []
    for prefix, layer in module.named_modules():
        known = {name for name, _ in _untrained(layer)} | _recomputed(layer)
        names = [name for name, _ in layer.named_buffers(recurse=False)]
        names += [
            name
            for name, value in vars(layer).items()
            if name not in _REGISTRIES and _holds_array(value, registered)
        ]
        if parametrize.is_parametrized(layer) or prune.is_pruned(layer):
            known.add("_forward_pre_hooks")  # a pruning hook may keep the mask that it applied
        found += [_joined(prefix, name) for name in names if name not in known]
    return found


def declared(name: str, constants: Sequence[str]) -> bool:
    """By its own name, by that of a layer that holds it, or by a pattern such as `*.pe`."""
    return any(fnmatchcase(name, each) or name.startswith(f"{each}.") for each in constants)


def _refuse_what_cannot_be_reset(module: nn.Module, constants: Sequence[str]) -> None:
    for name, layer in module.named_modules():
        homes = [kind.__module__ for kind in type(layer).__mro__]
        if any(home.startswith(_QUANTISATION) or ".quantized" in home for home in homes):
            raise GibbscertError(
                f"The model's layer {name!r} ({type(layer).__name__}) is quantised or observes "
                "values, so it holds what it has seen. Pass the model from before quantisation, "
                f"{_OR_PRETRAINED}."
            )
    for name in constants_of(module):
        if ".parametrizations." in f".{name}" and not declared(name, constants):
            raise GibbscertError(
                f"The parametrisation's {name!r} may have been fitted on these rows. Remove it "
                "with torch.nn.utils.parametrize.remove_parametrizations, list it in `constants` "
                f"if it was fixed without them, {_OR_PRETRAINED}."
            )


@torch.no_grad()
def forget_training(module: nn.Module, constants: Sequence[str]) -> list[str]:
    """Reset running statistics, pruning masks and the vectors of parametrisations.

    Returns the masks that had pruned something, since the network is then another.
    """
    _refuse_what_cannot_be_reset(module, constants)
    masks = []
    for prefix, layer in module.named_modules():
        for name, value in list(_untrained(layer)):
            if name.endswith("_mask") and not torch.equal(layer.get_buffer(name), value):
                masks.append(_joined(prefix, name))
            layer._buffers[name] = value.contiguous()
    return masks
