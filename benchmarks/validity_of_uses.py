"""How often do the bounds fail with groups, with a rare class, and with `deliver: best`?

The data and the closed form of a linear network's true error are those of benchmarks.validity.
Every set goes through `CertifiedClassifier`. To show that the benchmark can fail, each is also
bounded in a tempting and wrong way.
"""

import argparse
import json
import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from scipy.stats import multivariate_normal, norm

from benchmarks.validity import SHORT
from gibbscert import CertifiedClassifier, GibbscertError
from gibbscert.bounds.binomial import binomial_upper
from gibbscert.bounds.one_sided import one_sided
from gibbscert.certificate.claims import find, risk_of, rows_of
from gibbscert.certificate.schema import claims_of
from gibbscert.jobs.progress import Progress
from gibbscert.report.wording import class_claims, headline

DELTA = 0.2
RARE = 0.02
LINEAR = {
    "model": {"hidden": []},
    "prior": {"variance": 1.0},
    "data": {"scale": "none"},
    "anneal": SHORT,
    "holdout": {"steps": 40, "penalty": [0.1]},
}


class Failed(NamedTuple):
    ours: bool
    wrong_way: bool


def _fitted(deliver: str, seed: int, *rows: Any, balance: bool = False) -> CertifiedClassifier:
    options: dict[str, Any] = {"deliver": deliver, "balance": balance, "seed": seed}
    return CertifiedClassifier(DELTA, device="cpu", settings=LINEAR, **options).fit(*rows)


def groups(deliver: str, seed: int) -> Failed:
    """40 groups of 1 to 30 near copies. A group's label is a coin flip, so the true error is ½."""
    generator = np.random.default_rng(seed)
    of_row = np.repeat(np.arange(40), generator.integers(1, 31, 40))
    x = generator.standard_normal((40, 20))[of_row]
    x += 0.01 * generator.standard_normal(x.shape)
    y = generator.integers(2, size=40)[of_row]
    grouped, ignoring = (_fitted(deliver, seed, x, y, each) for each in (of_row, None))
    return Failed(grouped.bound_ < 0.5, ignoring.bound_ < 0.5)


@torch.no_grad()
def _class_errors(network: torch.nn.Module, inputs: int) -> np.ndarray:
    """The margin and x₀ are jointly normal, and the rare class is where x₀ is highest."""
    logits = network(torch.cat([torch.zeros(1, inputs), torch.eye(inputs)])).double()
    margins = (logits[:, 1] - logits[:, 0]).numpy()
    a, b = margins[1:] - margins[0], margins[0]
    rho, cut = a[0] / np.linalg.norm(a), -b / np.linalg.norm(a)
    both_low = multivariate_normal([0, 0], [[1, rho], [rho, 1]], allow_singular=True).cdf(
        [cut, norm.isf(RARE)]
    )
    return np.array([1 - both_low / (1 - RARE), (norm.cdf(cut) - both_low) / RARE]).clip(0, 1)


def _at_delta(entry: Any, error: float, rows: int) -> float:
    """The entry's own bound for another error, on these rows and with all of δ."""
    if entry["method"] == "holdout":
        return binomial_upper(round(error * rows), rows, DELTA)
    return one_sided(error, rows, entry["divergence"] + entry["selection_cost"], DELTA).value


def rare_class(deliver: str, seed: int) -> Failed:
    """Any class's bound, or the balanced one. The wrong way bounds the balanced error with n."""
    x = np.random.default_rng(seed).standard_normal((1000, 3))
    fitted = _fitted(deliver, seed, x, x[:, 0] > norm.isf(RARE), balance=True)
    errors, entries = _class_errors(fitted.network_, 3), class_claims(fitted.certificate_)
    values = np.array([entry["value"] for entry in entries])
    main = headline(fitted.certificate_)
    wrong_way = _at_delta(main, risk_of(entries[-1]), rows_of(main))
    return Failed(bool((values < [*errors, errors.mean()]).any()), wrong_way < errors.mean())


def best(deliver: str, seed: int) -> Failed:
    """On coin flips. The wrong way takes the smaller of the two bounds, each at all of δ."""
    generator = np.random.default_rng(seed)
    x, y = generator.standard_normal((400, 1)), generator.integers(2, size=400)
    fitted = _fitted(deliver, seed, x, y)
    both: Any = [find(claims_of(fitted.certificate_), m) for m in ("annealed", "holdout")]
    smaller = min(_at_delta(e, risk_of(e), rows_of(e)) for e in both)
    return Failed(fitted.bound_ < 0.5, smaller < 0.5)


def outcome(case: Callable[[str, int], Failed], deliver: str, seed: int) -> Failed | None:
    """None if the product gives no certificate because C + Λ < 0."""
    try:
        return case(deliver, seed)
    except GibbscertError as refusal:
        if "C + Λ < 0" not in str(refusal):
            raise
        return None


CASES: list[tuple[str, Callable[[str, int], Failed], str]] = [
    ("groups", groups, "annealed"),
    ("groups", groups, "holdout"),
    ("a class of 2%", rare_class, "annealed"),
    ("a class of 2%", rare_class, "holdout"),
    ("coin flips", best, "best"),
]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=200, help="of each case")
    parser.add_argument("--out", type=Path, help="a file for the JSON that is printed")
    given, results = parser.parse_args(), []
    torch.set_num_threads(1)
    warnings.simplefilter("ignore", UserWarning)
    allowed = int(DELTA * given.sets + 3 * math.sqrt(DELTA * (1 - DELTA) * given.sets))
    violations = []
    for task, case, deliver in CASES:
        progress, outcomes = Progress(f"{task}, {deliver}", given.sets), []
        for seed in range(given.sets):
            if (found := outcome(case, deliver, seed)) is not None:
                outcomes.append(found)
            progress.update(seed + 1)
        violated, wrong_way = np.sum(outcomes, 0).tolist()
        violations.append(violated)
        about = {"task": task, "deliver": deliver, "delta": DELTA, "sets": given.sets}
        about["refused"] = given.sets - len(outcomes)
        results.append({**about, "violated": violated, "allowed": allowed, "wrong_way": wrong_way})
        if given.out:
            given.out.write_text(json.dumps(results, indent=1) + "\n")
    print(json.dumps(results, indent=1))
    return int(max(violations) > allowed)


if __name__ == "__main__":
    raise SystemExit(main())
