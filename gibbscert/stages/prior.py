"""prior.h5: the network and its prior, which all methods share."""

from collections.abc import Mapping
from importlib import import_module
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gibbscert.artifacts import hdf5
from gibbscert.base.errors import GibbscertError, listed, suggestion
from gibbscert.base.memory import require_memory
from gibbscert.base.precision import repeatable_arithmetic
from gibbscert.base.streams import Streams
from gibbscert.config.designs import Design, priors_among
from gibbscert.features.scaling import Scaling
from gibbscert.models.layout import Layout
from gibbscert.models.networks import build_network
from gibbscert.models.prior import Prior, fresh_mean, layer_scales
from gibbscert.runtime.job import Job
from gibbscert.stages import spec
from gibbscert.stages.learnt_mean import Learnt, designs_of, learnt_for
from gibbscert.usermodules import state
from gibbscert.usermodules.checks import outputs_of, probe_places, takes
from gibbscert.usermodules.copies import adopted, fill_lazy_layers
from gibbscert.usermodules.signature import signature

BYTES_PER_WEIGHT = 500  # positions, momenta, gradients, the metric's knots and the checkpoints
BYTES_PER_INPUT = 20
Description = Mapping[str, Any]
PriorJob = Job[spec.OnRows, spec.Prior.Settings]


class Built(NamedTuple):
    layout: Layout
    prior: Prior
    signed_rows: Tensor | None  # those of a user's module's signature
    state: dict[str, list[str]]  # its `constants` and `reset_masks`


def real_rows(data: hdf5.Artifact) -> Tensor:
    """A few rows in the form that the network takes."""
    x, steps = data["train/x"], data.meta["preprocessing"][data.meta["applied"] :]
    rows: Tensor = Scaling(x.shape[1:], steps)(torch.tensor(x[probe_places(len(x)).numpy()]))
    return rows


def _rows_to_sign(module: nn.Module, data: Description, real: Tensor, streams: Streams) -> Tensor:
    """The signature goes out with the network, so real rows are the last resort."""
    raw = torch.from_numpy(2 * streams.generator("probe").random((8, *data["raw_shape"])))
    # By name, which keeps the encoders out of this stage's code digest. Where one is used, an edit
    # to it makes features.h5 anew, and so this stage too.
    steps = import_module("gibbscert.features.preprocessing").Preprocessing
    preprocessing = steps(data["raw_shape"], data["preprocessing"])
    made_up = (preprocessing(rows) for rows in (raw, raw + 1, torch.ones_like(raw)))
    return next((rows for rows in made_up if takes(module, rows)), real[:8])


def _require_room(module: nn.Module, n: int, x: Tensor) -> None:
    size = sum(p.numel() for p in module.parameters() if not nn.parameter.is_lazy(p))
    require_memory(
        BYTES_PER_WEIGHT * size + BYTES_PER_INPUT * n * x[0].numel(),
        f"A network of {size:,} weights on {n:,} rows",
        "Use a smaller network, or fewer rows with data.train_size.",
    )


def _own_module(job: PriorJob, design: Design, data: hdf5.Artifact, x: Tensor) -> nn.Module:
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


def _state(
    module: nn.Module, design: Design, named: list[str], masks: list[str], x: Tensor
) -> dict[str, list[str]]:
    constants = state.constants_of(module, x)
    for name in named:
        if not any(state.declared(constant, [name]) for constant in constants):
            hint = suggestion(name, constants) if constants else "It has none."
            raise GibbscertError(f"constants: the model has no constant {name!r}. {hint}")
    undeclared = [name for name in constants if not state.declared(name, named)]
    if undeclared and design.mean != "pretrained":
        raise GibbscertError(
            f"The model holds tensors that are not sampled and keep their values: "
            f"{listed(undeclared)}. One that was fitted on these rows would void the "
            "certificate. If none was, list them in `constants`."
        )
    return {"constants": constants, "reset_masks": masks}


def _prior(layout: Layout, design: Design, streams: Streams, learnt: Learnt | None) -> Prior:
    mean = layout.flatten()
    if learnt:
        mean = learnt.mean
    elif design.mean == "fresh":
        mean = fresh_mean(layout, streams.generator("mean"))
    elif design.mean == "zero":
        mean = torch.zeros_like(mean)
    return Prior(mean, layer_scales(layout, design.variance))


def make_prior(
    job: PriorJob, design: Design, data: hdf5.Artifact, learnt: Learnt | None = None
) -> Built:
    """From the design, the seed and the data's shape. Rows reach only copies that are discarded."""
    streams, x = Streams(job.settings.seed, "prior"), real_rows(data)
    if not design.model.factory:
        arguments = design.model.as_json(), x.shape[1:], len(data.meta["classes"])
        with torch.device("meta"):  # sized before it takes any memory
            _require_room(build_network(*arguments), data.meta["n"], x)
        layout = Layout(build_network(*arguments))
        return Built(layout, _prior(layout, design, streams, learnt), None, {})

    module = _own_module(job, design, data, x)
    signed_rows = _rows_to_sign(module, data.meta, x, streams)
    fill_lazy_layers(module, signed_rows)
    _require_room(module, data.meta["n"], x)
    masks = []
    if design.mean != "pretrained":
        masks = state.forget_training(module, job.settings.constants)
    layout = Layout(module)
    prior = _prior(layout, design, streams, learnt)
    noise = torch.from_numpy(streams.generator("check").standard_normal(layout.size)).float()
    layout.put(prior.mean + prior.scale * noise)
    return Built(
        layout,
        prior,
        signed_rows,
        _state(module, design, job.settings.constants, masks, signed_rows),
    )


def prior_content(
    job: PriorJob, design: Design, data: hdf5.Artifact, learnt: Learnt | None = None
) -> hdf5.Artifact:
    layout, prior, signed_rows, held = make_prior(job, design, data, learnt)
    meta = learnt.description(layout, data) if learnt else {}
    arrays = {"mean": prior.mean.cpu().numpy(), "scale": prior.scale.cpu().numpy()}
    arrays |= {f"buffers/{name}": b.cpu().numpy() for name, b in layout.module.named_buffers()}
    if signed_rows is not None:  # the module holds a prior draw
        arrays |= signature(layout, layout.flatten(), signed_rows)
        meta |= {"state": held, "constants": job.settings.constants, "files": job.settings.files}
    counts = {"parameters": layout.size, "candidates": priors_among(job.settings.designs)}
    return hdf5.Artifact(arrays, {**design.as_json(), **counts, **meta})


def write_prior(
    job: Job[spec.Prior.Inputs, spec.Prior.Settings],
    design: Design,
    data: hdf5.Artifact,
    **meta: Any,
) -> None:
    content = prior_content(job, design, data, learnt_for(job, data))
    job.write("prior", content.arrays, {**content.meta, **meta})


@repeatable_arithmetic()
def run(job: Job[spec.Prior.Inputs, spec.Prior.Settings]) -> None:
    data = hdf5.read(job.inputs.rows, "data", skip=["test"])
    [design] = designs_of(job, data)
    write_prior(job, design, data)
