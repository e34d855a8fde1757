"""`gibbscert.load`: the network that a certificate is about."""

import os
from pathlib import Path
from typing import Any

from torch import nn

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.certificate import WITH_NETWORK, delivered_by, read_certificate
from gibbscert.artifacts.files import damaged, read_json
from gibbscert.errors import GibbscertError
from gibbscert.models.certified import CertifiedNetwork, assemble


def delivering_folder(path: Path) -> Path:
    """The one with network.h5 and its certificate."""
    if (path / "network.h5").is_file():
        return path
    for folder in (path, path / "results" / "model"):
        whole, methods = folder / "certificate.json", list(WITH_NETWORK)
        if whole.is_file() and (delivered := read_json(whole).get("delivered")) in WITH_NETWORK:
            methods = [delivered]
        if built := [folder / m for m in methods if (folder / m / "network.h5").is_file()]:
            return next((each for each in built if _asked_for(each)), built[0])
    raise GibbscertError(
        f"{path} holds no certified network. Give results/<experiment> once its "
        "annealed/certificate.json is built, or the --out folder of `gibbscert certify`."
    )


def _asked_for(folder: Path) -> bool:
    config = read_json(folder / "certificate.json").get("provenance", {}).get("config", {})
    return bool(config.get("deliver") == folder.name)


def certified_network(folder: Path) -> hdf5.Artifact:
    """network.h5, if the certificate beside it is about it."""
    stored, file = hdf5.read(folder / "network.h5", "network"), folder / "certificate.json"
    certificate: Any = read_certificate(file)
    try:
        certified = certificate["methods"][delivered_by(certificate)]["network_digest"]
    except (KeyError, TypeError):
        raise damaged(file, "it has no network_digest") from None
    if hdf5.content_digest(stored.arrays, stored.meta) != certified:
        raise GibbscertError(
            f"{folder / 'network.h5'} is not the network that the certificate is about. "
            "Delete it and run the workflow again."
        )
    return stored


def load(path: str | os.PathLike[str], model: nn.Module | None = None) -> CertifiedNetwork:
    """The network that the result in `path` delivers, with its preprocessing.

    The files hold numbers and JSON, and nothing is unpickled. A network from `model.factory` is
    rebuilt by importing that factory, unless `model` supplies the architecture.
    """
    return assemble(certified_network(delivering_folder(Path(path))), model)
