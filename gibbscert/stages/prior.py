"""prior.h5: the network and its prior, which all methods share."""

from collections.abc import Mapping, Sequence
from typing import Any

import torch

from gibbscert.artifacts import hdf5
from gibbscert.models.layout import Layout
from gibbscert.models.networks import build_network
from gibbscert.models.preprocessing import Preprocessing
from gibbscert.models.prior import Prior, fresh_mean, layer_scales
from gibbscert.stages.job import Job
from gibbscert.streams import Streams


def make_prior(
    job: Job, design: Mapping[str, Any], input_shape: Sequence[int], classes: int
) -> tuple[Layout, Prior]:
    """From the design, the seed and the shapes alone."""
    streams = Streams(job.settings["seed"], "prior")
    with torch.random.fork_rng(devices=[]):
        torch.default_generator.manual_seed(int(streams.generator("module").integers(2**32)))
        module = job.module or build_network(design["model"], input_shape, classes)
    layout = Layout(module)
    if design["mean"] == "pretrained":
        mean = layout.flatten()
    else:
        mean = fresh_mean(layout, streams.generator("mean")) * (design["mean"] == "fresh")
    return layout, Prior(mean, layer_scales(layout, design["variance"]))


def write_prior(
    job: Job, design: Mapping[str, Any], layout: Layout, prior: Prior, **meta: Any
) -> None:
    arrays = {"mean": prior.mean.cpu().numpy(), "scale": prior.scale.cpu().numpy()}
    arrays |= {f"buffers/{name}": b.cpu().numpy() for name, b in layout.module.named_buffers()}
    counts = {"parameters": layout.size, "candidates": len(job.settings["designs"])}
    job.write("prior", arrays, {**design, **counts, **meta})


def run(job: Job) -> None:
    data = hdf5.read(job.inputs[0], "data", only=()).meta
    blank = torch.zeros(1, *data["raw_shape"])
    shape = Preprocessing(data["raw_shape"], data["preprocessing"])(blank).shape[1:]
    [design] = job.settings["designs"]
    write_prior(job, design, *make_prior(job, design, shape, len(data["classes"])))
