"""`gibbscert.certify`: a certificate for a torch module in one call."""

import copy
import os
import tempfile
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import nn

from gibbscert.config import slices
from gibbscert.config.resolve import Run, merged, resolve
from gibbscert.data.dataset import Dataset
from gibbscert.data.files import Arrays, checked_x
from gibbscert.data.own import from_arrays
from gibbscert.deploy import load
from gibbscert.errors import GibbscertError
from gibbscert.models.checks import outputs_of
from gibbscert.models.networks import GIVEN
from gibbscert.pipeline import Pipeline
from gibbscert.report import wording
from gibbscert.report.summary import summary
from gibbscert.stages.data import write_dataset


@dataclass(frozen=True)
class Certification:
    value: float  # the bound on the true error of `network`
    network: nn.Module = field(repr=False)  # a copy of the model, with the certified weights
    certificate: dict[str, Any] = field(repr=False)  # the content of certificate.json

    def __str__(self) -> str:
        return summary(self.certificate)


def _arrays(origin: str, x: Any, y: Any) -> Arrays:
    x, y = (np.asarray(v.detach().cpu() if isinstance(v, torch.Tensor) else v) for v in (x, y))
    return Arrays(origin, checked_x(Arrays(origin, x, y), allow_empty_cells=False), y)


def _dataset(model: nn.Module, train: Arrays, test: Arrays | None, run: Run) -> Dataset:
    """The rows as they are. Whole-number labels name logits, so a class may be absent."""
    embeds = any(isinstance(layer, nn.Embedding | nn.EmbeddingBag) for layer in model.modules())
    indices = embeds and train.x.dtype.kind in "iu"
    probe = torch.zeros(8, *train.x.shape[1:], dtype=torch.long if indices else torch.float32)
    outputs, y = outputs_of(model, probe), np.asarray(train.y)
    direct = y.dtype.kind in "iuf" and np.isin(y, np.arange(outputs)).all()
    classes = list(map(str, range(outputs))) if direct else None
    dataset = from_arrays(train, test, slices.data(run)["data"], run.seed, classes)
    dataset.preprocessing = [{"kind": "indices"}] if indices else []
    return dataset


def certify(
    model: nn.Module,
    x: Any,
    y: Any,
    *,
    delta: float = 0.05,
    seed: int = 0,
    pretrained: bool = False,
    test: Sequence[Any] | None = None,
    out: str | os.PathLike[str] | None = None,
    device: str = "auto",
    **settings: Any,
) -> Certification:
    """Find weights for `model`, and a bound on their true error that holds with probability 1 - δ.

    `model` maps a batch of rows to logits, deterministically; it is left as it is. Its weights are
    ignored, since weights trained on these rows would void the bound. `pretrained=True` centres the
    prior on them, and declares that they have never seen these rows.

    `x` goes to the model unscaled; any scaling of it must not have been fitted on these rows.
    `test` is an optional (x, y) that is scored and enters no certificate. `out` keeps the files.
    `settings` are an experiment's config keys, such as `anneal={"steps": 500}`.
    """
    if not isinstance(model, nn.Module):
        raise GibbscertError(f"model must be a torch.nn.Module, not a {type(model).__name__}.")
    if taken := {"data", "model", "features"} & settings.keys():
        raise GibbscertError(f"certify takes rows and model as arguments: remove {min(taken)!r}.")
    own = {"data": {"train": GIVEN, "scale": "none"}, "model": {"factory": "given:module"}}
    own = merged(settings, own, {"prior": {"mean": "pretrained"}} if pretrained else {})
    config = resolve(
        {"seed": seed, "delta": delta, "device": device, "experiments": {"model": own}}
    )
    run = config.run("model")
    update = {
        "model": run.experiment.model.model_copy(update={"factory": GIVEN}),
        "methods": list(dict.fromkeys(["annealed", *run.experiment.methods])),
    }
    run = replace(run, experiment=run.experiment.model_copy(update=update))
    module = copy.deepcopy(model).float().cpu()
    dataset = _dataset(
        module, _arrays("The data", x, y), _arrays("test", *test) if test else None, run
    )
    for warning in dataset.warnings:
        warnings.warn(warning, stacklevel=2)
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch if out is None else out)
        pipeline = Pipeline(
            run, "model", folder, device=device, module=module, threads=torch.get_num_threads()
        )
        write_dataset(pipeline.job("own_data", {}, [], "data.h5"), dataset)
        certificate = pipeline.certificate()
        return Certification(
            wording.headline(certificate)["value"], load(folder, module), certificate
        )
