"""A declared stage as the directives of a Snakemake rule."""

import json
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from gibbscert.artifacts.files import read_json
from gibbscert.config.resolve import Config
from gibbscert.errors import GibbscertError
from gibbscert.orchestration.graph import jobs_for, listed
from gibbscert.orchestration.resources import Request, request
from gibbscert.runtime.code_digests import BUNDLE, PACKAGE, code_digest
from gibbscert.runtime.stage import Stage
from gibbscert.stages.spec import Combine

FOLDER = "results/{experiment}"
Wildcards = Any
Checkpoint = Callable[[Wildcards], Any]


@contextmanager
def stopping() -> Iterator[None]:
    """End Snakemake with the message alone if the input is at fault."""
    try:
        yield
    except GibbscertError as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        sys.exit(2)


@dataclass(frozen=True)
class Site:
    """Where and how jobs run. None of it is a parameter, so a change re-runs nothing."""

    config: Config
    uses_conda: bool
    max_runtime: int | None  # minutes
    usual_retries: int

    @property
    def on_gpu(self) -> bool:
        return self.config.study.device == "cuda"

    @cached_property
    def launch(self) -> str:
        """The start of every command."""
        python = ["python", "-s"] if self.uses_conda else [sys.executable]
        script = BUNDLE / "workflow" / "scripts" / "run_stage.py"
        site = self.config.study.model_dump_json(
            include={"device", "data_dir", "mirrors", "checkpoint_seconds"}
        )
        return shlex.join(["exec", *python, "-P", str(script), str(PACKAGE), "--site", site])

    @cached_property
    def retries_past_the_cap(self) -> int:
        """Enough for the longest job of any experiment, which goes on from its checkpoint."""
        if not self.max_runtime:
            return self.usual_retries
        runs = self.config.runs.items()
        jobs = (job for name, run in runs for job in jobs_for(run, name, Combine.at()).values())
        longest = max(request(job, 1, self.on_gpu).runtime for job in jobs)
        return self.usual_retries + longest // self.max_runtime


class Directives:
    """`checkpoint` gives the job whose output the stage reads to know its inputs."""

    def __init__(self, site: Site, kind: type[Stage], checkpoint: Checkpoint | None = None) -> None:
        self.site, self.kind, self.checkpoint = site, kind, checkpoint
        self.outputs = [f"{FOLDER}/{output}" for output in kind.outputs]
        self.log = f"{FOLDER}/logs/{kind.name}.log"
        self.params = {
            "script": lambda wildcards: self._stage(wildcards).script,
            "code": lambda wildcards: code_digest(self._stage(wildcards).script),
            "settings": lambda wildcards: self._settings(wildcards),
        }
        self.resources = {
            "launch": site.launch,
            "mem_mb": lambda wildcards, attempt: self._request(wildcards, attempt).mem_mb,
            "runtime": lambda wildcards, attempt: self._runtime(wildcards, attempt),
            "gpu": lambda wildcards, attempt: self._request(wildcards, attempt).gpu,
        }

    @stopping()
    def _stage(self, wildcards: Wildcards) -> Stage:
        def read(_: Path) -> Mapping[str, Any]:
            assert self.checkpoint is not None
            return read_json(Path(self.checkpoint(wildcards).output[0]))

        name = wildcards["experiment"]
        return self.kind(self.site.config.run(name), name, dict(wildcards.items()), read)

    @stopping()
    def _settings(self, wildcards: Wildcards) -> str:
        return json.dumps(self._stage(wildcards).settings().as_json())

    @stopping()
    def _request(self, wildcards: Wildcards, attempt: int) -> Request:
        return request(self._stage(wildcards), attempt, self.site.on_gpu)

    def _runtime(self, wildcards: Wildcards, attempt: int) -> int:
        wanted = self._request(wildcards, attempt).runtime
        return min(wanted, self.site.max_runtime or wanted)

    def threads(self, wildcards: Wildcards) -> int:
        return self._request(wildcards, 1).threads

    def input(self, name: str) -> Callable[[Wildcards], list[str]]:
        def files(wildcards: Wildcards) -> list[str]:
            inputs, folder = self._stage(wildcards).inputs(), FOLDER.format(**wildcards)
            return [f"{folder}/{file}" for file in listed(getattr(inputs, name))]

        return files
