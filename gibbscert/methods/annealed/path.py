"""annealed/paths/path_<k>.h5: one certified path's trace, and its network at each checkpoint."""

import math
from contextlib import suppress
from typing import Any

import torch
from torch import Tensor

from gibbscert.artifacts import hdf5
from gibbscert.methods.annealed.spec import CertifiedPath
from gibbscert.models.copies import copy_of
from gibbscert.models.layout import Layout
from gibbscert.models.scores import mean_losses, unsure_or_wrong
from gibbscert.runtime.devices import on_device, within_memory
from gibbscert.runtime.job import Job
from gibbscert.runtime.stepping import run_steps
from gibbscert.sampling.annealing import certified_paths
from gibbscert.sampling.langevin_path import certified_langevin_paths
from gibbscert.sampling.plan import LangevinPlan, Plan
from gibbscert.sampling.resumable import Saved
from gibbscert.stages.problem import Problem
from gibbscert.stages.spec import Annealed

PathJob = Job[CertifiedPath.Inputs, CertifiedPath.Settings]


class _Scorer:
    """The figures that get certified, through the plain module in float32 and in float64."""

    def __init__(self, problem: Problem) -> None:
        self.problem, self.double = problem, Layout(copy_of(problem.layout.module).double())

    @staticmethod
    def _logits(layout: Layout, weights: Tensor, x: Tensor) -> Tensor:
        blocks = (b.to(weights.dtype) if x.is_floating_point() else b for b in x.split(1000))
        return torch.cat([layout.logits(weights, block) for block in blocks]).double()

    @torch.no_grad()
    def __call__(self, weights: Tensor) -> dict[str, Any]:
        losses: dict[str, Any] = {}
        for part, (x, y) in self.problem.rows.items():
            computations = [self._logits(self.problem.layout, weights, x)]
            with suppress(RuntimeError):  # a module that insists on float32
                computations.append(self._logits(self.double, weights.double(), x))
            scores = mean_losses(computations[-1].T, y, self.problem.loss)
            wrong = unsure_or_wrong(computations, y)
            scores["zero_one"] = wrong.cpu().double().mean()
            if part == "train":
                missed = y[wrong].cpu().bincount(minlength=self.problem.classes)
                losses["class_errors"] = missed.numpy()
            losses |= {f"{part}_{name}": float(value) for name, value in scores.items()}
        return losses


class _Recorder:
    """What both kinds of path need: the potential, and a place for the trace and the networks."""

    def __init__(
        self, problem: Problem, settings: Annealed, pilot: hdf5.Artifact, *, rough_force: bool
    ) -> None:
        self.potential = problem.path_potential(settings, pilot, rough_force=rough_force)
        self.risk = self.potential.risk
        self.checkpoint = problem.checkpoint()
        self._losses = _Scorer(problem)

    def trace(self, **values: float | Tensor) -> None:
        self.checkpoint.record({f"trace/{name}": float(value) for name, value in values.items()})

    def keep(self, step: int, position: Tensor, complexity: Tensor) -> bool:
        """Record the network at `position`, unless its weights are not finite."""
        [weights] = self.potential.geometry.weights(position)
        if not weights.isfinite().all():
            return False
        losses = self._losses(weights)
        point = {"step": step, "weights": weights.cpu().numpy(), "complexity": float(complexity)}
        self.checkpoint.record({f"checkpoints/{k}": v for k, v in (point | losses).items()})
        return True


def _metropolised(job: PathJob, plan: Plan, recorder: _Recorder) -> dict[str, Any]:
    arguments = recorder.potential, plan, job.settings.seed, [job.settings.path]
    path = within_memory([recorder.risk], lambda: certified_paths(*arguments))

    def record(acceptance: float | Tensor) -> None:
        potential = path.state.potential
        recorder.trace(beta=path.beta, potential=potential, work=path.work, acceptance=acceptance)
        if path.step in plan.checkpoints:
            recorder.keep(path.step, path.state.position, path.complexity)

    def advance() -> None:
        record(within_memory([recorder.risk], path.advance).acceptance)

    if saved := recorder.checkpoint.restore():
        path.restore(saved.arrays, saved.meta)
    else:
        record(1.0)
    steps = range(path.step, len(plan.betas) - 1)
    run_steps(job, recorder.checkpoint, path.snapshot, steps, advance)
    return {"sampler": "hmc", "gradients": 1 + path.step * plan.leapfrog_steps, "stopped": None}


def _langevin(job: PathJob, plan: LangevinPlan, recorder: _Recorder) -> dict[str, Any]:
    """It stops once it is not finite, or at the first checkpoint that finds it overheated."""
    seed, number = job.settings.seed, job.settings.path
    path = certified_langevin_paths(recorder.potential, plan, seed, [number])
    stopped: str | None = None

    def advance() -> None:
        nonlocal stopped
        if stopped:
            return
        kick = within_memory([recorder.risk], path.advance)
        recorder.trace(beta=path.beta, potential=kick.potential, kick=kick.complexity)
        if not path.finite:
            stopped = "stopped being finite"
        elif path.step in plan.checkpoints:
            if not recorder.keep(path.step, path.phase.position, path.complexity):
                stopped = "stopped being finite"
            elif path.overheated:
                stopped = "overheated"

    def snapshot() -> Saved:
        arrays, numbers = path.snapshot()
        return arrays, {**numbers, "stopped": stopped}

    if saved := recorder.checkpoint.restore():
        path.restore(saved.arrays, saved.meta)
        stopped = saved.meta["stopped"]
    else:
        recorder.trace(beta=0.0, potential=math.nan, kick=0.0)
    run_steps(job, recorder.checkpoint, snapshot, range(path.step, len(plan.betas) - 1), advance)
    return {"sampler": "langevin", "gradients": path.step, "stopped": stopped}


@on_device
def run(job: PathJob) -> None:
    problem = Problem(job)
    pilot = problem.read(job.inputs.pilot, "pilot")
    fields: dict[str, Any] = {k: v if v.ndim else v.item() for k, v in pilot.group("plan").items()}
    langevin = "friction" in fields
    recorder = _Recorder(problem, job.settings, pilot, rough_force=langevin)
    if langevin:
        meta = _langevin(job, LangevinPlan(**fields), recorder)
    else:
        meta = _metropolised(job, Plan(**fields), recorder)
    problem.write("path", recorder.checkpoint.records(), {"path": job.settings.path, **meta})
    recorder.checkpoint.clear()
