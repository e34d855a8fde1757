"""Read and write HDF5 artifacts: named arrays, with attributes `format`, `kind` and `meta` (JSON).

HDF5 is handed open files, so it takes no locks, which NFS may lack, and does not mind a file that
the process has open already. A file has one writer, and gets its name only when it is complete.
"""

import hashlib
import io
import json
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np

from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import FORMAT, check_format, damaged, replacing, require_file


@dataclass(frozen=True)
class Artifact:
    """This holds the content of one of gibbscert's HDF5 files: named arrays, and metadata."""

    arrays: dict[str, np.ndarray]
    meta: dict[str, Any]

    def __getitem__(self, name: str) -> np.ndarray:
        return self.arrays[name]

    def group(self, name: str) -> dict[str, np.ndarray]:
        """Return the arrays under `name/`, by the rest of their names."""
        start = f"{name}/"
        return {k.removeprefix(start): v for k, v in self.arrays.items() if k.startswith(start)}


def content_digest(arrays: Mapping[str, np.ndarray], meta: Any = None) -> str:
    """Return the SHA-256 of the values alone, which does not depend on their layout in HDF5."""
    digest = hashlib.sha256(json.dumps(meta, sort_keys=True).encode())
    for name in sorted(arrays):
        array = np.ascontiguousarray(arrays[name])
        digest.update(f"{name} {array.dtype.str} {array.shape}".encode())
        digest.update(array.data)
    return digest.hexdigest()


def digest_again(artifact: Artifact) -> str:
    """Return the digest that the artifact's provenance should state: of all else that it holds."""
    meta = {key: value for key, value in artifact.meta.items() if key != "provenance"}
    return content_digest(artifact.arrays, meta)


class _Shield(io.FileIO):
    """This file hides a failed write from HDF5, which would fail to close it and crash later."""

    failure: OSError | None = None

    def write(self, content: Any) -> int:
        """Write all of `content`. A failure is kept in `failure`, and reported as a success."""
        whole = rest = memoryview(content).cast("B")
        try:
            while rest and not self.failure:
                rest = rest[super().write(rest) :]
        except OSError as error:
            self.failure = error
        return len(whole)

    def truncate(self, size: int | None = None) -> int:
        """Set the file's size. A failure is kept in `failure`, and not raised."""
        try:
            return super().truncate(size)
        except OSError as error:
            self.failure = error
            return 0


def _describe(file: h5py.File, kind: str, meta: Mapping[str, Any]) -> None:
    file.attrs.update(format=FORMAT, kind=kind, meta=json.dumps(meta, allow_nan=False))


@contextmanager
def creating(path: Path, kind: str, meta: Mapping[str, Any]) -> Iterator[h5py.File]:
    """Yield a new HDF5 file to fill, which replaces `path` only if it is written in full."""
    with replacing(path) as temporary, _Shield(temporary, "w+") as raw:
        try:
            with h5py.File(raw, "w") as file:
                _describe(file, kind, meta)
                yield file
        finally:
            if raw.failure:
                raise raw.failure


def store(file: h5py.File, arrays: Mapping[str, Any]) -> None:
    for name, values in arrays.items():
        array = np.asarray(values)
        file.create_dataset(name, data=array, fletcher32=bool(array.ndim and array.size))


def write(path: Path, kind: str, arrays: Mapping[str, Any], meta: Mapping[str, Any]) -> None:
    with creating(path, kind, meta) as file:
        store(file, arrays)


def as_bytes(kind: str, arrays: Mapping[str, Any], meta: Mapping[str, Any]) -> bytes:
    """Return the content of the HDF5 file that `write` would make, without touching the disk."""
    content = io.BytesIO()
    with h5py.File(content, "w") as file:
        _describe(file, kind, meta)
        store(file, arrays)
    return content.getvalue()


def is_artifact(path: Path) -> bool:
    """Return whether the path is an HDF5 file with the attributes that gibbscert writes."""
    try:
        with path.open("rb") as raw, h5py.File(raw, "r") as file:
            return {"format", "kind", "meta"} <= set(file.attrs)
    except OSError:
        return False


def read(
    path: Path, kind: str, only: Iterable[str] | None = None, skip: Iterable[str] = ()
) -> Artifact:
    """Return the file's arrays and metadata. `only` and `skip` name arrays or top-level groups."""
    require_file(path)
    arrays: dict[str, np.ndarray] = {}

    def collect(name: str, item: Any) -> None:
        names = {name, name.partition("/")[0]}
        wanted = names.isdisjoint(skip) and (only is None or not names.isdisjoint(only))
        if wanted and isinstance(item, h5py.Dataset):
            arrays[name] = np.asarray(item[()])

    try:
        with path.open("rb") as raw, h5py.File(raw, "r") as file:
            found = file.attrs.get("format")
            check_format(path, int(found) if isinstance(found, np.integer) else None)
            if file.attrs["kind"] != kind:
                raise damaged(path, f"it holds {file.attrs['kind']}, not {kind}")
            file.visititems(collect)
            return Artifact(arrays, json.loads(file.attrs["meta"]))
    except PermissionError:
        raise GibbscertError(f"Cannot read {path}: permission denied. Allow it.") from None
    except (OSError, KeyError, OverflowError, RuntimeError, TypeError, ValueError) as error:
        raise damaged(path, error) from None
