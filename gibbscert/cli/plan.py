"""Run `gibbscert plan`, which estimates the time and disk space of each target."""

import time
from argparse import Namespace
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import torch

from gibbscert.cli.configuration import read_config
from gibbscert.config.designs import designs
from gibbscert.config.resolve import Run, resolve
from gibbscert.jobs.devices import choose_device, place
from gibbscert.jobs.progress import duration
from gibbscert.jobs.sizes import size_of
from gibbscert.methods.shared.spec import Combine, PriorStage
from gibbscert.nn import prior as priors
from gibbscert.nn.compute.coordinates import Coordinates, blocks_of
from gibbscert.nn.compute.energies import make_risk
from gibbscert.nn.compute.forces import fastest_force, force_at
from gibbscert.nn.cross_entropy import BoundedLoss
from gibbscert.nn.features.preprocessing import Preprocessing
from gibbscert.nn.layout import Layout
from gibbscert.nn.networks import build_network
from gibbscert.nn.usermodules.copies import host_copy
from gibbscert.run.catalogue import sweep_target
from gibbscert.run.pipeline import jobs_for
from gibbscert.sampling.precision import repeatable_arithmetic

TIMED_ROWS = 8000
START_SECONDS = 3.0  # what each job takes to import torch and load the rows
_INK = {"mnist": 0.19, "fashion-mnist": 0.5}  # the share of pixels that are not black


class _Rows(NamedTuple):
    sample: torch.Tensor
    n: int
    classes: int


class _Price(NamedTuple):
    seconds: float
    bytes: float


def _rows(run: Run) -> _Rows:
    """Return rows on which to time a gradient.

    For a built-in data set they are noise of the same shape and sparsity, so nothing is downloaded.
    """
    data, model, size = run.experiment.data, run.experiment.model, size_of(run.experiment)
    if data.source is None:
        from gibbscert.methods.shared.own_files import load_own

        own = load_own(data, run.seed, run.experiment.task, as_given=bool(model.factory))
        x = torch.from_numpy(own.x[:TIMED_ROWS])
        if not run.experiment.features:
            x = Preprocessing(x.shape[1:], own.preprocessing)(x)
        rows = _Rows(x, len(own.y), len(own.classes) or 2)
    else:
        side = 8 if data.source == "digits" else 28
        x = torch.rand(min(size.rows, TIMED_ROWS), side, side)[:, :: data.stride, :: data.stride]
        rows = _Rows(x.where(x < _INK.get(data.source, 0.5), 0), size.rows, size.classes)
    features = run.experiment.features
    return rows._replace(sample=torch.rand(len(x), features.size)) if features else rows


def _prices(run: Run, name: str, target: Path, device: torch.device) -> dict[str, _Price]:
    """Return each needed job's time and disk space, by timing the largest design's gradient."""
    x, n, classes = _rows(run)
    design = max(designs(run.experiment), key=lambda each: sum(each.model.hidden))
    layout = Layout(host_copy(build_network(design.model.as_json(), x.shape[1:], classes)))
    x, y = x.to(device), torch.arange(len(x), device=device) % classes
    place(layout, x)
    risk = make_risk(layout, BoundedLoss(), x, y, classes)
    prior = priors.Prior(torch.zeros(layout.size), torch.full((layout.size,), 0.1)).to(device)
    blocks = blocks_of(layout)
    force = fastest_force(risk, Coordinates(blocks, prior, [None] * len(blocks)))

    @cache
    def gradient(batch: int) -> float:
        """Return the seconds for one network's gradient on all rows, if `batch` run together."""
        z, times = torch.randn(batch, layout.size, device=device), []
        for _ in range(3):
            started = time.perf_counter()
            float(force_at(force, z)[0].sum())
            times.append(time.perf_counter() - started)
        return min(times) / batch * n / len(x)

    size = replace(size_of(run.experiment), rows=n, classes=classes, parameters=layout.size)
    costs = {job: stage.cost(size) for job, stage in jobs_for(run, name, target).items()}
    return {
        job: _Price(
            START_SECONDS + cost.seconds + cost.gradients * gradient(cost.batch), cost.bytes
        )
        for job, cost in costs.items()
    }


def _line(target: str, prices: Iterable[_Price]) -> str:
    seconds, sizes = zip(*prices, strict=True)
    times = f"{duration(sum(seconds)):>10}{duration(max(seconds)):>13}"
    return f"{target:<56}{times}{sum(sizes) / 1e6:>9.0f} MB"


@repeatable_arithmetic()
def main(given: Namespace) -> int:
    """Print the estimated time and disk space of each target, and return the exit status 0."""
    config = resolve(read_config(given.configfile, given.config))
    device, names = choose_device(config.study.device), given.experiments or config.study.run
    unit = "one core" if device.type == "cpu" else "one GPU"
    print(f"{'target':<56}{unit:>10}{'longest job':>13}{'disk':>12}")
    everything: list[_Price] = []
    for name in names:
        run = config.run(name)
        prices, shared = (
            _prices(run, name, Combine.at(), device),
            jobs_for(run, name, PriorStage.at()),
        )
        for method in run.experiment.methods:
            target = Path(method, "certificate.json")
            own = jobs_for(run, name, target).keys() - shared.keys()
            print(_line(f"results/{name}/{target}", (prices[job] for job in own)))
        print(_line(f"results/{name}/certificate.json", prices.values()), flush=True)
        everything += prices.values()
    print(_line("all of the above", everything))
    for name, sweep in config.sweeps.items():
        if sweep.experiment in names:
            points = (
                _prices(config.run(p), p, sweep_target(sweep), device) for p in config.points(name)
            )
            print(_line(f"sweep_{name}", (each for point in points for each in point.values())))
    print("Times are for a run with no earlier results, and may be off by a factor of two.")
    if (total := sum(seconds for seconds, _ in everything)) > 86400:
        print(
            f"Warning: this is {duration(total)} of work. Use a cluster, or select fewer targets."
        )
    return 0
