"""Parameters that are not sampled. They become buffers, and so are constants like any other."""

from collections.abc import Collection, Iterator

from torch import nn

from gibbscert.base.errors import GibbscertError


def frozen_names(module: nn.Module) -> list[str]:
    names = [name for name, parameter in module.named_parameters() if not parameter.requires_grad]
    if len(names) == len(list(module.parameters())):
        raise GibbscertError(
            "Every parameter of the model is frozen, so there is nothing to sample. Call "
            ".requires_grad_() on those to be sampled, or bound the model as it is with `audit`."
        )
    return names


def freeze(module: nn.Module, names: Collection[str]) -> None:
    """In place. Parameters that are tied stay so."""
    values = {id(p): p.detach() for name, p in module.named_parameters() if name in names}
    for layer in module.modules():
        for name, parameter in list(layer.named_parameters("", False, remove_duplicate=False)):
            if id(parameter) in values:
                delattr(layer, name)
                layer.register_buffer(name, values[id(parameter)])


def frozen_layers(module: nn.Module, names: Collection[str], prefix: str = "") -> Iterator[str]:
    """After `freeze`: the outermost layers that hold some of `names`, and nothing sampled."""
    for own, layer in module.named_children():
        name = f"{prefix}{own}"
        if not any(each.startswith(f"{name}.") for each in names):
            continue
        if isinstance(layer, nn.ModuleList | nn.ModuleDict) or list(layer.parameters()):
            yield from frozen_layers(layer, names, f"{name}.")
        else:
            yield name
