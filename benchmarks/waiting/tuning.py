"""Find an experiment's reference mean of U and each peer's best setting, for tuning.json.

Neither depends on the processor, and nothing here is timed.
"""

import argparse
import math
import os
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.waiting import ours
from benchmarks.waiting.answer import distance, values_within
from benchmarks.waiting.settings import ESTIMATORS, NAMES, UNIT, Setting
from benchmarks.waiting.workers import Subject, workers
from gibbscert.artifacts.files import read_json, write_json

TUNED = Path(__file__).with_suffix(".json")
REFERENCE_SEED, TRIAL_SEED = 100, 101
LENGTHS = (10, 24, 60)
TRIAL_CHAINS, TRIAL_GRADIENTS = 2, 1800


def _reference(subject: Subject) -> dict[str, float]:
    with subject.loaded() as (problem, run):
        return ours.recorded_reference(subject.experiment) or ours.reference(
            ours.transitions(problem, run, REFERENCE_SEED)
        )


def _best(distances: dict[Setting, float]) -> Setting:
    best = min(distances, key=distances.__getitem__)
    if math.isinf(distances[best]):
        raise RuntimeError("no trial of the peer gave an answer, so none can be called its best")
    return best


def _trials(subject: Subject, name: str, reference: float) -> dict[str, Any]:
    """Each length at a unit mass, and then each estimator of the mass at the best length."""
    with subject.loaded() as (problem, run):
        from benchmarks.waiting.peers import PEERS  # JAX reads its settings when it is imported

        peer = PEERS[name](problem, run.experiment.lam, TRIAL_CHAINS)
    distances: dict[Setting, float] = {}
    trials = []

    def attempt(setting: Setting) -> None:
        values = values_within(peer.transitions(setting, TRIAL_SEED), TRIAL_GRADIENTS)
        distances[setting] = far = distance(values, reference)
        figures = {"mean": float(np.mean(values)), "distance": far if math.isfinite(far) else None}
        trials.append({**setting._asdict(), **figures})
        print(name, trials[-1], flush=True)

    for length in LENGTHS:
        attempt(Setting(length, UNIT))
    length = _best(distances).length
    for mass in ESTIMATORS:
        attempt(Setting(length, mass))
    return {"setting": _best(distances)._asdict(), "trials": trials}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("experiment", choices=["binary_half", "mnist14_half"])
    parser.add_argument("--data-dir", default="resources")
    given = parser.parse_args()
    subject = Subject(given.experiment, given.data_dir, "cpu")
    with workers(sorted(os.sched_getaffinity(0))) as pool:
        reference = pool.submit(_reference, subject).result()
        print("Reference:", reference, flush=True)
        trials = {name: pool.submit(_trials, subject, name, reference["mean"]) for name in NAMES}
        peers = {name: trial.result() for name, trial in trials.items()}
    experiments = read_json(TUNED)["experiments"] if TUNED.exists() else {}
    experiments[given.experiment] = {"reference": reference, "peers": peers}
    write_json(TUNED, {"experiments": experiments})


if __name__ == "__main__":
    main()
