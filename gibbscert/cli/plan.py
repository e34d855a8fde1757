"""`gibbscert plan`: the time and disk that each target would take here. It writes nothing."""

import time
from argparse import Namespace
from collections.abc import Iterator
from dataclasses import dataclass

import torch

from gibbscert.cli.configuration import read_config
from gibbscert.config import slices
from gibbscert.config.resolve import Run, resolve
from gibbscert.models.devices import choose_device, repeatable_arithmetic
from gibbscert.models.layout import Layout
from gibbscert.models.loss import BoundedLoss
from gibbscert.models.networks import build_network
from gibbscert.models.preprocessing import Preprocessing
from gibbscert.models.risks import make_risk
from gibbscert.orchestration.resources import gradients
from gibbscert.progress import duration

TIMED_ROWS = 8000
START_SECONDS = 3.0  # of each job: importing torch and loading the rows
_INK = {"mnist": 0.19, "fashion-mnist": 0.5}  # share of pixels that are not black


@dataclass(frozen=True)
class _Cost:
    rows: int
    row_bytes: float
    parameters: int
    outputs: int  # test predictions with running moments
    alone: float  # seconds for one gradient
    batched: float  # the same, per chain of a batch


def _rows(run: Run) -> tuple[torch.Tensor, int, int, float]:
    """Inputs to time, the number of rows and of classes, and the bytes of a raw row.

    Built-in data is stood in for by noise of the same shape and sparsity, so nothing is downloaded.
    """
    data, features = run.experiment.data, run.experiment.features
    if data.source is None:
        from gibbscert.data.own import load_own

        rows = load_own(
            slices.data(run)["data"], run.seed, as_given=bool(run.experiment.model.factory)
        )
        x = Preprocessing(rows.x.shape[1:], rows.preprocessing)(torch.tensor(rows.x[:TIMED_ROWS]))
        n, classes, row_bytes = len(rows.y), len(rows.classes), rows.x[0].nbytes
    else:
        n, side = (1500, 8) if data.source == "digits" else (60000, 28)
        n, classes, row_bytes = data.train_size or n, 2 if data.binary else 10, side**2 * 1.2
        x = torch.rand(min(n, TIMED_ROWS), side, side)[:, :: data.stride, :: data.stride]
        x = x * (x < _INK.get(data.source, 0.5))
    if features:
        x = torch.rand(len(x), features.size)
        row_bytes += 4 * x.shape[1]
    return x, n, classes, row_bytes


def _measure(run: Run, device: torch.device) -> _Cost:
    x, n, classes, row_bytes = _rows(run)
    design = max(slices.designs(run.experiment), key=lambda each: sum(each["model"]["hidden"]))
    layout = Layout(build_network(design["model"], x.shape[1:], classes).to(device))
    y = torch.arange(len(x), device=device) % classes
    risk = make_risk(layout, BoundedLoss(), x.to(device), y, classes, rough_force=True)

    def seconds(chains: int) -> float:
        weights, times = 0.1 * torch.randn(chains, layout.size, device=device), []
        for _ in range(3):
            started = time.perf_counter()
            float(risk.total(weights)[0].sum())
            times.append(time.perf_counter() - started)
        return min(times) / chains * n / len(x)

    outputs = classes * min(n, 10000)
    return _Cost(n, row_bytes, layout.size, outputs, seconds(1), seconds(run.experiment.hmc.chains))


def _jobs(run: Run, cost: _Cost, method: str) -> Iterator[tuple[float, float]]:
    """The seconds and bytes of each job of a method; `prior` stands for what all share."""
    experiment, weights = run.experiment, 4 * cost.parameters
    if method == "prior":
        yield gradients(run, "prior") * cost.alone, cost.rows * cost.row_bytes + 2 * weights
    elif method == "mfvi":
        for fit in (
            ("mfvi_train", "mfvi_weighted") if experiment.mfvi.kl_weights else ["mfvi_train"]
        ):
            yield gradients(run, fit) * cost.alone, 2 * weights
            yield gradients(run, "mfvi_evaluate") * cost.batched, 32 * experiment.mfvi.draws
    elif method == "annealed":
        anneal = experiment.anneal
        yield gradients(run, "pilot") * cost.alone, 17 * weights + 3e6
        for _ in range(anneal.paths):
            yield (
                gradients(run, "path") * cost.alone,
                anneal.checkpoints * weights + 32 * anneal.steps,
            )
    else:
        betas = experiment.betas
        for beta in [0, *[0.5] * experiment.auto_nodes] if isinstance(betas, str) else betas:
            yield _chain_job(run, cost, beta)


def _chain_job(run: Run, cost: _Cost, beta: float) -> tuple[float, float]:
    hmc = run.experiment.hmc
    draws = hmc.draws_at(beta)
    kept = 4 * cost.parameters * (draws // hmc.keep_every if hmc.keep_every else 0)
    stored = hmc.chains * (16 * (cost.parameters + cost.outputs) + 80 * draws + kept)
    checkpoint = stored + 24 * hmc.chains * cost.parameters + 3e6
    return gradients(run, "chains", beta) * cost.batched, stored + checkpoint


def _line(target: str, jobs: list[tuple[float, float]]) -> str:
    seconds = [START_SECONDS + each for each, _ in jobs]
    disk = sum(size for _, size in jobs) / 1e6
    return f"{target:<56}{duration(sum(seconds)):>10}{duration(max(seconds)):>13}{disk:>9.0f} MB"


@repeatable_arithmetic()
def main(given: Namespace) -> int:
    config = resolve(read_config(given.configfile, given.config))
    device, everything = choose_device(config.study.device), []
    unit = "one core" if device.type == "cpu" else "one GPU"
    print(f"{'target':<56}{unit:>10}{'longest job':>13}{'disk':>12}")
    for name in given.experiments or config.study.run:
        run = config.run(name)
        cost = _measure(run, device)
        jobs = list(_jobs(run, cost, "prior"))
        for method in run.experiment.methods:
            own = list(_jobs(run, cost, method))
            print(_line(f"results/{name}/{method}/certificate.json", own))
            jobs += own
        print(_line(f"results/{name}/certificate.json", jobs), flush=True)
        everything += jobs
    print(_line("all of the above", everything))
    for name, sweep in config.sweeps.items():
        if sweep.experiment in (given.experiments or config.study.run):
            jobs = []
            for run in map(config.run, config.points(name)):
                cost = _measure(run, device)
                jobs += _jobs(run, cost, "prior")
                if sweep.measure == "chains":
                    jobs.append(_chain_job(run, cost, 1.0))
                else:
                    jobs += (job for m in run.experiment.methods for job in _jobs(run, cost, m))
            print(_line(f"sweep_{name}", jobs), flush=True)
    print("Times are for a run from nothing, and may be off by a factor of two.")
    if (total := sum(seconds for seconds, _ in everything)) > 86400:
        print(
            f"Warning: this is {duration(total)} of work. Use a cluster, or select fewer targets."
        )
    return 0
