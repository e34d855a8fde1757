"""What a stage is given."""

import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, Generic, TypeVar

import gibbscert
from gibbscert.base import hdf5
from gibbscert.base.files import digest_of
from gibbscert.config.values import Section

Inputs = TypeVar("Inputs", bound=Section, covariant=True)
Settings = TypeVar("Settings", bound=Section, covariant=True)


@cache
def _version(package: str) -> str | None:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return None


@dataclass(frozen=True)
class Job(Generic[Inputs, Settings]):
    """`settings` and `code` decide the result; later fields only say where and how fast."""

    inputs: Inputs
    outputs: Sequence[Path]
    settings: Settings
    code: str
    threads: int = 1
    device: str = "auto"
    data_dir: str = "resources"
    mirrors: Mapping[str, Sequence[str]] = field(default_factory=dict)
    checkpoint_seconds: float = 60.0
    module: Any = None  # a torch module, in place of one built from the config
    prior_map: Any = None  # likewise
    force: Any = None  # a function, likewise

    @property
    def output(self) -> Path:
        return self.outputs[0]

    def provenance(self, device: str = "cpu") -> dict[str, Any]:
        versions = {"gibbscert": gibbscert.__version__, "python": platform.python_version()}
        packages = {name: _version(name) for name in ("torch", "numba", "numpy", "scipy", "h5py")}
        return {
            "code": self.code,
            "settings": digest_of(self.settings.as_json()),
            "device": device,
            "versions": {**versions, **packages},
        }

    def write(
        self, kind: str, arrays: Mapping[str, Any], meta: Mapping[str, Any], device: str = "cpu"
    ) -> None:
        """The HDF5 output, with the digest by which later artifacts refer to it."""
        record = {"digest": hdf5.content_digest(arrays, meta), **self.provenance(device)}
        hdf5.write(self.output, kind, arrays, {**meta, "provenance": record})

    def fingerprint(self, *context: Any, but: str = "") -> str:
        settings = {key: value for key, value in self.settings.as_json().items() if key != but}
        return digest_of([settings, self.code, self.provenance()["versions"], *context])


def digest(artifact: hdf5.Artifact) -> str:
    return str(artifact.meta["provenance"]["digest"])
