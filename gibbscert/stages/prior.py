"""prior.h5: the network and its prior, which all methods share."""

import copy
from collections.abc import Mapping
from typing import Any

import torch
from torch import Tensor, nn

from gibbscert.artifacts import hdf5
from gibbscert.errors import GibbscertError
from gibbscert.memory import require_memory
from gibbscert.models.checks import forget_statistics, outputs_of, signature
from gibbscert.models.devices import repeatable_arithmetic
from gibbscert.models.layout import Layout
from gibbscert.models.networks import build_network
from gibbscert.models.preprocessing import Preprocessing
from gibbscert.models.prior import Prior, fresh_mean, layer_scales
from gibbscert.stages.job import Job
from gibbscert.streams import Streams

BYTES_PER_WEIGHT = 500  # positions, momenta, gradients, the metric's knots and the checkpoints
BYTES_PER_INPUT = 20
Description = Mapping[str, Any]


def _probe(data: Description, streams: Streams) -> Tensor:
    """Made-up rows in the form that the network takes."""
    raw = 2 * streams.generator("probe").random((8, *data["raw_shape"]))
    probe: Tensor = Preprocessing(data["raw_shape"], data["preprocessing"])(torch.from_numpy(raw))
    return probe


def _module(job: Job, model: Description, data: Description, probe: Tensor) -> nn.Module:
    shape, classes = probe.shape[1:], len(data["classes"])
    with torch.device("cpu" if model["factory"] else "meta"):  # sized before it takes any memory
        module = (
            build_network(model, shape, classes)
            if job.module is None
            else copy.deepcopy(job.module)
        )
    size = sum(parameter.numel() for parameter in module.parameters())
    require_memory(
        BYTES_PER_WEIGHT * size + BYTES_PER_INPUT * data["n"] * shape.numel(),
        f"A network of {size:,} weights on {data['n']:,} rows",
        "Use a smaller network, or fewer rows with data.train_size.",
    )
    return module.float().cpu() if model["factory"] else build_network(model, shape, classes)


def make_prior(job: Job, design: Description, data: Description) -> tuple[Layout, Prior]:
    """From the design, the seed and the data's description; it is given no row."""
    streams = Streams(job.settings["seed"], "prior")
    probe = _probe(data, streams)
    with torch.random.fork_rng(devices=[]):
        module = _module(job, design["model"], data, probe)
    if (outputs := outputs_of(module, probe)) != len(data["classes"]):
        raise GibbscertError(
            f"The model returns {outputs} logits, and the data has {len(data['classes'])} classes. "
            "Make them the same."
        )
    layout = Layout(module)
    if design["mean"] == "pretrained":
        mean = layout.flatten()
    else:
        forget_statistics(module)
        mean = fresh_mean(layout, streams.generator("mean")) * (design["mean"] == "fresh")
    prior = Prior(mean, layer_scales(layout, design["variance"]))
    # Weights that start at zero could hide what a module does, so look again at a prior draw.
    noise = torch.from_numpy(streams.generator("check").standard_normal(layout.size)).float()
    nn.utils.vector_to_parameters(prior.mean + prior.scale * noise, module.parameters())
    outputs_of(module, probe)
    return layout, prior


def write_prior(job: Job, design: Description, data: Description, **meta: Any) -> None:
    layout, prior = make_prior(job, design, data)
    arrays = {"mean": prior.mean.cpu().numpy(), "scale": prior.scale.cpu().numpy()}
    arrays |= {f"buffers/{name}": b.cpu().numpy() for name, b in layout.module.named_buffers()}
    if design["model"]["factory"]:  # the module holds a prior draw
        arrays |= signature(
            layout, layout.flatten(), _probe(data, Streams(job.settings["seed"], "prior"))
        )
    counts = {"parameters": layout.size, "candidates": len(job.settings["designs"])}
    job.write("prior", arrays, {**design, **counts, **meta})


@repeatable_arithmetic()
def run(job: Job) -> None:
    [design] = job.settings["designs"]
    data = hdf5.read(job.inputs[0], "data", only=()).meta
    write_prior(job, design, data)
