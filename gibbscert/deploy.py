"""`gibbscert.load`: the network that a certificate is about."""

import os
from pathlib import Path

from torch import nn

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.files import damaged, read_json
from gibbscert.errors import GibbscertError
from gibbscert.models.certified import CertifiedNetwork, assemble


def annealed_folder(path: str | os.PathLike[str]) -> Path:
    """From an experiment's folder, or from the folder that `gibbscert certify` wrote."""
    for inner in ("annealed", "results/model/annealed"):
        if (Path(path) / inner / "network.h5").is_file():
            return Path(path) / inner
    raise GibbscertError(
        f"{path} holds no certified network. Give results/<experiment> once its "
        "annealed/certificate.json is built, or the --out folder of `gibbscert certify`."
    )


def certified_network(folder: Path) -> hdf5.Artifact:
    """network.h5, if the certificate beside it is about it."""
    stored, file = hdf5.read(folder / "network.h5", "network"), folder / "certificate.json"
    try:
        certified = read_json(file)["methods"]["annealed"]["network_digest"]
    except (KeyError, TypeError):
        raise damaged(file, "it has no methods.annealed.network_digest") from None
    if hdf5.content_digest(stored.arrays, stored.meta) != certified:
        raise GibbscertError(
            f"{folder / 'network.h5'} is not the network that the certificate is about. "
            "Delete it and run the workflow again."
        )
    return stored


def load(path: str | os.PathLike[str], model: nn.Module | None = None) -> CertifiedNetwork:
    """The network that the annealed certificate in `path` is about, with its preprocessing.

    The files hold numbers and JSON, and nothing is unpickled. A network from `model.factory` is
    rebuilt by importing that factory, unless `model` supplies the architecture.
    """
    folder = Path(path) if (Path(path) / "network.h5").is_file() else annealed_folder(path)
    return assemble(certified_network(folder), model)
