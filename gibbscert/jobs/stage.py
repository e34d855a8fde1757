"""The declaration of a stage. Snakemake's rules, the in-process run and `plan` all read it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

from gibbscert.config.resolve import Run
from gibbscert.config.values import Section
from gibbscert.jobs.sizes import Size

FORWARD = 0.45  # the cost of a forward pass, in gradients
Reader = Callable[[Path], Mapping[str, Any] | None]


class Cost(NamedTuple):
    gradients: float = 0  # of one network on all rows
    bytes: float = 0  # on disk
    batch: int = 1  # networks that are computed at once
    alone: bool = False  # no other job of its experiment can run beside it
    parts: int = 1  # that can run at once, each on a core
    seconds: float = 0  # of a core, for work that is no gradient


@dataclass(frozen=True)
class Stage(ABC):
    """A subclass is one kind of job, and an instance one job. Paths are relative to the
    experiment's folder, and may hold a wildcard such as {beta}."""

    name: ClassVar[str]  # of its log, and in a certificate's provenance
    outputs: ClassVar[tuple[str, ...]]

    run: Run
    experiment: str
    wildcards: Mapping[str, str]
    read: Reader  # another job's JSON, if the inputs depend on it; None while only planning

    @classmethod
    def at(cls, **wildcards: object) -> Path:
        return Path(cls.outputs[0].format(**wildcards))

    @property
    def job_name(self) -> str:
        return self.name.format(**self.wildcards)

    @property
    @abstractmethod
    def script(self) -> str:
        """The module whose `run(job)` does the work."""

    @abstractmethod
    def inputs(self) -> Section:
        """Each field is a path or a list of paths."""

    @abstractmethod
    def settings(self) -> Section:
        """Its slice of the config. The job runs again when this changes."""

    def cost(self, size: Size) -> Cost:
        return Cost()
