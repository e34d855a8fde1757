"""Turn a declared stage into the directives of a Snakemake rule."""

import json
import shlex
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import read_json
from gibbscert.config.resolve import Config
from gibbscert.jobs.cards import visible_cards
from gibbscert.jobs.code_digests import BUNDLE, PACKAGE, code_digest
from gibbscert.jobs.stage import Resources, Stage, resources_of
from gibbscert.methods.shared.spec import Combine
from gibbscert.run.pipeline import jobs_for, listed

FOLDER = "results/{experiment}"
USUAL_CAP = 24 * 60  # minutes
MOST_SETTINGS = 120_000  # characters; Linux allows a little more for a shell's command
SPARE_RETRIES = 2
Wildcards = Any
Lazy = Callable[[Wildcards], str]
Checkpoint = Callable[[Wildcards], Any]


@contextmanager
def stopping() -> Iterator[None]:
    """End Snakemake with the message alone if the input is at fault."""
    try:
        yield
    except GibbscertError as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        sys.exit(2)


class _Unrecorded(str):
    """This parameter is `text` in a command, and empty where Snakemake records or hashes it.

    A resource would do that too, but is lost when a user of the module overrides the others.
    """

    text: str

    def __format__(self, _: str) -> str:
        return self.text


def _unrecorded(words: list[str]) -> str:
    parameter = _Unrecorded()
    parameter.text = shlex.join(words)
    return parameter


def _input_options(wildcards: Wildcards, input: Any) -> str:  # Snakemake goes by these names
    """Return `--name FILE...` for each named input. Paths must stay out of a shared cache's key."""
    words = []
    for name, files in input.items():
        words += [f"--{name}", *([files] if isinstance(files, str) else files)]
    return _unrecorded(words)


@dataclass(frozen=True)
class Site:
    """This says where and how jobs run. A change of it re-runs nothing."""

    config: Config
    uses_conda: bool
    max_runtime: int = USUAL_CAP
    gpu_model: Any = None  # Snakemake's `Resource`, if the user gave a default

    @stopping()
    def __post_init__(self) -> None:
        if self.max_runtime < 1:
            raise GibbscertError("--resources max_runtime is in minutes, and must be at least 1.")

    @property
    def on_gpu(self) -> bool:
        return self.config.study.device == "cuda"

    def environment(self, *, here: bool) -> str:
        """Return the conda environment of jobs that can use a GPU. `here` says that they run on
        this machine; a scheduler gives a GPU only to `device: cuda`.
        """
        seen = self.config.study.device == "auto" and here and bool(visible_cards())
        return str(BUNDLE / "envs" / ("cuda.yaml" if self.on_gpu or seen else "cpu.yaml"))

    def params(self, script: str | Lazy, settings: Lazy = lambda _: "{}") -> dict[str, Any]:
        """Return the parameters that `command` in common.smk reads."""
        return {
            "launch": lambda _: self._launch,
            "script": script,
            "inputs": _input_options,
            "code": lambda found: code_digest(script(found) if callable(script) else script),
            "settings": settings,
        }

    @cached_property
    def _launch(self) -> str:
        """The shell command that starts a stage. Snakemake does not record it as a parameter."""
        python = ["python", "-s"] if self.uses_conda else [sys.executable]
        script = BUNDLE / "workflow" / "scripts" / "run_stage.py"
        site = self.config.study.model_dump_json(
            include={"device", "data_dir", "mirrors", "checkpoint_seconds"}
        )
        return _unrecorded(["exec", *python, "-P", str(script), str(PACKAGE), "--site", site])

    @cached_property
    def selected_jobs(self) -> list[Stage]:
        runs = {name: self.config.run(name) for name in self.config.study.run}
        return [job for name in runs for job in jobs_for(runs[name], name, Combine.at()).values()]


class Directives:
    """This gives the inputs, outputs, log, parameters and resources of one kind of stage's rule.

    `checkpoint` gives the job whose output the stage reads to know its inputs.
    """

    def __init__(self, site: Site, kind: type[Stage], checkpoint: Checkpoint | None = None) -> None:
        """Set the rule's outputs and log, and the functions that give its other directives."""
        self.site, self.kind, self.checkpoint = site, kind, checkpoint
        self.outputs = [f"{FOLDER}/{output}" for output in kind.outputs]
        self.log = f"{FOLDER}/logs/{kind.name}.log"
        self.params = site.params(
            lambda wildcards: self._stage(wildcards).script,
            lambda wildcards: self._settings(wildcards),
        )
        self.resources = {
            "mem_mb": lambda wildcards, attempt: self._resources(wildcards, attempt).mem_mb,
            "runtime": lambda wildcards, attempt: self._runtime(wildcards, attempt),
            "gpu": lambda wildcards, attempt: self._resources(wildcards, attempt).gpu,
            "gpu_model": lambda wildcards, **job: self._gpu_model(wildcards, **job),
        }

    @stopping()
    def _stage(self, wildcards: Wildcards) -> Stage:
        """Return the job of this kind for the experiment, and any β or path, that is named."""

        def read(_: Path) -> Mapping[str, Any]:
            assert self.checkpoint is not None
            return read_json(Path(self.checkpoint(wildcards).output[0]))

        name = wildcards["experiment"]
        return self.kind(self.site.config.run(name), name, dict(wildcards.items()), read)

    @stopping()
    def _settings(self, wildcards: Wildcards) -> str:
        """Return the job's settings as JSON, unless they are too long for a command line."""
        settings = json.dumps(self._stage(wildcards).settings().as_json())
        if len(settings) > MOST_SETTINGS:
            raise GibbscertError(
                f"The settings of {wildcards['experiment']} take {len(settings):,} characters, and "
                f"a job's command may have {MOST_SETTINGS:,}. Put long arrays into a prior.map."
            )
        return settings

    @stopping()
    def _resources(self, wildcards: Wildcards, attempt: int) -> Resources:
        return resources_of(self._stage(wildcards), attempt, self.site.on_gpu)

    def _gpu_model(self, wildcards: Wildcards, **job: Any) -> str | None:
        """Return the model of GPU for a job that asks for one. SLURM gives a GPU to any job that
        names a model.
        """
        if self.site.gpu_model is None or not self._resources(wildcards, 1).gpu:
            return None
        return str(self.site.gpu_model.evaluate(wildcards, **job).value)

    def _runtime(self, wildcards: Wildcards, attempt: int) -> int:
        return min(self._resources(wildcards, attempt).runtime, self.site.max_runtime)

    @property
    def retries(self) -> int:
        """Return enough retries for the longest such job to finish despite the limit on a job's
        time. At 0, Snakemake takes the user's own number.
        """
        jobs = (job for job in self.site.selected_jobs if type(job) is self.kind)
        longest = max((resources_of(job, 1, self.site.on_gpu).runtime for job in jobs), default=0)
        needed = longest // self.site.max_runtime
        return needed + SPARE_RETRIES if needed else 0

    def threads(self, wildcards: Wildcards) -> int:
        return self._resources(wildcards, 1).threads

    def input(self, name: str) -> Callable[[Wildcards], list[str]]:
        """Return the function from which Snakemake gets the files of one input."""

        def files(wildcards: Wildcards) -> list[str]:
            inputs, folder = self._stage(wildcards).inputs(), FOLDER.format(**wildcards)
            return [f"{folder}/{file}" for file in listed(getattr(inputs, name))]

        return files

    def inputs(self, *names: str) -> dict[str, Callable[[Wildcards], list[str]]]:
        return {name: self.input(name) for name in names}
