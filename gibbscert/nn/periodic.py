"""Sines and cosines of a row's numbers, with which a small network can turn sharply."""

from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from gibbscert.base.errors import GibbscertError
from gibbscert.nn.features.steps import with_periodic


class Periodic(nn.Module):
    """`options` are `model.periodic`."""

    columns: Tensor
    frequencies: Tensor

    def __init__(self, inputs: int, options: Mapping[str, Any]) -> None:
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
