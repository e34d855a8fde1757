"""The last check before a certificate: the stored network, loaded and called as its user will."""

import tempfile
import warnings
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from gibbscert.artifacts import hdf5
from gibbscert.errors import GibbscertError
from gibbscert.models.certified import assemble
from gibbscert.models.networks import build_network
from gibbscert.models.preprocessing import network_inputs
from gibbscert.models.scores import agree, unsure_or_wrong
from gibbscert.models.signature import restored
from gibbscert.runtime.job import Job
from gibbscert.stages.spec import Claim, OnNetwork

BATCH = 333  # unlike any that a sampler uses


def _batches(network: nn.Module, raw: np.ndarray) -> Iterator[Tensor]:
    for start in range(0, len(raw), BATCH):
        yield network(torch.tensor(raw[start : start + BATCH])).detach()


@torch.no_grad()
def _sampled_logits(job: Job[OnNetwork, Claim], network: hdf5.Artifact) -> Tensor:
    """By the samplers' route: their inputs, and weights swapped into the prior's module."""
    data, prior = hdf5.read(job.inputs.rows, "data"), hdf5.read(job.inputs.prior, "prior")
    x, _ = network_inputs(data, "train")
    module = job.module
    if module is None:
        module = build_network(prior.meta["model"], x.shape[1:], len(data.meta["classes"]))
    layout = restored(module, len(prior["mean"]), prior.group("buffers"), prior.group("signature"))
    weights = torch.tensor(network["weights"])
    return torch.cat([layout.logits(weights, block) for block in x.split(1000)])


def delivered_error(
    job: Job[OnNetwork, Claim], network: hdf5.Artifact, raw: hdf5.Artifact
) -> float:
    """The share of raw rows that it gets wrong or nearly ties on, with autograd or without."""
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "network.h5"
        hdf5.write(file, "network", network.arrays, network.meta)
        loaded = assemble(hdf5.read(file, "network"), job.module)
    sampled, delivered = _sampled_logits(job, network), []
    for mode in (torch.no_grad, torch.enable_grad):
        with mode(), warnings.catch_warnings(action="ignore"):  # a batch's scale may stand out
            delivered.append(torch.cat(list(_batches(loaded, raw["train/x"]))))
        if not agree(sampled, delivered[-1]):
            raise GibbscertError(
                "The stored network's logits differ by more than rounding from those that were "
                "sampled, so no certificate is given. The model must be one function of a row and "
                "its weights, in any batch and with or without autograd."
            )
    wrong = unsure_or_wrong([sampled, *delivered], torch.from_numpy(raw["train/y"]))
    return float(wrong.double().mean())
