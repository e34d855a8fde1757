"""One experiment: the reference, our runs, then each peer's trials and runs."""

import math
from typing import Any

from benchmarks.waiting import ours
from benchmarks.waiting.answer import distance_after, timed, wait_for
from gibbscert.config.resolve import Run
from gibbscert.stages.problem import Problem

SEEDS = (0, 1, 2)
REFERENCE_SEED, TRIAL_SEED = 100, 101


def measure(problem: Problem, run: Run, factor: float, cap: float | None) -> dict[str, Any]:
    """A peer's trial lasts as long as our slowest run, and its runs `factor` times as long, unless
    a `cap` in seconds is given."""
    from benchmarks.waiting import peers  # JAX reads its settings when it is imported

    reference = ours.reference(ours.transitions(problem, run, REFERENCE_SEED))
    mean = reference["mean"]
    waits = [wait_for(timed(ours.transitions(problem, run, s)), mean, math.inf) for s in SEEDS]
    slowest, others = max(wait.seconds for wait in waits), {}
    cap = cap or factor * slowest
    for kind in peers.PEERS:
        peer = kind(problem, run.experiment.lam)
        trials = {
            setting: distance_after(timed(peer.transitions(setting, TRIAL_SEED)), mean, slowest)
            for setting in peers.SETTINGS
        }
        # Of those that were right, the shortest trajectory has the shortest warm-up.
        _, best = min((max(1.0, far), setting) for setting, far in trials.items())
        theirs = [wait_for(timed(peer.transitions(best, s)), mean, cap) for s in SEEDS]
        others[peer.name] = {
            "version": peers.VERSION,
            "compile_seconds": peer.compile_seconds,
            "setting": best._asdict(),
            "trials": [
                {**setting._asdict(), "distance": far if math.isfinite(far) else None}
                for setting, far in trials.items()
            ],
            "waits": [wait._asdict() for wait in theirs],
        }
    return {"reference": reference, "waits": [wait._asdict() for wait in waits], "peers": others}
