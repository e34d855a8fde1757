"""Build networks from their description in the config."""

import math
from collections.abc import Mapping, Sequence
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn

from gibbscert.base.errors import GibbscertError
from gibbscert.nn.building import built_by
from gibbscert.nn.convolutions import Convolution
from gibbscert.nn.features.steps import with_periodic

GIVEN = "(given in Python)"  # as `factory`, marks a module that was passed to `certify`
ACTIVATIONS: dict[str, type[nn.Module]] = {
    "relu": nn.ReLU,
    "tanh": nn.Tanh,
    "sigmoid": nn.Sigmoid,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
}
SHORTEST = 1e-3  # a row of features that is shorter, such as a blank image's, is not stretched
Options = Mapping[str, Any]
_OPTIONS = ("activation", "conv", "periodic", "bias", "unit_length", "ends")


class Periodic(nn.Module):
    """This layer appends sines and cosines of a row's numbers, as `model.periodic` asks.

    With them a small network can fit a function that turns sharply.
    """

    columns: Tensor
    frequencies: Tensor

    def __init__(self, inputs: int, options: Mapping[str, Any]) -> None:
        """Keep the columns and frequencies that `options` name, for rows of `inputs` numbers."""
        super().__init__()
        columns = range(inputs) if options["columns"] is None else options["columns"]
        if max(columns) >= inputs:
            raise GibbscertError(
                f"model.periodic.columns has {max(columns)}, and a row has {inputs} inputs, "
                "counted from 0."
            )
        self.amplitude: float = options["amplitude"]
        self.outputs = inputs + 2 * len(columns) * len(options["frequencies"])
        self.register_buffer("columns", torch.tensor(list(columns)))
        self.register_buffer("frequencies", torch.tensor(options["frequencies"]))

    def forward(self, x: Tensor) -> Tensor:
        features: Tensor = with_periodic(x, self.columns, self.frequencies, self.amplitude)
        return features


class Ends(nn.Module):
    """This layer puts the two ends of an interval before a regression's prediction.

    They lie `multiples` of the error's expected size from it. The logarithm of that size is linear
    in the `features`, and stays within the `limits` that the training rows showed.
    """

    def __init__(self, inputs: int) -> None:
        super().__init__()
        self.limits, self.multiples = nn.Parameter(torch.zeros(2)), nn.Parameter(torch.zeros(2))
        self.log_size = nn.Linear(2 * (inputs + 1), 1)

    @staticmethod
    def features(x: Tensor, value: Tensor) -> Tensor:
        """Return the prediction and the flat inputs, and then their absolute values."""
        both = torch.cat([value, x], 1)
        return torch.cat([both, both.abs()], 1)

    def forward(self, x: Tensor, value: Tensor) -> Tensor:
        logs = self.log_size(self.features(x, value))
        size = torch.minimum(torch.maximum(logs, self.limits[:1]), self.limits[1:]).exp()
        return torch.cat([value + size * self.multiples, value], 1)


class Network(nn.Module):
    """This is the built-in network: a multi-layer perceptron, optionally behind convolutions."""

    ends: Ends  # only a regression with intervals has it

    def __init__(
        self,
        input_shape: Sequence[int],
        classes: int,
        hidden: Sequence[int],
        activation: str = "relu",
        conv: Options | Sequence[Options] | None = None,
        *,
        periodic: Options | None = None,
        bias: bool = True,
        unit_length: bool = False,
        ends: bool = False,
    ) -> None:
        """Build the layers for rows of `input_shape`. The options are the config's `model` keys."""
        super().__init__()
        self.activation, self.unit_length = ACTIVATIONS[activation](), unit_length
        if conv and len(input_shape) not in (2, 3):
            raise GibbscertError(
                "model.conv needs images, [height, width] or [channels, height, width], but "
                f"rows have shape {list(input_shape)}. Remove model.conv or reshape the data."
            )
        shape = self.image_shape = (1, *input_shape)[-3:] if conv else tuple(input_shape)
        self.convolutions = nn.ModuleList()
        for options in [conv] if isinstance(conv, Mapping) else conv or ():
            layer = Convolution(shape, options, ACTIVATIONS[activation](), bias)
            self.convolutions.append(layer)
            shape = layer.output_shape
        self.channels = shape[0]  # the channels that the last convolution gives, if there is one
        self.periodic = Periodic(math.prod(shape), periodic) if periodic else None
        widths = [self.periodic.outputs if self.periodic else math.prod(shape), *hidden, classes]
        self.layers = nn.ModuleList(nn.Linear(a, b, bias) for a, b in pairwise(widths))
        if ends:
            self.ends = Ends(math.prod(input_shape))

    def dense_inputs(self, x: Tensor) -> Tensor:
        """Return the inputs of the first dense layer: flat rows, with any periodic features."""
        return self.periodic.forward(x.flatten(1)) if self.periodic else x.flatten(1)

    def forward(self, x: Tensor) -> Tensor:
        """Return the logits [rows, classes]. With `ends`, return an interval and a prediction."""
        rows = x
        if self.convolutions:
            x = x.reshape(-1, *self.image_shape)
            for layer in self.convolutions:
                x = layer(x)
            x = x.permute(0, 2, 3, 1)
        x = self.dense_inputs(x)
        if self.unit_length:
            x = x - x.mean(1, keepdim=True)
            x = x * (x.square().sum(1, keepdim=True) + SHORTEST**2).rsqrt()
        for depth, layer in enumerate(self.layers):
            x = layer(self.activation(x) if depth else x)
        return self.ends.forward(rows.flatten(1), x) if hasattr(self, "ends") else x


def build_network(model: Mapping[str, Any], input_shape: Sequence[int], classes: int) -> nn.Module:
    """Return the module that a config's `model` section describes. A regression has one output."""
    classes = max(1, classes)
    if model.get("factory"):
        offered = {"input_shape": tuple(input_shape), "classes": classes}
        return built_by("model.factory", model["factory"], offered)
    options = {key: model[key] for key in _OPTIONS if key in model}
    with torch.random.fork_rng(devices=[]):  # its first weights are never used
        return Network(input_shape, classes, model["hidden"], **options)
