"""A module's weights as one flat vector."""

import torch
from torch import Tensor, nn
from torch.func import functional_call


class Layout:
    """The parameters of a module, in the order of `named_parameters`, flattened and joined."""

    def __init__(self, module: nn.Module) -> None:
        self.module = module.eval()  # the mode in which a certified network is deployed
        self.shapes = {name: p.shape for name, p in module.named_parameters()}
        self.sizes = [shape.numel() for shape in self.shapes.values()]
        self.size = sum(self.sizes)

    def split(self, weights: Tensor) -> dict[str, Tensor]:
        """Views of `weights` [..., size] by parameter name; leading axes are kept."""
        parts = weights.split(self.sizes, -1)
        return {
            name: part.reshape((*weights.shape[:-1], *shape))
            for (name, shape), part in zip(self.shapes.items(), parts, strict=True)
        }

    def flatten(self) -> Tensor:
        return torch.cat([p.detach().flatten() for p in self.module.parameters()])

    def logits(self, weights: Tensor, x: Tensor) -> Tensor:
        """The module's output [rows, classes] with one vector of weights in place of its own."""
        logits: Tensor = functional_call(self.module, self.split(weights), (x,))
        return logits
