"""Whether a module wants its whole numbers as indices."""

from torch import nn


def embeds(module: nn.Module) -> bool:
    """A TorchScript layer keeps only the name of its class."""
    return any(
        isinstance(layer, nn.Embedding | nn.EmbeddingBag)
        or getattr(layer, "original_name", None) in ("Embedding", "EmbeddingBag")
        for layer in module.modules()
    )
