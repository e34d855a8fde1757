"""The jobs of one experiment, found from their outputs as Snakemake finds them."""

import re
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

from gibbscert.config.methods import METHODS, part_of
from gibbscert.config.resolve import Run
from gibbscert.jobs.stage import Reader, Stage
from gibbscert.methods.shared import spec


def all_stages() -> list[type[Stage]]:
    return [*spec.STAGES, *(stage for each in METHODS for stage in part_of(each, "spec").STAGES)]


def listed(files: Path | list[Path]) -> list[Path]:
    return files if isinstance(files, list) else [files]


def stage_for(run: Run, name: str, target: Path, read: Reader) -> Stage:
    for kind in all_stages():
        pattern = re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^/]+)", re.escape(kind.outputs[0]))
        if match := re.fullmatch(pattern, target.as_posix()):
            return kind(run, name, match.groupdict(), read)
    raise LookupError(f"no stage makes {target}")


class Graph:
    """`visit` is called once for each job that a target needs, after the jobs of its inputs."""

    def __init__(self, run: Run, name: str, visit: Callable[[Stage], object], read: Reader) -> None:
        self.run, self.name, self._visit, self._read = run, name, visit, read
        self.reached: set[Path] = set()

    def _reach_and_read(self, target: Path) -> Mapping[str, Any] | None:
        self.reach(target)
        return self._read(target)

    def stage_for(self, target: Path) -> Stage:
        return stage_for(self.run, self.name, target, self._reach_and_read)

    def reach(self, target: Path) -> None:
        if target not in self.reached:
            stage = self.stage_for(target)
            for _, files in stage.inputs():
                for file in listed(files):
                    self.reach(file)
            self._visit(stage)
            self.reached.add(target)


def jobs_for(run: Run, name: str, target: Path, read: Reader = lambda _: None) -> dict[str, Stage]:
    """By their names, in an order in which they could run."""
    stages: list[Stage] = []
    Graph(run, name, stages.append, read).reach(target)
    return {stage.name.format(**stage.wildcards): stage for stage in stages}
