"""The certified network, as a plain torch module."""

import copy
import os
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.files import read_json
from gibbscert.data.new_rows import encode
from gibbscert.errors import GibbscertError
from gibbscert.models.checks import require_signature
from gibbscert.models.layout import Layout
from gibbscert.models.networks import GIVEN, build_network
from gibbscert.models.preprocessing import Preprocessing


class CertifiedNetwork(nn.Module):
    """Raw rows to logits. `classes[i]` names logit i."""

    def __init__(
        self, network: nn.Module, preprocessing: Preprocessing, meta: dict[str, Any]
    ) -> None:
        super().__init__()
        self.preprocessing, self.network = preprocessing, network
        self.classes: list[str] = meta["classes"]
        self.description = meta

    def encode(self, table: Any) -> Tensor:
        """Raw rows from a data frame or a file with the columns that were certified."""
        return torch.tensor(encode(table, self.description)[0])

    def forward(self, raw: Tensor) -> Tensor:
        x, like = self.preprocessing(raw), next(self.network.parameters())
        logits: Tensor = self.network(x.to(like) if x.is_floating_point() else x.to(like.device))
        return logits


def annealed_folder(path: str | os.PathLike[str]) -> Path:
    """From an experiment's folder, or from the folder that `gibbscert certify` wrote."""
    for inner in ("annealed", "results/model/annealed"):
        if (Path(path) / inner / "network.h5").is_file():
            return Path(path) / inner
    raise GibbscertError(
        f"{path} holds no certified network. Give results/<experiment> once its "
        "annealed/certificate.json is built, or the --out folder of `gibbscert certify`."
    )


def assemble(stored: hdf5.Artifact, model: nn.Module | None) -> CertifiedNetwork:
    meta = stored.meta
    preprocessing = Preprocessing(meta["raw_shape"], meta["preprocessing"])
    if model is None and meta["model"]["factory"] == GIVEN:
        raise GibbscertError(
            "This network's architecture was given as a Python object, and only its weights are "
            "stored. Pass a module of the same architecture: load(folder, model=...)."
        )
    shape = preprocessing(torch.zeros(1, *meta["raw_shape"])).shape[1:]
    with torch.random.fork_rng(devices=[]):
        built = (
            build_network(meta["model"], shape, len(meta["classes"])) if model is None else model
        )
    module = copy.deepcopy(built).float().cpu()
    layout, buffers = Layout(module), stored.group("buffers")
    if (
        layout.size != len(stored["weights"])
        or dict(module.named_buffers()).keys() != buffers.keys()
    ):
        raise GibbscertError(
            f"The stored network has {len(stored['weights'])} weights and {len(buffers)} buffers, "
            "which do not fit this module. Use the architecture that was certified."
        )
    values = layout.split(torch.from_numpy(stored["weights"]))
    values |= {name: torch.from_numpy(array) for name, array in buffers.items()}
    with torch.no_grad():
        for name, tensor in (*module.named_parameters(), *module.named_buffers()):
            tensor.copy_(values[name])
    require_signature(layout, stored.group("signature"))
    return CertifiedNetwork(module, preprocessing, meta).eval()


def load(path: str | os.PathLike[str], model: nn.Module | None = None) -> CertifiedNetwork:
    """The network that the annealed certificate in `path` is about, with its preprocessing.

    The files hold numbers and JSON, and nothing is unpickled. A network from `model.factory` is
    rebuilt by importing that factory, unless `model` supplies the architecture.
    """
    folder = Path(path) if (Path(path) / "network.h5").is_file() else annealed_folder(path)
    stored = hdf5.read(folder / "network.h5", "network")
    certified = read_json(folder / "certificate.json")["methods"]["annealed"]["network_digest"]
    if hdf5.content_digest(stored.arrays, stored.meta) != certified:
        raise GibbscertError(
            f"{folder / 'network.h5'} is not the network that the certificate is about. "
            "Delete it and run the workflow again."
        )
    return assemble(stored, model)
