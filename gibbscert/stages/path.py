"""annealed/paths/path_<k>.h5: one certified path's trace, and its network at each checkpoint."""

import copy
from typing import Any

import torch
from torch import Tensor

from gibbscert.models.devices import repeatable_arithmetic, within_memory
from gibbscert.models.layout import Layout
from gibbscert.models.scores import mean_losses
from gibbscert.sampling.annealing import Plan, certified_paths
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


@repeatable_arithmetic()
def run(job: Job) -> None:
    problem = Problem(job)
    pilot = problem.third_input("pilot")

    fields: dict[str, Any] = {k: v if v.ndim else v.item() for k, v in pilot.group("plan").items()}
    plan, risk = Plan(**fields), problem.risks()["train"]
    potential, checkpoint = problem.potential(risk, pilot), problem.checkpoint()
    scorer = copy.deepcopy(problem.layout)  # changing its precision moves no tensor of the sampler
    seed, number = job.settings["seed"], job.settings["path"]
    path = within_memory([risk], lambda: certified_paths(potential, plan, seed, [number]))

    def record(acceptance: float) -> None:
        trace: dict[str, Any] = {
            "beta": path.beta,
            "potential": path.state.potential,
            "work": path.work,
        }
        checkpoint.record({f"trace/{name}": float(value) for name, value in trace.items()})
        checkpoint.record({"trace/acceptance": acceptance})
        if path.step in plan.checkpoints:
            [weights] = potential.geometry.weights(path.state.position)
            point = {
                "step": path.step,
                "weights": weights.cpu().numpy(),
                **_losses(problem, scorer, weights),
            }
            checkpoint.record({f"checkpoints/{name}": value for name, value in point.items()})

    if saved := checkpoint.restore():
        path.restore(saved.arrays, saved.meta)
    else:
        record(1.0)
    steps = range(path.step, len(plan.betas) - 1)

    def advance() -> None:
        record(float(within_memory([risk], path.advance).acceptance))

    run_steps(job, checkpoint, path.snapshot, steps, advance)
    gradients = 1 + steps.stop * plan.leapfrog_steps
    problem.write("path", checkpoint.records(), {"path": number, "gradients": gradients})
    checkpoint.clear()
