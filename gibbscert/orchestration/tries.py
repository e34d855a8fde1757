"""The tries on the same rows whose figures a folder of `certify` has shown.

A choice among tries is paid for only if their list was fixed before the first. Counting them
afterwards and stopping at a good one is not valid, since later settings follow from figures seen.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from gibbscert.artifacts.files import digest_of, read_json, write_json
from gibbscert.config.resolve import Run
from gibbscert.config.schema import Try
from gibbscert.models.factories import factory_digest

RECORD = "tries.json"
# A change of these shows no other figure, or is charged for in its own way.
_NO_NEW_TRY = ("candidates", "compared", "deliver", "methods", "tries")


def _identity(run: Run, inputs: Any) -> str:
    config = {k: v for k, v in run.experiment.as_json().items() if k not in _NO_NEW_TRY}
    unused = ("train", "test", "independent")
    config["data"] = {k: v for k, v in config["data"].items() if k not in unused}
    force = config["anneal"].get("force")
    return digest_of([config, run.seed, run.delta, inputs, force and factory_digest(force)])[:16]


@dataclass(frozen=True)
class Attempt:
    """`marks` recognise the rows. `inputs` tell apart what the config does not: data and module."""

    folder: Path
    run: Run
    marks: Collection[str]
    inputs: Any

    @property
    def own(self) -> Try:
        run = self.run
        return Try(
            id=_identity(run, self.inputs), seed=run.seed, candidates=run.experiment.candidates
        )

    def _recorded(self) -> list[dict[str, Any]]:
        file = self.folder / RECORD
        return list(read_json(file)["tries"]) if file.is_file() else []

    def tries(self) -> list[Try]:
        """On these rows, this one included, in the order in which they were first shown. Empty if
        there is no other."""
        marks, found = set(self.marks), dict[str, Try]()
        for each in self._recorded():
            if marks.intersection(each["marks"]):
                found.setdefault(each["try"]["id"], Try(**each["try"]))
        found.setdefault(self.own.id, self.own)
        return list(found.values()) if len(found) > 1 else []

    def with_tries(self) -> Run:
        tries = self.tries() or self.run.experiment.tries
        return replace(self.run, experiment=self.run.experiment.model_copy(update={"tries": tries}))

    def record(self) -> None:
        """Call it before the figures are shown."""
        recorded = self._recorded()
        if all(each["try"]["id"] != self.own.id for each in recorded):
            entry = {"try": self.own.as_json(), "marks": sorted(self.marks)}
            write_json(self.folder / RECORD, {"tries": [*recorded, entry]})
