"""Treat a module's weights as one flat vector, and match settings to its parameters' names."""

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import Any

import torch
from torch import Tensor, nn
from torch.func import functional_call

from gibbscert.base.errors import GibbscertError, suggestion
from gibbscert.nn.scores import logits_of


class Layout:
    """This lays a module's parameters out in one vector, in the order of `named_parameters`."""

    def __init__(self, module: nn.Module) -> None:
        """Put the module into evaluation mode, and note each parameter's name and shape."""
        self.module = module.eval()  # the mode in which a certified network is deployed
        self.shapes = {name: p.shape for name, p in module.named_parameters()}
        self.sizes = [shape.numel() for shape in self.shapes.values()]
        self.size = sum(self.sizes)
        # Each place that holds a parameter, once. `functional_call` would find tied ones itself,
        # but it swaps those of a layer with two names twice, and then fails to put them back.
        names = {id(parameter): name for name, parameter in module.named_parameters()}
        self._places = {
            place: names[id(parameter)]
            for prefix, layer in module.named_modules()
            for place, parameter in layer.named_parameters(prefix, False, remove_duplicate=False)
        }

    def split(self, weights: Tensor) -> dict[str, Tensor]:
        """Return views of `weights` [..., size] by parameter name. Leading axes are kept."""
        parts = weights.split(self.sizes, -1)
        return {
            name: part.reshape((*weights.shape[:-1], *shape))
            for (name, shape), part in zip(self.shapes.items(), parts, strict=True)
        }

    def flatten(self) -> Tensor:
        return torch.cat([p.detach().flatten() for p in self.module.parameters()])

    @torch.no_grad()
    def set_weights(self, weights: Tensor) -> None:
        """Copy `weights` into the module's own parameters."""
        parts = self.split(weights)
        for name, parameter in self.module.named_parameters():
            parameter.copy_(parts[name])

    def logits(self, weights: Tensor, x: Tensor) -> Tensor:
        """Return the module's logits [rows, classes] with `weights` in place of its own.

        The module gets a copy of the rows, since a layer may work in place.
        """
        parts = self.split(weights)
        values = {place: parts[name] for place, name in self._places.items()}
        return logits_of(functional_call(self.module, values, (x.clone(),), tie_weights=False), x)


def matches(name: str, pattern: str) -> bool:
    """Return whether `pattern` is the name, a layer that holds it, or a glob such as `*.bias`."""
    return fnmatchcase(name, pattern) or name.startswith(f"{pattern}.")


def by_name(key: str, setting: Any, names: Collection[str]) -> dict[str, Any]:
    """Return the value of a setting for each parameter that it applies to.

    A single value applies to all. In a mapping from patterns to values, the longest pattern that
    matches a name counts. Errors cite the config `key`.
    """
    if not isinstance(setting, Mapping):
        return dict.fromkeys(names, setting)
    found: dict[str, Any] = {}
    for pattern in sorted(setting, key=lambda pattern: (len(pattern), pattern)):
        if not (own := [name for name in names if matches(name, pattern)]):
            raise GibbscertError(
                f"{key}: {pattern!r} matches no parameter that it can apply to. "
                f"{suggestion(pattern, names)}"
            )
        found |= dict.fromkeys(own, setting[pattern])
    return found
