"""The tries on the same rows whose figures a folder of `certify` or of `audit` has shown.

A choice among tries is paid for only if their list was fixed before the first. Counting them
afterwards and stopping at a good one is not valid, since later settings follow from figures seen.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError
from typing_extensions import TypedDict

from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import digest_of, read_json, write_json
from gibbscert.config.resolve import Run
from gibbscert.config.schema import Try
from gibbscert.jobs.file_digests import factory_digest

RECORD = "tries.json"
# A change of these shows no other figure, or is charged for in its own way.
_NO_NEW_TRY = ("candidates", "compared", "deliver", "methods", "require", "tries")
_Entry = TypedDict("_Entry", {"try": Try, "marks": list[str]})
_ENTRIES = TypeAdapter(list[_Entry])


def _identity(run: Run, inputs: Any) -> str:
    config = {k: v for k, v in run.experiment.as_json().items() if k not in _NO_NEW_TRY}
    unused = ("train", "test", "independent")
    config["data"] = {k: v for k, v in config["data"].items() if k not in unused}
    if config["features"] and not config["features"]["resize"]:  # as format 4 recorded such a try
        del config["features"]["resize"]
    force = config["anneal"].get("force")
    return digest_of([config, run.seed, run.delta, inputs, force and factory_digest(force)])[:16]


@dataclass(frozen=True)
class Attempt:
    """A try in a folder. `marks` recognise its rows."""

    folder: Path
    own: Try
    marks: Collection[str]

    @classmethod
    def of_run(cls, folder: Path, run: Run, marks: Collection[str], inputs: Any) -> "Attempt":
        """Return that of `certify`. `inputs` tell apart what the config does not: data and
        module."""
        own = Try(id=_identity(run, inputs), seed=run.seed, candidates=run.experiment.candidates)
        return cls(folder, own, marks)

    def _recorded(self) -> list[dict[str, Any]]:
        if not (file := self.folder / RECORD).is_file():
            return []
        recorded: Any = read_json(file).get("tries")
        try:
            _ENTRIES.validate_python(recorded)
        except ValidationError:
            raise GibbscertError(
                f"{file} should list the tries that this folder has shown, and does not. Restore "
                "it. Without it, only rows that were never tried here give a rigorous bound."
            ) from None
        return list(recorded)

    def tries(self) -> list[Try]:
        """Return those on these rows, this one included, in the order in which they were first
        shown. The list is empty if there is no other."""
        marks, found = set(self.marks), dict[str, Try]()
        for each in self._recorded():
            if marks.intersection(each["marks"]):
                found.setdefault(each["try"]["id"], Try(**each["try"]))
        found.setdefault(self.own.id, self.own)
        return list(found.values()) if len(found) > 1 else []

    def record(self) -> None:
        """Add this try to the folder's record. Call it before the figures are shown."""
        recorded = self._recorded()
        entry = next((each for each in recorded if each["try"]["id"] == self.own.id), None)
        if entry is None:
            recorded.append(entry := {"try": self.own.as_json(), "marks": []})
        if not set(self.marks) <= set(entry["marks"]):
            entry["marks"] = sorted({*entry["marks"], *self.marks})
            write_json(self.folder / RECORD, {"tries": recorded})


def with_tries(run: Run, attempt: Attempt) -> Run:
    tries = attempt.tries() or run.experiment.tries
    return replace(run, experiment=run.experiment.model_copy(update={"tries": tries}))
