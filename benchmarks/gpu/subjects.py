"""Small networks and experiments, the same on any device."""

from collections.abc import Callable
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from gibbscert.base.streams import Streams
from gibbscert.config.resolve import merged, resolve
from gibbscert.data.dataset import Dataset
from gibbscert.jobs.devices import place
from gibbscert.nn.compute import forces
from gibbscert.nn.compute.energies import make_risk
from gibbscert.nn.compute.potential import NetworkPotential
from gibbscert.nn.cross_entropy import BoundedLoss
from gibbscert.nn.layout import Layout
from gibbscert.nn.networks import Network
from gibbscert.nn.prior import Prior
from gibbscert.run.pipeline import Pipeline
from gibbscert.sampling import noise

SIDE, CLASSES = 6, 3
CONV = {"filters": 2, "kernel": 3, "stride": 1, "pool": 2}


class Masked(nn.Module):
    """Its constant is a plain attribute, which `module.to` leaves behind."""

    def __init__(self) -> None:
        super().__init__()
        self.mask = (torch.arange(SIDE**2) % 5 > 0).float()
        self.first, self.last = nn.Linear(SIDE**2, 4), nn.Linear(4, CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        return self.last(functional.gelu(self.first(x.flatten(1) * self.mask)))


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm, self.last = nn.LSTM(SIDE, 4, batch_first=True), nn.Linear(4, CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        return self.last(self.lstm(x)[0][:, -1])


class Attending(nn.Module):
    """PyTorch would take fused kernels for it, which add in no fixed order or have no gradient."""

    def __init__(self) -> None:
        super().__init__()
        self.first, self.last = nn.Linear(SIDE, 16), nn.Linear(16, CLASSES)
        self.layer = nn.TransformerEncoderLayer(16, 2, 8, activation="gelu", batch_first=True)

    def forward(self, x: Tensor) -> Tensor:
        return self.last(self.layer(self.first(x)).mean(1))


class Resampling(nn.Module):
    """PyTorch's usual kernels for these gradients add in no fixed order."""

    def __init__(self) -> None:
        super().__init__()
        self.conv, self.last = nn.Conv2d(1, 2, 3), nn.Linear(64, CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        x = functional.interpolate(self.conv(x[:, None]).tanh(), size=9, mode="bilinear")
        places = torch.arange(64, device=x.device) % 5 * 31
        return self.last(x.flatten(1).gather(1, places.expand(len(x), -1)))


class Branching(Masked):
    """It reads a value back, so no graph can hold it."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x if x.isfinite().all() else x.nan_to_num())


class CpuOnly(Masked):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x) + torch.zeros(CLASSES)


class Tapered(nn.Module):
    """A prior's map for the last layer of `Masked`. Its constant is a plain attribute too."""

    size = 4 * CLASSES

    def __init__(self) -> None:
        super().__init__()
        self.taper = torch.linspace(1, 0.5, self.size)

    def forward(self, z: Tensor) -> dict[str, Tensor]:
        return {"last.weight": z * self.taper}


MODULES: dict[str, Callable[[], nn.Module]] = {
    "dense": lambda: Network((SIDE, SIDE), CLASSES, [4, 4]),
    "convolutional": lambda: Network((SIDE, SIDE), CLASSES, [], conv=CONV),
    "user's": Masked,
    "user's, recurrent": Recurrent,
    "user's, attending": Attending,
    "user's, resampling": Resampling,
    "user's, branching": Branching,
}
MAIN_KINDS = ("dense", "convolutional", "user's")
QUICK = {
    "prior": {"variance": 0.1},
    "methods": ["gibbs", "mfvi", "annealed", "holdout"],
    "holdout": {"steps": 12, "penalty": [1]},
    "betas": [0.3, 1.0],
    "hmc": {"draws": 8, "prior_draws": 8, "warmup": 4, "steps": 3},
    "mfvi": {"epochs": 10, "draws": 8, "batch_size": 70, "kl_weights": [1, 0.2]},
    "anneal": {"steps": 8, "pilot_steps": 8, "paths": 1, "checkpoints": 3, "beta_max": 2},
}


def float16_forces() -> Any:
    """Within it, even these small networks take a card's fast force, on any device."""
    return mock.patch.object(forces, "suits_float16", lambda _: True)


def noise_of_the_host() -> Any:
    """Within it, every device sees the CPU's random numbers."""

    def fill(out: Tensor, stream: Streams, law: noise.Law) -> None:
        drawn = torch.empty_like(out, device="cpu")
        noise.fill_by_numpy(drawn, stream, law)
        out.copy_(drawn)

    return mock.patch.object(noise, "fill", fill)


def rows(count: int = 200) -> Dataset:
    x = np.random.default_rng(0).standard_normal((count, SIDE, SIDE), np.float32)
    return Dataset(x, x[:, 0, :CLASSES].argmax(1), list("abc"))


def potential(
    kind: str,
    device: str,
    like: NetworkPotential | None = None,
    count: int = 200,
    fast: bool = False,
) -> NetworkPotential:
    """In the coordinates of `like`. Call it and use it within `repeatable_arithmetic`."""
    data, layout = rows(count), Layout(MODULES[kind]())
    x, y = (torch.tensor(part, device=device) for part in (data.x, data.y))
    place(layout, x)
    prior = Prior(torch.zeros(layout.size), torch.full((layout.size,), 0.3)).to(x.device)
    risk = make_risk(layout, BoundedLoss(), x, y, CLASSES)
    return NetworkPotential(risk, prior, 1.0, like.geometry.bases if like else None, fast=fast)


def experiment(kind: str, folder: Path, device: str, count: int = 200, **changes: Any) -> Pipeline:
    """With data.h5 written. A `module` among the changes takes the place of the kind's."""
    own: dict[str, dict[str, Any]] = {
        "dense": {"model": {"hidden": [4, 4]}},
        "convolutional": {"model": {"hidden": [], "conv": CONV}},
    }
    users = {"model": {"factory": "given:module", "hidden": None}, "constants": ["mask"]}
    module = changes.pop("module", None) or (None if kind in own else MODULES[kind]())
    settings = merged(QUICK, own.get(kind, users), changes)
    run = resolve({"experiments": {"digits": settings}}).run("digits")
    pipeline = Pipeline(run, "digits", folder, device=device, module=module)
    pipeline.data(rows(count))
    return pipeline
