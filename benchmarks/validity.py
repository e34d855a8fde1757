"""How often does an annealed certificate fall below the true error?

Each data set is x ~ N(0, I) with y = [x₀ > 0], flipped with probability NOISE. A linear
network's true error then has a closed form. Every set goes through `gibbscert.certify`.
"""

import argparse
import json
import math
from typing import Any

import numpy as np
import torch
from scipy.stats import multivariate_normal, norm
from torch import nn

import gibbscert
from gibbscert.progress import Progress

INPUTS, NOISE = 8, 0.1
ANNEAL = {"steps": 24, "pilot_steps": 8, "leapfrog_steps": 2, "checkpoints": 4, "beta_max": 30}


@torch.no_grad()
def true_error(network: nn.Module) -> float:
    """The margin a·x + b and x₀ are jointly normal; the network errs where their signs differ."""
    logits = network(torch.cat([torch.zeros(1, INPUTS), torch.eye(INPUTS)])).double().numpy()
    margins = logits[:, 1] - logits[:, 0]
    a, b = margins[1:] - margins[0], margins[0]
    rho, cut = a[0] / np.linalg.norm(a), -b / np.linalg.norm(a)
    both_low = multivariate_normal([0, 0], [[1, rho], [rho, 1]]).cdf([cut, 0])
    return float(NOISE + (1 - 2 * NOISE) * (norm.cdf(cut) + 0.5 - 2 * both_low))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=500)
    parser.add_argument("--delta", type=float, default=0.05)
    given = parser.parse_args()
    progress, slack, unpaid = Progress("data sets", given.sets), [], 0
    for seed in range(given.sets):
        generator, rows = np.random.default_rng(seed), (20, 100, 500)[seed % 3]
        x = generator.standard_normal((rows, INPUTS))
        y = (x[:, 0] > 0) ^ (generator.random(rows) < NOISE)
        options: dict[str, Any] = {"prior": {"variance": 1.0}, "anneal": ANNEAL, "device": "cpu"}
        result = gibbscert.certify(
            nn.Linear(INPUTS, 2), x, y, delta=given.delta, seed=seed, **options
        )
        error = true_error(result.network)
        slack.append(result.value - error)
        unpaid += result.certificate["methods"]["annealed"]["train"]["zero_one"] < error
        progress.update(seed + 1)
    violated = sum(each < 0 for each in slack)
    report = {"sets": given.sets, "violated": violated, "train_error_too_low": unpaid}
    print(json.dumps({**report, "least_slack": min(slack), "median_slack": np.median(slack)}))
    return int(violated > math.floor(given.delta * given.sets))


if __name__ == "__main__":
    raise SystemExit(main())
