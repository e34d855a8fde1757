"""`gibbscert.load`: the network that a certificate is about."""

import os
from pathlib import Path

from torch import nn

from gibbscert.delivery.network import CertifiedNetwork, assemble
from gibbscert.delivery.randomised import assemble_randomised
from gibbscert.delivery.stored import certified_network, delivering_folder, named_folder


def load(
    path: str | os.PathLike[str], model: nn.Module | None = None, *, method: str | None = None
) -> CertifiedNetwork:
    """The network that the result in `path` delivers, or that of `method`, with its preprocessing.
    That of `gibbs` picks one of the drawn networks at random for each row.

    The files hold numbers and JSON, and nothing is unpickled. A network from `model.factory` is
    rebuilt by importing that factory, unless `model` supplies the architecture.
    """
    folder = delivering_folder(Path(path)) if method is None else named_folder(Path(path), method)
    stored = certified_network(folder, method)
    return (assemble_randomised if method == "gibbs" else assemble)(stored, model)
