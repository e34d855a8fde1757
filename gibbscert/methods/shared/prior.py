"""Build the network and its prior, which all methods share, and write prior.h5."""

from collections.abc import Mapping
from dataclasses import replace
from importlib import import_module
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError, listed, suggestion
from gibbscert.base.memory import require_memory
from gibbscert.base.streams import Streams
from gibbscert.config.designs import Design, priors_among
from gibbscert.jobs.job import Job
from gibbscert.methods.shared import spec
from gibbscert.methods.shared.learnt_mean import Learnt, designs_of, learnt_for
from gibbscert.nn.features.scaling import Scaling
from gibbscert.nn.layout import Layout
from gibbscert.nn.networks import build_network
from gibbscert.nn.positions import grids_of
from gibbscert.nn.prior import Prior, fresh_mean, layer_scales
from gibbscert.nn.structure import OwnMap, structure_of
from gibbscert.nn.usermodules import maps, state
from gibbscert.nn.usermodules.checks import outputs_of, probe_places, takes
from gibbscert.nn.usermodules.copies import (
    adopted,
    fill_lazy_layers,
    freeze,
    frozen_layers,
    frozen_names,
)
from gibbscert.nn.usermodules.signature import signature
from gibbscert.sampling.precision import repeatable_arithmetic

BYTES_PER_WEIGHT = 500  # positions, momenta, gradients, the metric's knots and the checkpoints
BYTES_PER_INPUT = 20
Description = Mapping[str, Any]
PriorJob = Job[spec.OnRows, spec.PriorStage.Settings]


class Built(NamedTuple):
    layout: Layout
    prior: Prior
    signed_rows: Tensor | None  # those of a user's module's signature
    state: dict[str, list[str]]  # its `constants`, `frozen` parameters and `reset_masks`
    own_map: OwnMap | None


def real_rows(data: hdf5.Artifact) -> Tensor:
    """Return a few rows in the form that the network takes."""
    x, steps = data["train/x"], data.meta["preprocessing"][data.meta["applied"] :]
    rows: Tensor = Scaling(x.shape[1:], steps)(torch.tensor(x[probe_places(len(x)).numpy()]))
    return rows


def _rows_to_sign(module: nn.Module, data: Description, real: Tensor, streams: Streams) -> Tensor:
    """Return rows for the module's signature: made-up ones, if the module takes them.

    The signature goes out with the network, so real rows are the last resort.
    """
    raw = torch.from_numpy(2 * streams.generator("probe").random((8, *data["raw_shape"])))
    # By name, which keeps the encoders out of this stage's code digest. Where one is used, an edit
    # to it makes features.h5 anew, and so this stage too.
    steps = import_module("gibbscert.nn.features.preprocessing").Preprocessing
    preprocessing = steps(data["raw_shape"], data["preprocessing"])
    made_up = (preprocessing(rows) for rows in (raw, raw + 1, torch.ones_like(raw)))
    return next((rows for rows in made_up if takes(module, rows)), real[:8])


def _require_room(module: nn.Module, n: int, x: Tensor) -> None:
    """Raise an error if sampling the module's weights on `n` rows like `x` would not fit in
    memory."""
    sampled = (p for p in module.parameters() if p.requires_grad and not nn.parameter.is_lazy(p))
    size = sum(parameter.numel() for parameter in sampled)
    require_memory(
        BYTES_PER_WEIGHT * size + BYTES_PER_INPUT * n * x[0].numel(),
        f"A network of {size:,} weights on {n:,} rows",
        "Use a smaller network, or fewer rows with data.train_size.",
    )


def _own_module(job: PriorJob, design: Design, data: hdf5.Artifact, x: Tensor) -> nn.Module:
    """Return the user's module, after checking that it fits in memory and has a logit for each
    class."""
    classes = len(data.meta["classes"])
    module = job.module
    if module is None:
        module = build_network(design.model.as_json(), x.shape[1:], classes)
    _require_room(module, data.meta["n"], x)
    if (outputs := outputs_of(module, x, numeric=not classes)) != classes:
        raise GibbscertError(
            f"The model returns {outputs} logits, and the data has {classes} classes. "
            "Make them the same."
        )
    return adopted(module)


def _require_declared(constants: list[str], vouched: list[str], named: list[str]) -> None:
    """Raise an error if a tensor that is not sampled is neither `named` nor `vouched` for.

    A pretrained model vouches for its own. A name that matches nothing is harmless, so one list can
    serve every model and prior of a sweep.
    """
    undeclared = [n for n in constants if n not in vouched and not state.declared(n, named)]
    if not undeclared:
        return
    unknown = [name for name in named if not any(state.declared(c, [name]) for c in constants)]
    hint = f" There is no {unknown[0]!r}. {suggestion(unknown[0], undeclared)}" if unknown else ""
    raise GibbscertError(
        f"The model or its prior holds tensors that are not sampled and keep their values: "
        f"{listed(undeclared)}. One that was fitted on these rows would void the certificate. If "
        "none was, list them in `constants`. To have a frozen parameter sampled instead, call "
        f".requires_grad_() on it.{hint}"
    )


def _mean(layout: Layout, design: Design, streams: Streams, learnt: Learnt | None) -> Tensor:
    """Return the prior's mean: the learnt weights, a fresh initialisation, zero, or the module's
    pretrained weights."""
    if learnt:
        return learnt.mean
    if design.mean == "fresh":
        return fresh_mean(layout, streams.generator("mean"))
    return torch.zeros(layout.size) if design.mean == "zero" else layout.flatten()


def _own_layout(
    job: PriorJob, design: Design, data: hdf5.Artifact, x: Tensor, streams: Streams
) -> tuple[Layout, Tensor, dict[str, list[str]]]:
    """Return a user's module as a layout, the rows of its signature, and what it holds."""
    module = _own_module(job, design, data, x)
    signed_rows = _rows_to_sign(module, data.meta, x, streams)
    fill_lazy_layers(module, signed_rows)
    _require_room(module, data.meta["n"], x)
    freeze(module, frozen := frozen_names(module))
    masks, kept, named = [], [], job.settings.constants
    if design.mean != "pretrained":
        layers = list(frozen_layers(module, frozen))
        in_frozen = (name for name in state.statistics_of(module) if state.declared(name, layers))
        kept = [name for name in in_frozen if state.declared(name, named)]
        masks = state.forget_training(module, named, kept)
    return Layout(module), signed_rows, {"constants": kept, "reset_masks": masks, "frozen": frozen}


def make_prior(
    job: PriorJob, design: Design, data: hdf5.Artifact, learnt: Learnt | None = None
) -> Built:
    """Build the network and its prior from the design, the seed and the data's shape.

    Rows reach only copies that are discarded.
    """
    streams, x = Streams(job.settings.seed, "prior"), real_rows(data)
    signed_rows, held = None, dict[str, list[str]]()
    if design.model.factory:
        layout, signed_rows, held = _own_layout(job, design, data, x, streams)
    else:
        arguments = design.model.as_json(), x.shape[1:], len(data.meta["classes"])
        with torch.device("meta"):  # sized before it takes any memory
            _require_room(build_network(*arguments), data.meta["n"], x)
        layout = Layout(build_network(*arguments))
    prior = Prior(_mean(layout, design, streams, learnt), layer_scales(layout, design.variance))
    of_module, own_map = [], None
    if signed_rows is not None:
        noise = torch.from_numpy(streams.generator("check").standard_normal(layout.size)).float()
        layout.set_weights(prior.mean + prior.scale * noise)
        of_module = [*state.constants_of(layout.module, signed_rows), *held["constants"]]
    if keys := design.structure:
        own_map = maps.own_map(keys.map, job.prior_map, layout.shapes) if keys.map else None
        grids = grids_of(layout, x.shape[1:], data.meta["preprocessing"])
        prior = replace(prior, structure=structure_of(layout, keys.as_json(), grids, own_map))
    if design.model.factory or own_map:
        held["constants"] = [*of_module, *(maps.constants_of(own_map) if own_map else ())]
        vouched = of_module if design.mean == "pretrained" else []
        _require_declared(held["constants"], vouched, job.settings.constants)
    return Built(layout, prior, signed_rows, held, own_map)


def prior_content(
    job: PriorJob, design: Design, data: hdf5.Artifact, learnt: Learnt | None = None
) -> hdf5.Artifact:
    """Return the content of prior.h5 for a design: the prior's mean and scale, the network's
    buffers, and the signatures of any user's code."""
    layout, prior, signed_rows, held, own_map = make_prior(job, design, data, learnt)
    meta = learnt.description(layout, data) if learnt else {}
    arrays = {"mean": prior.mean.cpu().numpy(), "scale": prior.scale.cpu().numpy()}
    arrays |= {f"buffers/{name}": b.cpu().numpy() for name, b in layout.module.named_buffers()}
    if signed_rows is not None:  # the module holds a prior draw
        arrays |= signature(layout, layout.flatten(), signed_rows)
    if own_map:
        arrays["map_signature"] = maps.signature(own_map, layout.shapes)
    if held:
        meta |= {"state": held, "constants": job.settings.constants, "files": job.settings.files}
    counts = {"parameters": layout.size, "candidates": priors_among(job.settings.designs)}
    return hdf5.Artifact(arrays, {**design.as_json(), **counts, **meta})


def write_prior(
    job: Job[spec.PriorStage.Inputs, spec.PriorStage.Settings],
    design: Design,
    data: hdf5.Artifact,
    **meta: Any,
) -> None:
    """Build the prior of one design, and write it to prior.h5 with the extra metadata `meta`."""
    content = prior_content(job, design, data, learnt_for(job, data))
    job.write("prior", content.arrays, {**content.meta, **meta})


@repeatable_arithmetic()
def run(job: Job[spec.PriorStage.Inputs, spec.PriorStage.Settings]) -> None:
    """Build the network and the prior of an experiment that has only one design, and write
    prior.h5. search.py takes this stage's place when there are several."""
    data = hdf5.read(job.inputs.rows, "data", skip=["test"])
    [design] = designs_of(job, data)
    write_prior(job, design, data)
