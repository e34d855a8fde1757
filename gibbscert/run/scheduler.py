"""The command's runner: an experiment's jobs side by side, each in a fork, and none twice.

Snakemake starts Python anew for each job, which on a small table takes longer than the work.
"""

import os
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from dataclasses import replace
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any, NamedTuple

from gibbscert.base.files import read_json, remove_leftovers
from gibbscert.base.imports import imported
from gibbscert.jobs import lifeline
from gibbscert.jobs.forked import Forked
from gibbscert.jobs.job import Job
from gibbscert.jobs.stage import Stage
from gibbscert.run.folders import require_writable
from gibbscert.run.graph import listed, stage_for
from gibbscert.run.made import Made
from gibbscert.run.pipeline import Pipeline
from gibbscert.run.resources import request

POLL_SECONDS = 1.0  # a job's own workers may keep its pipes open after it has ended


class _NotMadeYet(Exception):
    """The file that a stage reads to know its inputs."""


class _Running(NamedTuple):
    name: str
    job: Job[Any, Any]
    process: Forked


def usable_cores() -> int:
    return len(os.sched_getaffinity(0))


class Scheduler:
    """Targets are relative to the pipeline's folder."""

    def __init__(self, pipeline: Pipeline, cores: int) -> None:
        self._pipeline, self._cores, self._folder = pipeline, cores, pipeline.folder
        self._made, self._done = Made(self._folder), set[Path]()
        self._running: dict[Path, _Running] = {}

    def _read(self, target: Path) -> Mapping[str, Any]:
        if target not in self._done:
            raise _NotMadeYet(target)
        return read_json(self._folder / target)

    def _stage(self, target: Path) -> Stage:
        return stage_for(self._pipeline.run, self._pipeline.graph.name, target, self._read)

    def _ready(self, target: Path, seen: set[Path]) -> Iterator[Path]:
        """Of all that `target` needs, what has not started and has its inputs."""
        if target in seen or target in self._done or target in self._running:
            return
        seen.add(target)
        try:
            needs = [file for _, files in self._stage(target).inputs() for file in listed(files)]
        except _NotMadeYet as missing:
            needs = list(missing.args)
        if self._done.issuperset(needs):
            yield target
        for need in needs:
            yield from self._ready(need, seen)

    def _due(self, target: Path) -> tuple[str, Job[Any, Any]] | None:
        """Its job, cleared of earlier outputs, unless those are current."""
        stage = self._stage(target)
        name, job = stage.name.format(**stage.wildcards), self._pipeline.job(stage)
        if self._made.is_current(name, job):
            self._done.add(target)
            return None
        require_writable(map(str, job.outputs))
        for output in job.outputs:
            output.unlink(missing_ok=True)
            remove_leftovers(output)
        return name, job

    def make_here(self, target: Path, run: Callable[[Job[Any, Any]], object]) -> None:
        """By `run` in this process, in place of the stage's script."""
        if due := self._due(target):
            run(due[1])
            self._made.record(*due)
            self._done.add(target)

    def _start(self, target: Path) -> None:
        if due := self._due(target):
            (name, job), stage = due, self._stage(target)
            run, log = imported(stage.script).run, self._folder / "logs" / f"{name}.log"
            threads = min(self._cores, request(stage, 1, job.device == "cuda").threads)
            process = Forked(lambda: run(replace(job, threads=threads)), log)
            self._running[target] = _Running(name, job, process)

    def _collect(self) -> None:
        processes = [each.process for each in self._running.values()]
        wait([end for process in processes for end in process.waitables], POLL_SECONDS)
        for target, (name, job, process) in list(self._running.items()):
            if process.poll():
                self._made.record(name, job)
                self._done.add(target)
                self._running.pop(target).process.stop()

    def _stop_all(self) -> None:
        for each in self._running.values():
            each.process.stop()
        while self._running:
            self._running.popitem()[1].process.wait()

    def make(self, target: Path, meanwhile: Callable[[], object] = lambda: None) -> None:
        """`meanwhile` is called when a core is idle. If this ends early, so do the jobs."""
        with lifeline.ending_by_exception(), ExitStack() as stack:
            stack.callback(self._stop_all)
            while target not in self._done:
                free = len(self._running) < self._cores
                if free and (ready := next(self._ready(target, set()), None)):
                    self._start(ready)
                    continue
                if free:
                    meanwhile()
                self._collect()
