"""Save and restore the state of a long job, with the records that it has made so far."""

import shutil
import signal
import threading
import time
import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.base.events import notify

PENDING_BYTES = 64 << 20  # records held in memory before they are written out
ENTRY_BYTES = 512  # the least that a tensor takes
Snapshot = Callable[[], tuple[Mapping[str, Any], Mapping[str, Any]]]


class Checkpoint:
    """This keeps a job's progress in a folder, as `state.h5` and segments of records.

    A segment is written before the state that lists it, and each atomically, so a kill at any
    moment leaves a consistent folder. No name is used twice, so a job that outlived its run cannot
    mix its records into the next one's. The folder is used only if its fingerprint matches.
    """

    def __init__(
        self,
        folder: Path,
        fingerprint: str,
        seconds: float = 60.0,
        hold: Callable[[Any], Any] = lambda entry: entry,
        stack: Callable[[Sequence[Any]], np.ndarray] = np.stack,
    ) -> None:
        """Prepare the checkpoint. `hold` gives the form in which an entry waits in memory, and
        `stack` turns a series' entries into an array when they are saved.
        """
        self._hold, self._stack = hold, stack
        self.folder, self.fingerprint, self.seconds = folder, fingerprint, seconds
        self._segments: list[str] = []
        self._pending_bytes = 0
        self._pending: dict[str, list[Any]] = {}
        self._saved_at, self._terminated = time.monotonic(), False
        self._cpu_origin = time.process_time()  # moved back by the time of earlier runs

    def _read(self, name: str) -> hdf5.Artifact:
        artifact = hdf5.read(self.folder / name, "checkpoint")
        if artifact.meta["fingerprint"] != self.fingerprint:
            raise GibbscertError("it was made with other settings, data or code")
        return artifact

    def _write(self, name: str, arrays: Mapping[str, Any], meta: Mapping[str, Any]) -> None:
        meta = {**meta, "fingerprint": self.fingerprint}
        hdf5.write(self.folder / name, "checkpoint", arrays, meta)

    def _each_segment(self) -> Iterator[hdf5.Artifact]:
        return map(self._read, self._segments)

    def restore(self) -> hdf5.Artifact | None:
        """Return the last saved state, if it and all its segments are whole and belong to this
        job.
        """
        if (self.folder / "state.h5").exists():
            try:
                state = self._read("state.h5")
                self._segments = state.meta["segments"]
                for _ in self._each_segment():
                    pass
            except GibbscertError as error:
                notify(f"Not using the checkpoint in {self.folder}: {error}")
            else:
                for leftover in self.folder.iterdir():
                    if leftover.name not in ("state.h5", *self._segments):
                        leftover.unlink(missing_ok=True)
                self._cpu_origin -= state.meta["cpu_seconds"]
                spent = f"{state.meta['cpu_seconds']:.1f} s of CPU so far"
                notify(f"Continuing from the checkpoint in {self.folder} ({spent}).")
                return state
        self.clear()
        return None

    def clear(self) -> None:
        shutil.rmtree(self.folder, ignore_errors=True)
        self._segments, self._cpu_origin = [], time.process_time()

    def record(self, values: Mapping[str, Any]) -> None:
        """Append one entry to each named series. It may be kept as it is, so it must not change."""
        for name, value in values.items():
            self._pending.setdefault(name, []).append(self._hold(value))
            self._pending_bytes += getattr(value, "nbytes", 0) + ENTRY_BYTES

    def save(self, snapshot: Snapshot) -> None:
        """Write the new records as a segment, and then the job's state, which `snapshot`
        returns."""
        if self._pending:
            series = {name: self._stack(entries) for name, entries in self._pending.items()}
            name = f"segment_{uuid.uuid4().hex}.h5"
            self._write(name, series, {})
            self._segments, self._pending, self._pending_bytes = [*self._segments, name], {}, 0
        arrays, meta = snapshot()
        own = {"segments": self._segments, "cpu_seconds": time.process_time() - self._cpu_origin}
        self._write("state.h5", arrays, {**meta, **own})
        self._saved_at = time.monotonic()

    def save_if_due(self, snapshot: Snapshot) -> None:
        """Save a checkpoint if one is due. Call it between steps. After SIGTERM it saves and
        ends the process.
        """
        terminated, late = self._terminated, time.monotonic() - self._saved_at >= self.seconds
        if terminated or late or self._pending_bytes > PENDING_BYTES:
            self.save(snapshot)
        if terminated:
            notify(f"Stopped; the next run continues from {self.folder}.")
            raise SystemExit(128 + signal.SIGTERM)

    @contextmanager
    def deferring_sigterm(self) -> Iterator[None]:
        """Make SIGTERM wait, within this context, until `save_if_due` has saved the job's state."""
        if threading.current_thread() is not threading.main_thread():
            yield
            return
        previous = signal.signal(signal.SIGTERM, lambda *_: setattr(self, "_terminated", True))
        try:
            yield
        finally:
            signal.signal(signal.SIGTERM, previous)
        if self._terminated:  # during the last save; further jobs may follow in this process
            signal.raise_signal(signal.SIGTERM)

    def copy_records(self, file: h5py.File) -> None:
        """Write each saved series into `file`, a segment at a time; entries run along axis 0."""
        for segment in self._each_segment():
            for name, entries in segment.arrays.items():
                shape = entries.shape[1:]
                if name not in file:
                    rows = max(1, min(1024, (1 << 18) // entries[0].nbytes))
                    file.create_dataset(
                        name,
                        (0, *shape),
                        entries.dtype,
                        maxshape=(None, *shape),
                        chunks=(rows, *shape),
                        fletcher32=True,
                    )
                file[name].resize(len(file[name]) + len(entries), axis=0)
                file[name][-len(entries) :] = entries

    def records(self) -> dict[str, np.ndarray]:
        """Return each saved series, whole and in memory."""
        parts: dict[str, list[np.ndarray]] = {}
        for segment in self._each_segment():
            for name, entries in segment.arrays.items():
                parts.setdefault(name, []).append(entries)
        return {name: np.concatenate(entries) for name, entries in parts.items()}
