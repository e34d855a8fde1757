"""The predictor that picks one of several networks at random."""

from collections.abc import Sequence

import torch
from torch import Tensor, nn

from gibbscert.base import hdf5
from gibbscert.nn.delivery.network import CertifiedNetwork, assemble
from gibbscert.nn.outputs import logits_of


class RandomChoice(nn.ModuleList):
    """A network is picked for each row anew, by torch's generator. Averaging the logits or
    voting would be another predictor, which the certificate is not about."""

    def forward(self, x: Tensor) -> Tensor:
        chosen = torch.randint(len(self), (len(x),), device=x.device)
        logits = torch.stack([logits_of(network(x.clone()), x) for network in self])
        return logits[chosen, torch.arange(len(x), device=x.device)]


class RandomisedNetwork(CertifiedNetwork):
    """Raw rows to logits, each row by one of `networks`."""

    def __init__(self, networks: Sequence[CertifiedNetwork]) -> None:
        choice, first = RandomChoice([each.network for each in networks]), networks[0]
        super().__init__(choice, first.preprocessing, first.description)

    @property
    def networks(self) -> list[CertifiedNetwork]:
        shared = self.preprocessing, self.description
        return [CertifiedNetwork(each, *shared).eval() for each in self.network.children()]


def assemble_randomised(stored: hdf5.Artifact, model: nn.Module | None) -> RandomisedNetwork:
    """`stored` has a row of weights for each network."""
    each = (hdf5.Artifact({**stored.arrays, "weights": w}, stored.meta) for w in stored["weights"])
    return RandomisedNetwork([assemble(one, model) for one in each]).eval()
