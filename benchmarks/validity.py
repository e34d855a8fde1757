"""How often does an annealed certificate fall below the true error?

Each data set is x ~ N(0, I) with y = [x₀ > 0], flipped with some probability. A linear network's
true error then has a closed form. Every set goes through `gibbscert.certify`. To show that the
benchmark can fail, each certificate is also worked out with C halved.
"""

import argparse
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.stats import multivariate_normal, norm
from torch import nn

import gibbscert
from gibbscert.bounds.kl import confidence_term, kl_upper
from gibbscert.jobs.progress import Progress

SAMPLERS = ("langevin", "hmc")
SHORT = {"steps": 12, "pilot_steps": 6, "leapfrog_steps": 2, "checkpoints": 4, "beta_max": 30}
LONGER = {"steps": 100, "pilot_steps": 12, "checkpoints": 2, "beta_max": 25}


@dataclass(frozen=True)
class Task:
    share: float  # of the data sets
    rows: int
    inputs: int
    noise: float  # the chance that a label is flipped; at ½ the labels are coin flips
    delta: float
    variance: float = 1.0
    anneal: Mapping[str, Any] = field(default_factory=dict)


TASKS = {
    "learnable": Task(0.3, rows=100, inputs=8, noise=0.1, delta=0.05),
    "few rows": Task(0.3, rows=20, inputs=8, noise=0.1, delta=0.5),
    "nearly tight": Task(0.3, rows=1000, inputs=1, noise=0.5, delta=0.9, anneal={"beta_max": 1}),
    "memorised": Task(
        0.1, rows=100, inputs=400, noise=0.5, delta=0.2, variance=0.02, anneal=LONGER
    ),
}


class Outcome(NamedTuple):
    """Each is a figure less the true error, so a negative one is too small."""

    certificate: float
    with_half_of_c: float
    train_error: float


@torch.no_grad()
def true_error(network: nn.Module, task: Task) -> float:
    """The margin a·x + b and x₀ are jointly normal; the network errs where their signs differ."""
    if task.noise == 0.5:
        return 0.5
    logits = network(torch.cat([torch.zeros(1, task.inputs), torch.eye(task.inputs)])).double()
    margins = (logits[:, 1] - logits[:, 0]).numpy()
    a, b = margins[1:] - margins[0], margins[0]
    rho, cut = a[0] / np.linalg.norm(a), -b / np.linalg.norm(a)
    both_low = multivariate_normal([0, 0], [[1, rho], [rho, 1]]).cdf([cut, 0])
    return float(task.noise + (1 - 2 * task.noise) * (norm.cdf(cut) + 0.5 - 2 * both_low))


def _with_half_of_c(certificate: Mapping[str, Any], task: Task) -> float:
    """On coin flips all networks have one true error, so the wrong sum may choose its own."""
    section = certificate["methods"]["annealed"]
    cost = confidence_term(task.rows, task.delta) + section["selection_cost"]
    return min(
        kl_upper(point["train"]["zero_one"], (point["complexity"] / 2 + cost) / task.rows)
        for point in (section["points"] if task.noise == 0.5 else [section])
    )


def outcome(task: Task, sampler: str, seed: int) -> Outcome | None:
    """None if the product gives no certificate because C + Λ < 0, which is rare but may happen."""
    generator = np.random.default_rng(seed)
    x = generator.standard_normal((task.rows, task.inputs))
    y = (x[:, 0] > 0) ^ (generator.random(task.rows) < task.noise)
    try:
        result = gibbscert.certify(
            nn.Linear(task.inputs, 2),
            x,
            y,
            classes=[False, True],
            delta=task.delta,
            seed=seed,
            device="cpu",
            prior={"variance": task.variance},
            anneal={**SHORT, **task.anneal, "sampler": sampler},
        )
    except gibbscert.GibbscertError as refusal:
        if "C + Λ < 0" not in str(refusal):
            raise
        return None
    halved = _with_half_of_c(result.certificate, task)
    figures = result.value, halved, result.certificate["methods"]["annealed"]["train"]["zero_one"]
    error = true_error(result.network, task)
    return Outcome(*(figure - error for figure in figures))


def summary(task: Task, tried: Sequence[Outcome | None]) -> dict[str, Any]:
    """`allowed` is δ of the sets, plus three standard errors."""
    sets, outcomes = len(tried), [each for each in tried if each is not None]
    slack = [each.certificate for each in outcomes]
    return {
        "sets": sets,
        "delta": task.delta,
        "allowed": int(task.delta * sets + 3 * math.sqrt(task.delta * (1 - task.delta) * sets)),
        "refused": sets - len(outcomes),
        "violated": sum(each < 0 for each in slack),
        "violated_with_half_of_c": sum(each.with_half_of_c < 0 for each in outcomes),
        "train_error_too_low": sum(each.train_error < 0 for each in outcomes),
        "least_slack": min(slack),
        "median_slack": float(np.median(slack)),
    }


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=2000, help="for each sampler, over all tasks")
    parser.add_argument("--delta", type=float, help="in place of each task's own")
    parser.add_argument("--out", type=Path, help="a file for the JSON that is printed")
    given = parser.parse_args()
    torch.set_num_threads(1)
    results = []
    for number, (name, usual) in enumerate(TASKS.items()):
        task, sets = (
            replace(usual, delta=given.delta or usual.delta),
            math.ceil(usual.share * given.sets),
        )
        for sampler in SAMPLERS:
            progress, outcomes = Progress(f"{name}, {sampler}", sets), []
            for k in range(sets):
                outcomes.append(outcome(task, sampler, seed=number * given.sets + k))
                progress.update(k + 1)
            results.append({"task": name, "sampler": sampler, **summary(task, outcomes)})
            if given.out:
                given.out.write_text(json.dumps(results, indent=1) + "\n")
    print(json.dumps(results, indent=1))
    return int(any(each["violated"] > each["allowed"] for each in results))


if __name__ == "__main__":
    raise SystemExit(main())
