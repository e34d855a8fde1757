"""Run an experiment's jobs in the calling process, without Snakemake.

A job is found from its output, as Snakemake finds it, and runs after the jobs of its inputs.
"""

import re
from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any

from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import digest_of, read_json, remove_leftovers, write_json
from gibbscert.base.imports import imported
from gibbscert.certificate.schema import Certificate, read_certificate
from gibbscert.config.methods import METHODS, part_of
from gibbscert.config.resolve import Run
from gibbscert.config.values import Section
from gibbscert.data.dataset import Dataset
from gibbscert.jobs import lifeline
from gibbscert.jobs.code_digests import code_digest
from gibbscert.jobs.file_digests import current_digest
from gibbscert.jobs.job import Job
from gibbscert.jobs.logs import run_with_log
from gibbscert.jobs.stage import Stage, resources_of
from gibbscert.methods.holdout.spec import TrainHoldout
from gibbscert.methods.shared import spec
from gibbscert.methods.shared.spec import Combine, Data
from gibbscert.run.handover import remove_other_certificates
from gibbscert.run.ownership import require_writable

FINISHED_JOBS = ".made.json"  # it has their digests, so that a later run can skip them
Script = Callable[[Job[Any, Any]], object]


def all_stages() -> list[type[Stage]]:
    return [*spec.STAGES, *(stage for each in METHODS for stage in part_of(each, "spec").STAGES)]


def listed(files: Path | list[Path]) -> list[Path]:
    return files if isinstance(files, list) else [files]


def _files(inputs: Section) -> list[Path]:
    return [file for _, files in inputs for file in listed(files)]


class _Cache:
    """This records a digest of each finished job's settings, code, inputs and outputs. Files
    count by their content, so the folder may be moved or copied.
    """

    def __init__(self, file: Path) -> None:
        self._file, self._digests = file, dict[str, str]()
        with suppress(GibbscertError, KeyError, TypeError, ValueError):  # then all is made anew
            self._digests = dict(read_json(file)["jobs"])

    @staticmethod
    def _digest(job: Job[Any, Any]) -> str:
        files = list(map(current_digest, (*_files(job.inputs), *job.outputs)))
        return digest_of([job.settings.as_json(), job.code, files])

    def is_current(self, name: str, job: Job[Any, Any]) -> bool:
        whole = name in self._digests and all(file.is_file() for file in job.outputs)
        return whole and self._digests[name] == self._digest(job)

    def record(self, name: str, job: Job[Any, Any]) -> None:
        self._digests[name] = self._digest(job)
        write_json(self._file, {"jobs": self._digests})


class Pipeline:
    """This makes the files of one experiment in `folder`, to which all targets are relative.

    `cached` is for a process that gibbscert started itself, such as the command. A job that an
    earlier run finished is then skipped, each job writes a log, and Ctrl-C saves a checkpoint.
    `cores` gives each job the threads that it can use, up to that number, and lets a cached run
    train the hold-out in a second process. `options` are the optional fields of `Job`.
    """

    def __init__(
        self,
        run: Run,
        name: str,
        folder: Path,
        *,
        cached: bool = False,
        cores: int | None = None,
        **options: Any,
    ) -> None:
        """Prepare to run the jobs of the experiment `name`. The class describes the options.

        The options `module`, `prior_map` and `force` hold a user's own Python objects: a network, a
        map that defines the prior, and a function that replaces the sampler's gradient. No digest
        can tell whether one of those has changed, so they do not go with `cached`.
        """
        if cached and any(options.get(key) is not None for key in ("module", "prior_map", "force")):
            raise ValueError("A job that is handed a Python object has no digest to be cached by.")
        self.run, self.name, self.folder, self.options = run, name, folder, options
        self._cache, self._cores = _Cache(folder / FINISHED_JOBS) if cached else None, cores
        # The targets that `make` need not make again. data.h5 is listed from the start, since the
        # caller writes it, by the method `data`, before asking for anything else.
        self.finished = {Data.at()}

    def _read(self, target: Path) -> Mapping[str, Any] | None:
        return read_json(self.make(target))

    def stage_for(self, target: Path) -> Stage:
        """Return the stage whose first output is `target`."""
        for kind in all_stages():
            pattern = re.sub(r"\\{(\w+)\\}", r"(?P<\1>[^/]+)", re.escape(kind.outputs[0]))
            if match := re.fullmatch(pattern, target.as_posix()):
                return kind(self.run, self.name, match.groupdict(), self._read)
        raise LookupError(f"no stage makes {target}")

    def _inside(self, files: Path | list[Path]) -> Path | list[Path]:
        return [self.folder / f for f in files] if isinstance(files, list) else self.folder / files

    def job(self, stage: Stage) -> Job[Any, Any]:
        """Return what the stage's script is given."""
        inputs, settings = stage.inputs(), stage.settings()
        job = Job(
            inputs=inputs.model_copy(update={name: self._inside(files) for name, files in inputs}),
            outputs=[self.folder / each.format(**stage.wildcards) for each in stage.outputs],
            settings=settings.model_validate(settings.as_json()),  # only the keys it declared
            code=code_digest(stage.script),
            **self.options,
        )
        if self._cores is None:
            return job
        useful = resources_of(stage, 1, job.device == "cuda").threads
        return replace(job, threads=min(self._cores, useful))

    def _with_log(self, stage: Stage, job: Job[Any, Any], script: Script | None) -> partial[None]:
        """Remove the job's earlier outputs, and return a call that runs it with a log."""
        require_writable(map(str, job.outputs))
        for output in job.outputs:
            output.unlink(missing_ok=True)
            remove_leftovers(output)
        log = self.folder / "logs" / f"{stage.job_name}.log"
        return partial(run_with_log, partial(script or imported(stage.script).run, job), log)

    def do(self, stage: Stage, script: Script | None = None) -> None:
        """Run one job, by `script` if that is given and otherwise by the stage's own."""
        job = self.job(stage)
        if self._cache is None:
            (script or import_module(stage.script).run)(job)
        elif not self._cache.is_current(stage.job_name, job):
            self._with_log(stage, job, script)()
            self._cache.record(stage.job_name, job)

    def _make_inputs(self, stage: Stage) -> None:
        for file in _files(stage.inputs()):
            self.make(file)

    def make(self, target: str | Path) -> Path:
        """Make `target` and all that it needs, each once, and return its path."""
        if (target := Path(target)) not in self.finished:
            stage = self.stage_for(target)
            self._make_inputs(stage)
            self.do(stage)
            self.finished.add(target)
        return self.folder / target

    def data(self, given: Dataset | None = None) -> None:
        """Write data.h5, from the config or from rows that are given."""
        if given is None:
            self.do(self.stage_for(Data.at()))
        else:
            from gibbscert.methods.shared.data import write_dataset

            code = code_digest(write_dataset.__module__)
            parts = Data.Parts(seed=self.run.seed, learn=self.run.experiment.prior.learn)
            write_dataset(Job(Section(), [self.folder / Data.at()], parts, code), given)

    def _train_holdout_beside_the_rest(self, cache: _Cache) -> None:
        """Train the hold-out network in a second process while this one runs the other methods.

        It does nothing unless there are several cores, and both kinds of work are to be done.
        """
        methods = self.run.experiment.methods
        others = [method for method in methods if method != "holdout"]
        if (self._cores or 1) == 1 or "holdout" not in methods or not others:
            return
        stage = self.stage_for(TrainHoldout.at())
        self._make_inputs(stage)
        job = self.job(stage)
        if not cache.is_current(stage.job_name, job):
            with lifeline.beside(self._with_log(stage, job, None)):
                for method in others:
                    self.make(Path(method, "certificate.json"))
            cache.record(stage.job_name, job)

    def certificate(self) -> Certificate:
        """Run every job after data.h5, and return the certificate of all methods together."""
        with lifeline.ending_by_exception() if self._cache else nullcontext():
            if self._cache:
                self._train_holdout_beside_the_rest(self._cache)
            combined = self.make(Combine.at())
        remove_other_certificates(self.folder, self.run)
        return read_certificate(combined)


class _DryRun(Pipeline):
    """This pipeline lists the jobs in place of running them."""

    def __init__(self, run: Run, name: str) -> None:
        super().__init__(run, name, Path())
        self.finished, self.jobs = set(), dict[str, Stage]()

    def _read(self, target: Path) -> None:
        self.make(target)

    def do(self, stage: Stage, script: Script | None = None) -> None:
        self.jobs[stage.job_name] = stage


def jobs_for(run: Run, name: str, target: Path) -> dict[str, Stage]:
    """Return the jobs that `target` needs, by name and in an order in which they could run."""
    dry_run = _DryRun(run, name)
    dry_run.make(target)
    return dry_run.jobs
