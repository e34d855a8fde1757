"""Load the mean-field posterior as the randomised predictor that its certificate is about."""

from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.certificate.schema import read_certificate
from gibbscert.nn.delivery.network import CertifiedNetwork, require_architecture
from gibbscert.nn.features.preprocessing import Preprocessing
from gibbscert.nn.layout import Layout
from gibbscert.nn.prior import Prior
from gibbscert.nn.usermodules.copies import copy_of
from gibbscert.nn.usermodules.stored_prior import Own, stored_prior
from gibbscert.sampling.precision import torch_defaults


class _Drawing(nn.Module):
    """This module draws weights anew at each call, from torch's generator."""

    mean: Tensor
    scale: Tensor

    def __init__(self, layout: Layout, prior: Prior, posterior: hdf5.Artifact) -> None:
        super().__init__()
        self.module, self.layout, self.prior = layout.module, layout, prior
        self.mean, self.scale = (torch.tensor(posterior[key]) for key in ("mean", "scale"))

    def weights(self) -> Tensor:
        latent = torch.addcmul(self.mean, self.scale, torch.randn_like(self.mean))
        return self.prior.weights(latent[None])[0].to(next(self.module.parameters()))

    def forward(self, x: Tensor) -> Tensor:
        return self.layout.logits(self.weights(), x)


class MeanFieldNetwork(CertifiedNetwork):
    """This module maps raw rows to logits, by a new draw from the mean-field posterior each
    call.

    The certificate is on the mean error of the draws. It says nothing of one of them, of their vote
    or of the network at `mean`.

    Examples
    --------
    The examples of the properties and methods continue this one.

    >>> import numpy as np, torch, gibbscert
    >>> x = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = (x[:, 0] > 0).astype(int)
    >>> model = torch.nn.Linear(2, 2)
    >>> quick = {"prior": {"variance": 1}, "anneal": {"steps": 12, "pilot_steps": 8}}
    >>> quick |= {"mfvi": {"epochs": 2, "draws": 20}}
    >>> _ = gibbscert.certify(model, x, y, methods=["mfvi"], out="run", **quick)
    >>> network = gibbscert.load("run", model, method="mfvi")
    >>> network(x[:5]).shape
    torch.Size([5, 2])
    """

    network: _Drawing

    @property
    def mean(self) -> Tensor:
        """Return the posterior's mean of the weights or, under a prior's map, of its inputs z.

        Returns
        -------
        torch.Tensor

        Examples
        --------
        >>> network.mean.shape
        torch.Size([6])
        """
        return self.network.mean

    @property
    def scale(self) -> Tensor:
        """Return the posterior's standard deviation for each entry of `mean`.

        Returns
        -------
        torch.Tensor

        Examples
        --------
        >>> bool((network.scale > 0).all())
        True
        """
        return self.network.scale

    def draw(self) -> CertifiedNetwork:
        """Return one network with fixed weights, drawn from the posterior.

        Returns
        -------
        CertifiedNetwork

        Examples
        --------
        >>> drawn = network.draw()
        >>> torch.equal(drawn(x), drawn(x))
        True
        """
        layout = Layout(copy_of(self.network.module))
        layout.set_weights(self.network.weights())
        return CertifiedNetwork(layout.module, self.preprocessing, self.description).eval()


def _certified(file: Path, kind: str, digest: str) -> hdf5.Artifact:
    artifact = hdf5.read(file, kind)
    if hdf5.digest_again(artifact) != digest:
        raise GibbscertError(f"{file} is not the file that was certified. Run the workflow again.")
    return artifact


@torch_defaults()
def assemble_mean_field(folder: Path, own: Own) -> MeanFieldNetwork:
    """Return the predictor that is stored in `folder`, the mean-field method's own."""
    stages: Any = read_certificate(folder / "certificate.json")["provenance"]["stages"]
    name = "features" if "features" in stages else "data"
    rows = _certified(folder.parent / f"{name}.h5", "data", stages[name]["digest"]).meta
    prior = _certified(folder.parent / "prior.h5", "prior", stages["prior"]["digest"])
    posterior = _certified(folder / "posterior.h5", "posterior", stages["mfvi_train"]["digest"])
    meta = {**rows, "model": prior.meta["model"], "row_sizes": None}
    require_architecture(meta, own.module)
    preprocessing = Preprocessing(meta["raw_shape"], meta["preprocessing"])
    shape = preprocessing(torch.zeros(1, *meta["raw_shape"])).shape[1:]
    drawing = _Drawing(*stored_prior(prior, shape, meta, own), posterior)
    return MeanFieldNetwork(drawing, preprocessing, meta).eval()
