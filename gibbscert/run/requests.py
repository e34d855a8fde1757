"""Carry out a request for a certificate from the command, `gibbscert.certify` or an estimator.

The three differ only in where the rows come from and in how their folder is laid out.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple, Protocol

from gibbscert.certificate.schema import Certificate
from gibbscert.certificate.tries import repeated_run_warnings
from gibbscert.config.delivery import Caller, delivery
from gibbscert.config.guarantees import Asked
from gibbscert.config.messages import validated
from gibbscert.config.resolve import Run
from gibbscert.data.dataset import Dataset
from gibbscert.data.labels import positive_class
from gibbscert.run.ownership import owning
from gibbscert.run.pipeline import Pipeline
from gibbscert.run.tries import Attempt, model_chosen_after_results

NAME = "model"  # the name of a request's only experiment
MODEL_CHOICE_CORRECTED = (
    "Figures were shown here before `deliver` changed, so the two networks share δ, as with `best`."
)


class RowSource(ABC):
    """A subclass says where a request's rows come from."""

    @abstractmethod
    def read(self, run: Run) -> Dataset:
        """Return the rows, or refuse them before any result is touched."""

    def identity(self, run: Run, dataset: Dataset) -> Any:
        """Return, as JSON, what tells this run from another that has the same config."""
        return dataset.marks[0]

    def write(self, pipeline: Pipeline, dataset: Dataset) -> None:
        """Write the rows as the pipeline's data.h5."""
        pipeline.data(dataset)


class ResultFolder(Protocol):
    """This is the interface of the folder that keeps a request's result."""

    path: Path

    def require_safe_to_overwrite(self, run: Run) -> None:
        """Refuse the folder if the run would overwrite a file that is not its own."""

    def replacing(self, run: Run) -> AbstractContextManager[Path]:
        """Return a context that gives the folder to compute in. The earlier result stays whole
        until the context ends without an error, and the new one then takes its place."""


class CertifyRequest(NamedTuple):
    run: Run
    rows: RowSource
    folder: ResultFolder
    options: Mapping[str, Any]  # the keyword arguments of `Pipeline`


def config_of(
    caller: Caller, keys: Mapping[str, Any], seed: int, delta: float | str, device: str
) -> dict[str, Any]:
    """Return the workflow's config for one experiment, whose `keys` are not checked yet."""
    asked = validated(Asked, {k: v for k, v in keys.items() if k in Asked.model_fields})
    named = keys.get("methods") or []
    named = list(map(str, named if isinstance(named, list | tuple) else [named]))
    grouped = bool(keys["data"].get("group"))
    methods, deliver = delivery(caller, asked, named, keys.get("deliver") or None, grouped)
    experiment = {**keys, "methods": methods or ["annealed"], "deliver": deliver}
    top = {"seed": seed, "delta": delta, "device": device}
    return {**top, "run": [NAME], "experiments": {NAME: experiment}}


def with_keys(run: Run, **keys: Any) -> Run:
    """Return the run with other values for some keys of its experiment. They are not checked."""
    return replace(run, experiment=run.experiment.model_copy(update=keys))


@contextmanager
def carried_out(request: CertifyRequest, warn: Callable[[str], object]) -> Iterator[Certificate]:
    """Lock the folder, count the earlier runs on the same rows, run, and replace the result.

    It yields the certificate, and the folder stays locked until the block ends.
    """
    run, rows, folder, options = request
    folder.require_safe_to_overwrite(run)
    with owning(folder.path):
        folder.require_safe_to_overwrite(run)  # another run may have finished since
        dataset = rows.read(run)
        if run.experiment.positive is not None:
            positive_class(run.experiment.positive, dataset.classes)
        inputs = rows.identity(run, dataset)
        attempt = Attempt.of_run(folder.path, run, dataset.marks, inputs, dataset.classes)
        deliver = run.experiment.deliver
        if deliver != "best" and model_chosen_after_results(folder.path, deliver):
            warn(MODEL_CHOICE_CORRECTED)
            run = with_keys(run, compared=True)
        run = with_keys(run, tries=attempt.tries() or run.experiment.tries)
        for warning in repeated_run_warnings(run.experiment.as_json()):
            warn(warning)
        with folder.replacing(run) as work:
            pipeline = Pipeline(run, NAME, work, **options)
            rows.write(pipeline, dataset)
            del dataset  # the jobs read data.h5, and need the memory
            certificate = pipeline.certificate()
            attempt.record()
        yield certificate
