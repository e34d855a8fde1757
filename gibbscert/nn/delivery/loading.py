"""Load the network that a certificate is about, as `gibbscert.load`."""

import os
from pathlib import Path

from torch import nn

from gibbscert.nn.delivery.mean_field import assemble_mean_field
from gibbscert.nn.delivery.network import CertifiedNetwork, assemble, assemble_randomised
from gibbscert.nn.delivery.stored import certified_network, delivering_folder, named_folder
from gibbscert.nn.usermodules.stored_prior import Own


def load(
    path: str | os.PathLike[str],
    model: nn.Module | None = None,
    *,
    method: str | None = None,
    prior_map: nn.Module | None = None,
) -> CertifiedNetwork:
    """Return the certified network in the result at `path`, with its preprocessing.

    By default it is the model that `predict` uses, and `method` names another method's. That of
    "gibbs" picks one of the drawn networks at random for each row. That of "mfvi" draws from the
    mean-field posterior, and needs `prior_map` if that was given as an object.

    The files hold numbers and JSON, and nothing is unpickled. A network from `model.factory` is
    rebuilt by importing that factory, unless `model` supplies the architecture.
    """
    folder = delivering_folder(Path(path)) if method is None else named_folder(Path(path), method)
    if method == "mfvi":
        return assemble_mean_field(folder, Own(model, prior_map))
    stored = certified_network(folder, method)
    return (assemble_randomised if method == "gibbs" else assemble)(stored, model)
