"""Which of a folder's files the command may keep: those made from the same settings, code and
inputs, and unchanged since. Files count by content, so the folder may be moved or copied."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import digest_of, read_json, write_json
from gibbscert.jobs.file_digests import current_digest
from gibbscert.jobs.job import Job
from gibbscert.run.graph import listed

FILE = ".made.json"


class Made:
    def __init__(self, folder: Path) -> None:
        self._file, self._entries = folder / FILE, dict[str, str]()
        with suppress(GibbscertError, KeyError, TypeError, ValueError):  # then all is made anew
            self._entries = dict(read_json(self._file)["jobs"])

    @staticmethod
    def _entry(job: Job[Any, Any]) -> str:
        inputs = [file for _, files in job.inputs for file in listed(files)]
        files = list(map(current_digest, (*inputs, *job.outputs)))
        return digest_of([job.settings.as_json(), job.code, files])

    def is_current(self, name: str, job: Job[Any, Any]) -> bool:
        whole = name in self._entries and all(file.is_file() for file in job.outputs)
        return whole and self._entries[name] == self._entry(job)

    def record(self, name: str, job: Job[Any, Any]) -> None:
        self._entries[name] = self._entry(job)
        write_json(self._file, {"jobs": self._entries})
