"""annealed/paths/path_<k>.h5: one certified path's trace, and its network at each checkpoint."""

from typing import Any

import torch
from torch import Tensor

from gibbscert.models.devices import repeatable_arithmetic, within_memory
from gibbscert.models.scores import mean_losses
from gibbscert.sampling.annealing import Plan, certified_paths
from gibbscert.stages.job import Job
from gibbscert.stages.problem import Problem
from gibbscert.stages.stepping import run_steps


@torch.no_grad()
def _losses(problem: Problem, weights: Tensor) -> dict[str, float]:
    """Through the plain module and in float64: these are the figures that get certified."""
    module, losses = problem.layout.module, {}
    try:
        module.double()
        for part, (x, y) in problem.rows.items():
            blocks = [problem.layout.logits(weights.double(), b.double()) for b in x.split(1000)]
            scores = mean_losses(torch.cat(blocks).T, y, problem.loss)
            losses |= {f"{part}_{name}": float(value) for name, value in scores.items()}
    finally:
        module.float()
    return losses


@repeatable_arithmetic()
def run(job: Job) -> None:
    problem = Problem(job)
    pilot = problem.third_input("pilot")

    fields: dict[str, Any] = {k: v if v.ndim else v.item() for k, v in pilot.group("plan").items()}
    plan, risk = Plan(**fields), problem.risks()["train"]
    potential, checkpoint = problem.potential(risk, pilot), problem.checkpoint()
    seed, number = job.settings["seed"], job.settings["path"]
    path = within_memory([risk], lambda: certified_paths(potential, plan, seed, [number]))

    def record(acceptance: float) -> None:
        trace = {"beta": path.beta, "potential": path.state.potential, "work": path.work}
        checkpoint.record({f"trace/{name}": float(value) for name, value in trace.items()})
        checkpoint.record({"trace/acceptance": acceptance})
        if path.step in plan.checkpoints:
            [weights] = potential.geometry.weights(path.state.position)
            point = {
                "step": path.step,
                "weights": weights.cpu().numpy(),
                **_losses(problem, weights),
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
