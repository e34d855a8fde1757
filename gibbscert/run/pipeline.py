"""The stages of one experiment, one after another in this process, without caching."""

from importlib import import_module
from pathlib import Path
from typing import Any

from gibbscert.base.files import read_json
from gibbscert.certificate.schema import Certificate, read_certificate
from gibbscert.config.resolve import Run
from gibbscert.config.values import Section
from gibbscert.data.dataset import Dataset
from gibbscert.jobs.code_digests import code_digest
from gibbscert.jobs.job import Job
from gibbscert.jobs.stage import Stage
from gibbscert.methods.shared.data import write_dataset
from gibbscert.methods.shared.spec import Combine, Data
from gibbscert.run.graph import Graph
from gibbscert.run.requests import remove_other_certificates


class Pipeline:
    """`options` are the optional fields of `Job`. Targets are relative to `folder`."""

    def __init__(self, run: Run, name: str, folder: Path, **options: Any) -> None:
        self.run, self.folder, self.options = run, folder, options
        self.graph = Graph(run, name, lambda stage: self.do(stage), lambda f: read_json(folder / f))
        self.graph.reached.add(Data.at())  # it is left to `data`

    def _inside(self, files: Path | list[Path]) -> Path | list[Path]:
        return [self.folder / f for f in files] if isinstance(files, list) else self.folder / files

    def job(self, stage: Stage) -> Job[Any, Any]:
        inputs, settings = stage.inputs(), stage.settings()
        return Job(
            inputs=inputs.model_copy(update={name: self._inside(files) for name, files in inputs}),
            outputs=[self.folder / each.format(**stage.wildcards) for each in stage.outputs],
            settings=settings.model_validate(settings.as_json()),  # its slice, and no more
            code=code_digest(stage.script),
            **self.options,
        )

    def do(self, stage: Stage) -> None:
        import_module(stage.script).run(self.job(stage))

    def make(self, target: str | Path) -> Path:
        """With all that it needs and that this pipeline has not made yet."""
        self.graph.reach(Path(target))
        return self.folder / target

    def data(self, given: Dataset | None = None) -> None:
        """data.h5, from the config or from rows that are given."""
        if given is None:
            self.do(self.graph.stage_for(Data.at()))
        else:
            code = code_digest(write_dataset.__module__)
            parts = Data.Parts(seed=self.run.seed, learn=self.run.experiment.prior.learn)
            write_dataset(Job(Section(), [self.folder / Data.at()], parts, code), given)

    def certificate(self) -> Certificate:
        """Everything after data.h5."""
        remove_other_certificates(self.folder, self.run)
        return read_certificate(self.make(Combine.at()))
