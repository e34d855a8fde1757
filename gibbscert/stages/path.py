"""annealed/paths/path_<k>.h5: one certified path's trace, and its network at each checkpoint."""

import copy
import math
from typing import Any

import torch
from torch import Tensor

from gibbscert.artifacts import hdf5
from gibbscert.models.devices import repeatable_arithmetic, within_memory
from gibbscert.models.layout import Layout
from gibbscert.models.scores import mean_losses
from gibbscert.sampling.annealing import certified_paths
from gibbscert.sampling.langevin_path import certified_langevin_paths
from gibbscert.sampling.plan import LangevinPlan, Plan
from gibbscert.sampling.resumable import Saved
from gibbscert.stages.job import Job
from gibbscert.stages.problem import Problem
from gibbscert.stages.stepping import run_steps


@torch.no_grad()
def _logits(layout: Layout, weights: Tensor, x: Tensor, precision: torch.dtype) -> Tensor:
    blocks = (block.to(precision) if x.is_floating_point() else block for block in x.split(1000))
    try:
        layout.module.to(precision)
        return torch.cat([layout.logits(weights.to(precision), block) for block in blocks]).double()
    finally:
        layout.module.float()


def _losses(problem: Problem, layout: Layout, weights: Tensor) -> dict[str, float]:
    """Through the plain module and in float64: these are the figures that get certified."""
    losses: dict[str, float] = {}
    for part, (x, y) in problem.rows.items():
        try:
            logits = _logits(layout, weights, x, torch.float64)
        except RuntimeError:  # a module that insists on float32
            logits = _logits(layout, weights, x, torch.float32)
        scores = mean_losses(logits.T, y, problem.loss)
        losses |= {f"{part}_{name}": float(value) for name, value in scores.items()}
    return losses


class _Recorder:
    """What both kinds of path need: the potential, and a place for the trace and the networks."""

    def __init__(self, problem: Problem, pilot: hdf5.Artifact, *, rough_force: bool) -> None:
        self.problem, self.risk = problem, problem.risk(rough_force=rough_force)
        self.potential, self.checkpoint = problem.potential(self.risk, pilot), problem.checkpoint()
        # A copy, so that changing its precision moves no tensor of the sampler.
        self._scorer = copy.deepcopy(problem.layout)

    def trace(self, **values: float | Tensor) -> None:
        self.checkpoint.record({f"trace/{name}": float(value) for name, value in values.items()})

    def keep(self, step: int, position: Tensor, complexity: Tensor) -> bool:
        """Record the network at `position`, unless its losses are not finite."""
        [weights] = self.potential.geometry.weights(position)
        losses = _losses(self.problem, self._scorer, weights)
        if not all(map(math.isfinite, losses.values())):
            return False
        point = {"step": step, "weights": weights.cpu().numpy(), "complexity": float(complexity)}
        self.checkpoint.record({f"checkpoints/{k}": v for k, v in (point | losses).items()})
        return True


def _metropolised(job: Job, plan: Plan, recorder: _Recorder) -> dict[str, Any]:
    arguments = recorder.potential, plan, job.settings["seed"], [job.settings["path"]]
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


def _langevin(job: Job, plan: LangevinPlan, recorder: _Recorder) -> dict[str, Any]:
    """It stops once it is not finite, or at the first checkpoint that finds it overheated."""
    seed, number = job.settings["seed"], job.settings["path"]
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


@repeatable_arithmetic()
def run(job: Job) -> None:
    problem = Problem(job)
    pilot = problem.third_input("pilot")
    fields: dict[str, Any] = {k: v if v.ndim else v.item() for k, v in pilot.group("plan").items()}
    langevin = "friction" in fields
    recorder = _Recorder(problem, pilot, rough_force=langevin)
    if langevin:
        meta = _langevin(job, LangevinPlan(**fields), recorder)
    else:
        meta = _metropolised(job, Plan(**fields), recorder)
    problem.write("path", recorder.checkpoint.records(), {"path": job.settings["path"], **meta})
    recorder.checkpoint.clear()
