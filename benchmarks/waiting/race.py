"""The timed runs of one experiment, ours and each peer's, with one run on each core."""

from collections.abc import Iterator, Sequence
from concurrent.futures import Future
from typing import Any

from benchmarks.waiting import ours
from benchmarks.waiting.answer import timed, wait_for
from benchmarks.waiting.settings import Setting
from benchmarks.waiting.tuning import TUNED
from benchmarks.waiting.workers import Subject, workers
from gibbscert.artifacts.files import read_json

SEEDS = (1, 2, 3)  # a recorded reference has the seed 0
LONGEST = 7200  # seconds, of a run of ours
Result = dict[str, Any]


def _ours(subject: Subject, seed: int, mean: float) -> Result:
    with subject.loaded() as (problem, run):
        wait = wait_for(timed(ours.transitions(problem, run, seed)), mean, LONGEST)
    if wait.capped:
        raise RuntimeError(f"our chains gave {wait.mean}, and no right answer: is {TUNED} stale?")
    print(f"gibbscert, seed {seed}: {wait}", flush=True)
    return wait._asdict()


def _theirs(
    subject: Subject, seed: int, mean: float, name: str, setting: Setting, cap: float
) -> Result:
    with subject.loaded() as (problem, run):
        from benchmarks.waiting import peers  # JAX reads its settings when it is imported

        peer = peers.PEERS[name](problem, run.experiment.lam)
    wait = wait_for(timed(peer.transitions(setting, seed)), mean, cap)
    print(f"{name}, seed {seed}: {wait}", flush=True)
    return {**wait._asdict(), "compile_seconds": peer.compile_seconds, "version": peers.VERSION}


def _results(runs: Sequence[Future[Result]]) -> list[Result]:
    return [run.result() for run in runs]


def measure(
    subject: Subject, cores: Sequence[int], factor: float, cap: float | None
) -> Iterator[Result]:
    """The record so far, each time that a peer's runs end. A peer still running has no waits.

    A peer's run is capped at `factor` times our slowest, unless a `cap` in seconds is given.
    """
    tuned = read_json(TUNED)["experiments"][subject.experiment]
    mean = tuned["reference"]["mean"]
    settings = {name: Setting(**peer["setting"]) for name, peer in tuned["peers"].items()}
    with workers(cores) as pool:
        own = [pool.submit(_ours, subject, seed, mean) for seed in SEEDS]
        cap = cap or factor * max(wait["seconds"] for wait in _results(own))
        theirs = {
            name: [pool.submit(_theirs, subject, seed, mean, name, setting, cap) for seed in SEEDS]
            for name, setting in settings.items()
        }
        record = {"reference": tuned["reference"], "cap": cap, "waits": _results(own)}
        ended: dict[str, list[Result]] = {}
        for latest, runs in theirs.items():
            ended[latest] = _results(runs)
            peers = {
                name: {"setting": setting._asdict(), "waits": ended.get(name, [])}
                for name, setting in settings.items()
            }
            yield {**record, "peers": peers}
