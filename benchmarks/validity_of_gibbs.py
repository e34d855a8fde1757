"""How often do the limits of F, the Gibbs bounds and the joint balanced bound fail?

The product's samplers and bounds run on benchmarks.memoriser and benchmarks.small_perceptron, where
the truth is known. To show that the benchmark can fail, each statement is also worked out with a
mistake: a wrong sign, no log(1/α), half of C, or no thinning.
"""

import argparse
import json
import math
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch

from benchmarks import memoriser, small_perceptron
from benchmarks.memoriser import BETAS, LAMBDA, ROWS, TRUE_ERROR, Run
from gibbscert.bounds import betting, free_energy
from gibbscert.bounds.kl import kl_upper
from gibbscert.certificate.claims import find
from gibbscert.methods.annealed.choice import Point, annealed_claims
from gibbscert.methods.gibbs import drawn, whole_posterior
from gibbscert.methods.shared.pac_bayes import Setting
from gibbscert.sampling import convergence

ALPHA = 0.05  # of a limit, and δ of a certificate
SETTING = Setting(ROWS, ALPHA, lam=LAMBDA)
MOST_U, BATCH = ROWS * LAMBDA, 100
MISTAKES = ("wrong_sign", "no_margin", "half_of_c", "no_thinning")
# The α that gives each version of the margin log(1/α).
MARGINS = {"ours": ALPHA, "wrong_sign": 1 / ALPHA, "no_margin": 1.0}
F, MEAN_LOSS = memoriser.free_energy(), memoriser.mean_loss(1)
TRAIN_ERROR = memoriser.mean_train_error()
Slacks = Mapping[str, float]  # of each version; a negative one is a violation


def _stones(run: Run) -> list[float]:
    return free_energy.stepping_stones(BETAS, list(run.potentials))


def _work(run: Run, share_of_c: float = 1.0) -> list[float]:
    return [run.forward.work - (1 - share_of_c) * run.forward.complexity]


def stepping_stones(run: Run) -> Slacks:
    return {k: free_energy.upper_limit(_stones(run), a, MOST_U) - F for k, a in MARGINS.items()}


def forward_path(run: Run) -> Slacks:
    limits = {k: free_energy.upper_limit(_work(run), a, MOST_U) for k, a in MARGINS.items()}
    limits["half_of_c"] = free_energy.upper_limit(_work(run, 0.5), ALPHA, MOST_U)
    return {version: limit - F for version, limit in limits.items()}


def backward_path(run: Run) -> Slacks:
    works = [run.backward.work]
    return {k: F - free_energy.lower_limit(works, alpha) for k, alpha in MARGINS.items()}


def _with_other_c(entry: Any) -> Slacks:
    def value(share: float) -> float:
        nats = share * entry["divergence"] + entry["confidence_term"] + entry["selection_cost"]
        return kl_upper(entry["risk"], max(0.0, nats) / ROWS)

    values = {"ours": entry["value"], "wrong_sign": value(-1), "half_of_c": value(0.5)}
    return {version: each - TRUE_ERROR for version, each in values.items()}


def _drawn(run: Run, source: str, works: list[float]) -> Slacks:
    potential = float(run.potentials[-1, :, -1].mean())
    section: Any = {
        "train": {"zero_one": run.errors[-1, :, -1].mean(), "cross_entropy": potential / MOST_U},
        "potential": potential,
        "free_energy": source,
        "neg_log_z_upper": drawn.free_energy_limit(SETTING, works),
    }
    return _with_other_c(drawn.drawn_claims(SETTING, section, [])[0])


def _thin(losses: np.ndarray, errors: np.ndarray) -> dict[str, np.ndarray]:
    size = convergence.ess(losses)
    return {
        "cross_entropy": convergence.thinned_chains(losses, size),
        "zero_one": convergence.thinned_chains(errors, convergence.ess_of_errors(errors, size)),
    }


def _thinned(run: Run) -> dict[str, np.ndarray]:
    """Return the losses at β = 1."""
    return _thin(run.potentials[-1] / MOST_U, run.errors[-1])


def _betting(terms: list[betting.Term], truth: float) -> Slacks:
    limits = dict.fromkeys(MARGINS, betting.upper_limit(terms, ALPHA))
    if all(len(term.values) for term in terms):  # very slow chains leave no thinned draw to bet on
        staked = betting.stake(terms, ALPHA)
        limits |= {k: betting.limit_at(terms, a, staked) for k, a in MARGINS.items() if k != "ours"}
    return {version: limit - truth for version, limit in limits.items()}


def mean_potential(run: Run) -> Slacks:
    term = whole_posterior.term_of(-1, _thinned(run)["cross_entropy"])
    return _betting([term], -MEAN_LOSS)


def train_error(run: Run) -> Slacks:
    return _betting([whole_posterior.term_of(1, _thinned(run)["zero_one"])], TRAIN_ERROR)


def train_error_of_perceptron(run: small_perceptron.Run, truth: float) -> Slacks:
    """The memoriser's draws are nearly independent, so only these show that thinning works."""
    slacks = _betting([whole_posterior.term_of(1, _thin(*run)["zero_one"])], truth)
    unthinned = betting.upper_limit([whole_posterior.term_of(1, run.errors)], ALPHA)
    return {**slacks, "no_thinning": unthinned - truth}


def range_once(run: Run) -> Slacks:
    found = whole_posterior.limits(SETTING, _thinned(run), _work(run))
    entries = whole_posterior.claims(SETTING, found, whole_posterior.SHARES, "converged", False)
    return _with_other_c(entries[0])


def kl_of_the_posterior(run: Run) -> Slacks:
    """The certificate has room to spare, so its KL is checked too, against the true one."""
    truth = F - MOST_U * MEAN_LOSS
    works = {"ours": _work(run), "half_of_c": _work(run, 0.5)}
    limits = {k: whole_posterior.limits(SETTING, _thinned(run), w) for k, w in works.items()}
    return {version: found["kl_upper"] - truth for version, found in limits.items()}


def balanced(run: Run) -> Slacks:
    path, rows = run.forward, np.bincount(run.labels).tolist()
    setting = Setting(ROWS, ALPHA, class_rows=dict(zip("ab", rows, strict=True)))
    losses = {"zero_one": path.wrong.mean(), "cross_entropy": path.potential / MOST_U}
    errors = np.bincount(run.labels[path.wrong], minlength=2).tolist()

    def slack(complexity: float) -> float:
        point = Point(0, 0, 1.0, 0, complexity, losses, {}, errors)
        entry: Any = find(
            annealed_claims(setting, [[point]])[0], "annealed", measure="balanced_error"
        )
        return float(entry["value"] - TRUE_ERROR)

    return {"ours": slack(path.complexity), "half_of_c": slack(path.complexity / 2)}


STATEMENTS: dict[str, Callable[[Run], Slacks]] = {
    "F from above, by stepping stones": stepping_stones,
    "F from above, by a forward path": forward_path,
    "F from below, by a backward path": backward_path,
    "drawn networks, F by a path": lambda run: _drawn(run, "paths", _work(run)),
    "drawn networks, F by stepping stones": lambda run: _drawn(run, "stones", _stones(run)),
    "the posterior's mean loss from below, by betting": mean_potential,
    "the posterior's train error, by betting": train_error,
    "the posterior's KL, F by a path": kl_of_the_posterior,
    "whole posterior": range_once,
    "joint balanced bound": balanced,
}


def summary(statement: str, slacks: list[Slacks]) -> dict[str, Any]:
    """`allowed` is α of the runs, plus three standard errors."""
    count = len(slacks)
    violations = {version: int(sum(each[version] < 0 for each in slacks)) for version in slacks[0]}
    return {
        "statement": statement,
        "alpha": ALPHA,
        "runs": count,
        "violated": violations["ours"],
        "allowed": int(ALPHA * count + 3 * math.sqrt(ALPHA * (1 - ALPHA) * count)),
        **{mistake: violations.get(mistake) for mistake in MISTAKES},
        "median_slack": float(np.median([each["ours"] for each in slacks])),
    }


def passes(results: list[dict[str, Any]]) -> bool:
    """Every statement holds and fails with some mistake, and every mistake is caught somewhere."""
    caught = np.array([[(each[m] or 0) > each["allowed"] for m in MISTAKES] for each in results])
    hold = all(each["violated"] <= each["allowed"] for each in results)
    return bool(hold and caught.any(0).all() and caught.any(1).all())


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--batches", type=int, default=10, help=f"of {BATCH} runs each")
    parser.add_argument("--out", type=Path, help="a file for the JSON that is printed")
    given = parser.parse_args()
    torch.set_num_threads(1)
    runs = [run for seed in range(given.batches) for run in memoriser.runs(BATCH, seed)]
    results = [summary(name, list(map(slacks, runs))) for name, slacks in STATEMENTS.items()]
    truth, _ = small_perceptron.mean_train_error()
    slow = (run for seed in range(given.batches) for run in small_perceptron.runs(BATCH, seed))
    of_perceptron = [train_error_of_perceptron(run, truth) for run in slow]
    results.append(summary("a perceptron's train error, by betting", of_perceptron))
    text = json.dumps(results, indent=1)
    print(text)
    if given.out:
        given.out.write_text(text + "\n")
    return int(not passes(results))


if __name__ == "__main__":
    raise SystemExit(main())
