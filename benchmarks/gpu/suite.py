"""The list of checks and timings, and a loop that outlasts their failures."""

import signal
import tempfile
import time
import traceback
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from benchmarks.gpu import behaviour, comparisons, timings
from benchmarks.gpu.subjects import MAIN_KINDS, MODULES
from gibbscert.config.schema import THESIS

Check = Callable[[str, Path], Mapping[str, float] | None]  # of a device and an empty folder
Named = Iterator[tuple[str, Check]]


def checks(device: str) -> Named:
    """A name is `group: subject`."""
    for kind in MODULES:
        yield f"energies: {kind}", partial(comparisons.energies, kind=kind)
    for kind in MAIN_KINDS:
        yield f"forces: {kind}", partial(comparisons.fast_force, kind=kind)
    yield "noise: independent and normal", behaviour.noise
    for kind, run in product(MAIN_KINDS, comparisons.RUNS):
        yield f"short runs: {run}, {kind}", partial(comparisons.short_run, kind=kind, run=run)
    for kind in MAIN_KINDS:
        yield f"short runs: mean-field, {kind}", partial(comparisons.mean_field, kind=kind)
        yield f"short runs: hold-out, {kind}", partial(comparisons.holdout, kind=kind)
    for kind, sampler in zip(MAIN_KINDS, ("langevin", "hmc", "langevin"), strict=True):
        yield f"certificates: {kind}", partial(behaviour.certificate, kind=kind, sampler=sampler)
    for target in behaviour.RESUMED:
        yield f"resuming: {target}", partial(behaviour.resuming, target=target)
    yield "fallbacks: smaller blocks", behaviour.smaller_blocks
    if device == "cuda":
        yield "fallbacks: rows that do not fit", behaviour.rows_that_do_not_fit
        yield "fallbacks: a module that needs the CPU", behaviour.module_that_needs_the_cpu
        yield "user's code: a model and a map from the card", behaviour.given_on_the_card
        yield "user's code: a force that draws on the card", behaviour.random_force
        for kind in MODULES:
            yield f"graphs: {kind}", partial(behaviour.graph, kind=kind)
        yield "graphs: nothing is read back", behaviour.nothing_read_back


def measurements(small: bool, data_dir: str | None) -> Named:
    pair = "binary_half", "mnist_half"
    parts = (timings.gradient, pair), (timings.annealed, THESIS), (timings.mixing, pair)
    for measure, names in parts:
        for name in names:
            subject = timings.Subject(name, small, data_dir)
            yield f"{measure.__name__}: {name}", partial(measure, subject=subject)


def _out_of_time(*_: object) -> None:
    raise TimeoutError("the benchmark's time is up")


def outcome(check: Check, device: str, deadline: float) -> dict[str, Any]:
    """Its figures, or its `error`. `deadline` is on the clock of `time.monotonic`."""
    previous = signal.signal(signal.SIGALRM, _out_of_time)
    try:
        with tempfile.TemporaryDirectory() as folder:
            signal.setitimer(signal.ITIMER_REAL, max(1e-3, deadline - time.monotonic()))
            return dict(check(device, Path(folder)) or {})
    except Exception as error:
        traceback.print_exc()
        return {"error": f"{type(error).__name__}: {error}"}
    finally:
        signal.setitimer(signal.ITIMER_REAL, 0)
        signal.signal(signal.SIGALRM, previous)
