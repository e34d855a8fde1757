"""Copy a user's module into the form that is sampled and that `predict` uses.

Frozen parameters are not sampled. They become buffers, and so are constants like any other.
"""

import copy
import operator
from collections.abc import Collection, Iterator
from typing import Any

import torch
from torch import Tensor, nn

from gibbscert.base.errors import GibbscertError

_WRAPPERS = (nn.DataParallel, nn.parallel.DistributedDataParallel)


def _inner(module: nn.Module) -> nn.Module:
    """Return the module without the wrappers for several devices and for `torch.compile`."""
    if isinstance(module, _WRAPPERS):
        return _inner(module.module)
    compiled = module._modules.get("_orig_mod")
    return module if compiled is None else _inner(compiled)


def copy_of(module: nn.Module) -> nn.Module:
    """Return a deep copy of the module.

    Hooks such as weight norm's leave tensors that are part of an autograd graph. `deepcopy` refuses
    those, so they are detached.
    """
    detached = {
        id(value): value.detach().clone()
        for layer in module.modules()
        for value in (*vars(layer).values(), *layer._buffers.values())
        if isinstance(value, Tensor) and not value.is_leaf
    }
    try:
        return copy.deepcopy(module, detached)
    except Exception as error:
        raise GibbscertError(
            f"The model cannot be copied ({type(error).__name__}: {error}). Remove what "
            "copy.deepcopy fails on."
        ) from error


def host_copy(module: nn.Module) -> nn.Module:
    """Return a float32 copy on the CPU. The tensors in its plain attributes are moved too."""
    own = copy_of(module).float()
    move(own, torch.device("cpu"))
    return own


def _require_samplable(module: nn.Module) -> None:
    """Raise an error unless the module has real-valued parameters that a sampler can replace."""
    if not list(module.parameters()):
        raise GibbscertError("The model has no parameters, so there is nothing to certify.")
    for name, layer in module.named_modules():
        if isinstance(layer, torch.jit.ScriptModule):
            raise GibbscertError(
                f"{f'The layer {name!r}' if name else 'The model'} is a TorchScript module, whose "
                "weights cannot be swapped. Pass the module from before torch.jit.script or trace."
            )
    for name, parameter in module.named_parameters():
        if parameter.is_meta:
            raise GibbscertError(
                f"The parameter {name!r} is on the meta device. Build the model on a real one."
            )
        if not parameter.is_floating_point():
            raise GibbscertError(
                f"The parameter {name!r} has the type {parameter.dtype}, and only real weights can "
                "be sampled. If it is a constant, register it as a buffer."
            )


def adopted(module: nn.Module) -> nn.Module:
    """Return an unwrapped float32 copy on the CPU, or raise an error if it cannot be sampled."""
    _require_samplable(module)
    own = host_copy(_inner(module))
    for layer in list(own.modules()):
        for name, child in layer._modules.items():
            if child is not None:
                layer._modules[name] = _inner(child)
        if isinstance(layer, nn.TransformerEncoder):
            # Without autograd it would zero the padded places, and so be another function.
            layer.enable_nested_tensor = layer.use_nested_tensor = False
    return own


def _moved_tensor(tensor: Tensor, device: torch.device) -> Tensor:
    """Return the tensor on `device`.

    A parameter stays one, so that the checks still recognise a weight that is not registered.
    """
    if tensor.is_meta or (moved := tensor.to(device)) is tensor:
        return tensor
    if isinstance(tensor, nn.Parameter):
        return nn.Parameter(moved, tensor.requires_grad)
    return moved.detach()


def _moved(value: Any, device: torch.device, seen: dict[int, tuple[Any, Any]]) -> Any:
    """Return `value` with every tensor in it on `device`.

    Lists and dicts are changed in place, since layers may share one to pass values on. `seen` maps
    an id to its value and what became of it. It holds the value so that the id is not reused.
    """
    if id(value) in seen:
        return seen[id(value)][1]
    seen[id(value)] = value, value
    if isinstance(value, Tensor):
        seen[id(value)] = value, _moved_tensor(value, device)
    elif isinstance(value, dict | list):
        for key, each in list(value.items() if isinstance(value, dict) else enumerate(value)):
            if (moved := _moved(each, device, seen)) is not each:
                value[key] = moved
    elif isinstance(value, tuple):
        parts = [_moved(each, device, seen) for each in value]
        if any(map(operator.is_not, parts, value)):
            seen[id(value)] = value, getattr(value, "_make", type(value))(parts)
    return seen[id(value)][1]


def move(module: nn.Module, device: torch.device) -> None:
    """Move the module to `device`, with the tensors in plain attributes that `module.to` leaves."""
    module.to(device)
    _moved([vars(layer) for layer in module.modules()], device, {})


@torch.no_grad()
def fill_lazy_layers(module: nn.Module, x: Tensor) -> None:
    """Give lazy layers their shapes, by a call on rows like those that they will meet."""
    if any(map(nn.parameter.is_lazy, (*module.parameters(), *module.buffers()))):
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(0)
            module.eval()(x.clone())
    if lazy := [name for name, p in module.named_parameters() if nn.parameter.is_lazy(p)]:
        raise GibbscertError(
            f"The lazy parameter {lazy[0]!r} is never used, so it has no shape. Remove its layer."
        )


def embeds(module: nn.Module) -> bool:
    """Return whether the module has an embedding layer, and so wants whole numbers as indices.

    A TorchScript layer keeps only the name of its class.
    """
    return any(
        isinstance(layer, nn.Embedding | nn.EmbeddingBag)
        or getattr(layer, "original_name", None) in ("Embedding", "EmbeddingBag")
        for layer in module.modules()
    )


def frozen_names(module: nn.Module) -> list[str]:
    """Return the names of the parameters that need no gradient, or raise an error if all are so."""
    names = [name for name, parameter in module.named_parameters() if not parameter.requires_grad]
    if len(names) == len(list(module.parameters())):
        raise GibbscertError(
            "Every parameter of the model is frozen, so there is nothing to sample. Call "
            ".requires_grad_() on those to be sampled, or bound the model as it is with `audit`."
        )
    return names


def freeze(module: nn.Module, names: Collection[str]) -> None:
    """Turn the named parameters into buffers, in place. Parameters that are tied stay so."""
    values = {id(p): p.detach() for name, p in module.named_parameters() if name in names}
    for layer in module.modules():
        for name, parameter in list(layer.named_parameters("", False, remove_duplicate=False)):
            if id(parameter) in values:
                delattr(layer, name)
                layer.register_buffer(name, values[id(parameter)])


def frozen_layers(module: nn.Module, names: Collection[str], prefix: str = "") -> Iterator[str]:
    """Yield, after `freeze`, the outermost layers that hold some of `names` and nothing sampled."""
    for own, layer in module.named_children():
        name = f"{prefix}{own}"
        if not any(each.startswith(f"{name}.") for each in names):
            continue
        if isinstance(layer, nn.ModuleList | nn.ModuleDict) or list(layer.parameters()):
            yield from frozen_layers(layer, names, f"{name}.")
        else:
            yield name
