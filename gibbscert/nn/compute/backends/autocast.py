"""The force of any module under float16 autocast, for a GPU's tensor cores."""

import torch
from torch import Tensor

from gibbscert.nn.compute.backends.autograd import Risk
from gibbscert.nn.compute.coordinates import Coordinates


class AutocastForce:
    """Autocast rounds a block's gradient to float16. A row's loss is at most 1 and a block has at
    most 16,384 rows, so that stays within float16's range for inputs of ordinary size."""

    name = "float16 autocast"

    def __init__(self, risk: Risk, coordinates: Coordinates) -> None:
        self.risk, self.coordinates = risk, coordinates

    def _logits_on(self, weights: Tensor, x: Tensor) -> Tensor:
        # A cast that is cached would outlive a graph's capture.
        with torch.autocast(x.device.type, torch.float16, cache_enabled=False):
            return self.risk.logits_on(weights, x).float()

    def total(self, weights: Tensor, ramp: Tensor | None = None) -> tuple[Tensor, Tensor]:
        return self.risk.total_through(self._logits_on, weights)
