"""Load the network that a certificate is about, as `gibbscert.load`."""

import os
from pathlib import Path

from torch import nn

from gibbscert.nn.delivery.mean_field import assemble_mean_field
from gibbscert.nn.delivery.network import CertifiedNetwork, assemble, assemble_randomised
from gibbscert.nn.delivery.stored import certified_network, named_folder, predicting_model_folder
from gibbscert.nn.usermodules.stored_prior import Own


def load(
    path: str | os.PathLike[str],
    model: nn.Module | None = None,
    *,
    method: str | None = None,
    prior_map: nn.Module | None = None,
) -> CertifiedNetwork:
    """Return the certified network of a result, with its preprocessing.

    The files hold numbers and JSON, so nothing is unpickled. Weights that the certificate is not
    about are refused. A network from the config's `model.factory` is rebuilt by importing that
    factory, unless `model` gives the architecture.

    Parameters
    ----------
    path : str or path
        The folder results/<experiment>, or the one that `certify` wrote.
    model : torch.nn.Module, optional
        A module of the same architecture, if the network was your own.
    method : {"annealed", "holdout", "gibbs", "mfvi"}, optional
        The method whose predictor to load. By default it is the model that `predict` uses. Choosing
        another after seeing the bounds draws a warning, unless they are corrected for that choice.
    prior_map : torch.nn.Module, optional
        For "mfvi", the prior's map, if that was given as an object.

    Returns
    -------
    CertifiedNetwork
        A torch module from raw rows to logits. It is a `RandomisedNetwork` for "gibbs", and a
        `MeanFieldNetwork` for "mfvi".

    Examples
    --------
    >>> import numpy as np, torch, gibbscert
    >>> x = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = (x[:, 0] > 0).astype(int)
    >>> model = torch.nn.Linear(2, 2)
    >>> quick = {"holdout": {"steps": 100, "penalty": 0.1}}
    >>> _ = gibbscert.certify(model, x, y, measure="error", out="run", **quick)
    >>> network = gibbscert.load("run", model)
    >>> network(torch.tensor([[2.0, 0.0], [-2.0, 0.0]])).argmax(1).tolist()
    [1, 0]
    """
    folder = (
        predicting_model_folder(Path(path)) if method is None else named_folder(Path(path), method)
    )
    if method == "mfvi":
        return assemble_mean_field(folder, Own(model, prior_map))
    stored = certified_network(folder, method)
    return (assemble_randomised if method == "gibbs" else assemble)(stored, model)
