"""Networks from their description in the config."""

import importlib
import inspect
import math
import sys
from collections.abc import Mapping, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional

from gibbscert.errors import GibbscertError
from gibbscert.models.factories import factory_folder

GIVEN = "(given in Python)"  # as `factory`, marks a module that was passed to `certify`
ACTIVATIONS: dict[str, type[nn.Module]] = {
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
}


class Network(nn.Module):
    """A multi-layer perceptron, optionally behind one convolution with sum pooling."""

    def __init__(
        self,
        input_shape: Sequence[int],
        classes: int,
        hidden: Sequence[int],
        activation: str = "relu",
        conv: Mapping[str, int] | None = None,
    ) -> None:
        super().__init__()
        self.activation = ACTIVATIONS[activation]()
        self.conv: nn.Conv2d | None = None
        self.pool = conv["pool"] if conv else 1
        width = math.prod(input_shape)
        if conv:
            if len(input_shape) not in (2, 3):
                raise GibbscertError(
                    "model.conv needs images, [height, width] or [channels, height, width], but "
                    f"rows have shape {list(input_shape)}. Remove model.conv or reshape the data."
                )
            channels, *sides = self.image_shape = (1, *input_shape)[-3:]
            pooled = [((s - conv["kernel"]) // conv["stride"] + 1) // self.pool for s in sides]
            if min(pooled) < 1:
                raise GibbscertError(
                    f"model.conv leaves nothing of a {sides[0]}×{sides[1]} image. "
                    "Lower its kernel, stride or pool."
                )
            self.conv = nn.Conv2d(channels, conv["filters"], conv["kernel"], conv["stride"])
            width = conv["filters"] * math.prod(pooled)
        widths = [width, *hidden, classes]
        self.layers = nn.ModuleList(map(nn.Linear, widths[:-1], widths[1:]))

    def forward(self, x: Tensor) -> Tensor:
        if self.conv is not None:
            x = self.activation(self.conv(x.reshape(-1, *self.image_shape)))
            # The sum over a window, over the root of its size, keeps the scale of the activations.
            x = (functional.avg_pool2d(x, self.pool) * self.pool).permute(0, 2, 3, 1)
        x = x.flatten(1)
        for depth, layer in enumerate(self.layers):
            x = layer(self.activation(x) if depth else x)
        return x


def _from_factory(name: str, input_shape: Sequence[int], classes: int) -> nn.Module:
    module, _, function = name.partition(":")
    folder = factory_folder()
    sys.path.insert(0, folder)
    try:
        factory = getattr(importlib.import_module(module), function)
    except Exception as error:
        raise GibbscertError(
            f"model.factory: cannot import {name!r} ({type(error).__name__}: {error}). "
            "Put the module in the current folder, or install it."
        ) from None
    finally:
        sys.path.remove(folder)
    offered = {"input_shape": tuple(input_shape), "classes": classes}
    wanted = inspect.signature(factory).parameters
    try:
        with torch.random.fork_rng(devices=[]):  # random constants must be the same in every job
            torch.default_generator.manual_seed(0)
            network = factory(**{key: value for key, value in offered.items() if key in wanted})
    except Exception as error:
        raise GibbscertError(
            f"model.factory: {name} failed ({type(error).__name__}: {error}). "
            "It may take the arguments input_shape and classes, and no others."
        ) from error
    if not isinstance(network, nn.Module):
        raise GibbscertError(
            f"model.factory: {name} returned a {type(network).__name__}, not a torch.nn.Module."
        )
    return network


def build_network(model: Mapping[str, Any], input_shape: Sequence[int], classes: int) -> nn.Module:
    """The module that the `model` section of a config describes."""
    if model.get("factory"):
        return _from_factory(model["factory"], input_shape, classes)
    activation = model.get("activation", "relu")
    with torch.random.fork_rng(devices=[]):  # its first weights are never used
        return Network(input_shape, classes, model["hidden"], activation, model.get("conv"))
