"""Find what a module holds or reads besides its weights, which may be learnt from the rows.

A copy shares closures, globals and class attributes with the original, and a hook that does not
fire leaves the weight that it last computed. So the tensors that a call reads are searched too.
"""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils import parametrizations, parametrize, prune
from torch.nn.utils.spectral_norm import SpectralNorm
from torch.nn.utils.weight_norm import WeightNorm
from torch.overrides import TorchFunctionMode

from gibbscert.base.errors import GibbscertError
from gibbscert.nn.layout import matches

DEEPEST = 6  # levels of lists, dicts and objects that are searched for arrays
_REGISTRIES = ("_parameters", "_buffers", "_modules")
_QUANTISATION = ("torch.ao.quantization.observer", "torch.ao.quantization.fake_quantize", "torchao")
_OR_PRETRAINED = "or pass pretrained=True if the model has never seen these rows"


def _tensors(value: Any) -> Iterator[Tensor]:
    """Yield every tensor in nested lists, tuples and mappings."""
    if isinstance(value, Tensor):
        yield value
    elif isinstance(value, list | tuple | Mapping):
        for part in value.values() if isinstance(value, Mapping) else value:
            yield from _tensors(part)


class _Reads(TorchFunctionMode):
    """This mode records every tensor that is read. It keeps them, so that no two share an id."""

    def __init__(self) -> None:
        super().__init__()
        self.read: dict[int, Tensor] = {}

    def __torch_function__(
        self,
        function: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        """Record the tensors among a torch function's arguments, and call it."""
        self.read |= {id(tensor): tensor for tensor in _tensors((args, kwargs))}
        return function(*args, **(kwargs or {}))


def _read_in_a_call(module: nn.Module, x: Tensor) -> dict[int, Tensor]:
    rows = x.clone()
    with _Reads() as mode:
        module(rows)
    return mode.read


def lasting_reads(module: nn.Module, x: Tensor) -> list[Tensor]:
    """Return the tensors that two calls both read, besides the module's parameters and buffers."""
    first, second = _read_in_a_call(module, x), _read_in_a_call(module, x)
    own = set(map(id, (*module.parameters(), *module.buffers())))
    return [tensor for key, tensor in first.items() if key in second and key not in own]


def _joined(prefix: str, name: object) -> str:
    return f"{prefix}.{name}" if prefix else str(name)


def _fixed_direction(like: Tensor) -> Tensor:
    generator = torch.Generator().manual_seed(0)
    return nn.functional.normalize(torch.randn(like.shape, generator=generator), dim=0)


def _untrained(layer: nn.Module) -> Iterator[tuple[str, Tensor]]:
    """Yield the buffers that PyTorch's own tools keep in a layer, with values that saw no data."""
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
    """Return the names of the attributes that a hook computes anew at each call."""
    hooks = layer._forward_pre_hooks.values()
    pruned = {hook._tensor_name for hook in hooks if isinstance(hook, prune.BasePruningMethod)}
    return pruned | {hook.name for hook in hooks if isinstance(hook, SpectralNorm | WeightNorm)}


def _parts(value: Any) -> Sequence[Any]:
    """Return what an object holds: its items, its attributes, or a function's captured values."""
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


def _arrays_in(value: Any, registered: set[int], depth: int = 0) -> Iterator[Any]:
    """Yield the unregistered tensors, numpy arrays and pandas objects that `value` holds."""
    if id(value) in registered or depth > DEEPEST:
        return
    if isinstance(value, Tensor | np.ndarray) or hasattr(type(value), "to_numpy"):
        yield value
    else:
        for part in _parts(value):
            yield from _arrays_in(part, registered, depth + 1)


def _attributes(layer: nn.Module) -> dict[str, Any]:
    """Return the layer's attributes, with those of its classes that are not PyTorch's."""
    classes = (kind for kind in type(layer).__mro__ if not kind.__module__.startswith("torch."))
    shared = {k: v for kind in classes for k, v in vars(kind).items() if not k.startswith("__")}
    shared = {name: value for name, value in shared.items() if not callable(value)}
    return {
        name: value for name, value in (shared | vars(layer)).items() if name not in _REGISTRIES
    }


def _constants(module: nn.Module) -> dict[str, list[Any]]:
    """Return by name the module's buffers and array attributes, which may have seen the rows.

    Those that `forget_training` resets, or that a hook computes at each call, are left out.
    """
    registered = set(map(id, (*module.modules(), *module.parameters(), *module.buffers())))
    found: dict[str, list[Any]] = {}
    for prefix, layer in module.named_modules():
        known = {name for name, _ in _untrained(layer)} | _recomputed(layer)
        if parametrize.is_parametrized(layer) or prune.is_pruned(layer):
            known.add("_forward_pre_hooks")  # a pruning hook may keep the mask that it applied
        held: dict[str, list[Any]] = {k: [v] for k, v in layer.named_buffers(recurse=False)}
        held |= {k: list(_arrays_in(v, registered)) for k, v in _attributes(layer).items()}
        found |= {_joined(prefix, k): v for k, v in held.items() if v and k not in known}
    return found


@torch.no_grad()
def constants_of(module: nn.Module, x: Tensor) -> list[str]:
    """Return the names of what `forget_training` leaves alone.

    Those are buffers, attributes with arrays in them, and other tensors that a call on the rows `x`
    reads.
    """
    constants = _constants(module)
    named = {id(array) for arrays in constants.values() for array in arrays}
    shapes = (each.shape for each in lasting_reads(module, x) if id(each) not in named)
    return [*constants, *dict.fromkeys(f"global_{'x'.join(map(str, s))}" for s in shapes)]


@torch.no_grad()
def require_own_weights(module: nn.Module, x: Tensor) -> None:
    """Raise an error if the module reads weights that are not sampled, and so stay trained."""
    lasting = lasting_reads(module, x)
    for prefix, layer in module.named_modules():
        for name in _recomputed(layer):
            if any(getattr(layer, name) is tensor for tensor in lasting):
                raise GibbscertError(
                    f"The model reads {_joined(prefix, name)!r} without calling its layer, so "
                    "the pruning or normalisation on it never runs and its old value stays. "
                    "Remove that with prune.remove, remove_weight_norm or remove_spectral_norm."
                )
    if foreign := [tensor for tensor in lasting if isinstance(tensor, nn.Parameter)]:
        raise GibbscertError(
            f"The model reads a weight of shape {list(foreign[0].shape)} through a reference of "
            "its own, such as a lambda, a list or a global, so sampled ones would not reach it. "
            "Call each layer as an attribute of the model."
        )


def declared(name: str, constants: Sequence[str]) -> bool:
    """Return whether the user's `constants` list this tensor as never having seen the rows."""
    return any(matches(name, each) for each in constants)


def _refuse_what_cannot_be_reset(module: nn.Module, constants: Sequence[str]) -> None:
    """Raise an error for a quantised layer, or a parametrisation with an undeclared constant.

    Either may have been fitted on the rows, and has no untrained value to go back to.
    """
    for name, layer in module.named_modules():
        homes = [kind.__module__ for kind in type(layer).__mro__]
        if any(home.startswith(_QUANTISATION) or ".quantized" in home for home in homes):
            raise GibbscertError(
                f"The model's layer {name!r} ({type(layer).__name__}) is quantised or observes "
                "values, so it holds what it has seen. Pass the model from before quantisation, "
                f"{_OR_PRETRAINED}."
            )
    for name in _constants(module):
        if ".parametrizations." in f".{name}" and not declared(name, constants):
            raise GibbscertError(
                f"The parametrisation's {name!r} may have been fitted on these rows. Remove it "
                "with torch.nn.utils.parametrize.remove_parametrizations, list it in `constants` "
                f"if it was fixed without them, {_OR_PRETRAINED}."
            )


def statistics_of(module: nn.Module) -> list[str]:
    """Return the names of the buffers that `forget_training` would reset."""
    layers = module.named_modules()
    return [_joined(prefix, name) for prefix, layer in layers for name, _ in _untrained(layer)]


@torch.no_grad()
def forget_training(
    module: nn.Module, constants: Sequence[str], kept: Sequence[str] = ()
) -> list[str]:
    """Reset running statistics, pruning masks and parametrisations' vectors, except those `kept`.

    Return the masks that had pruned something, since resetting one changes the architecture.
    """
    _refuse_what_cannot_be_reset(module, constants)
    masks = []
    for prefix, layer in module.named_modules():
        for name, value in list(_untrained(layer)):
            if _joined(prefix, name) in kept:
                continue
            if name.endswith("_mask") and not torch.equal(layer.get_buffer(name), value):
                masks.append(_joined(prefix, name))
            layer._buffers[name] = value.contiguous()
    return masks
