"""Define `Job`, which is all that a stage's script is given."""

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
    """This holds one job's inputs, outputs and settings.

    `settings` and `code` decide the result, together with any Python object of the user's. The
    other fields say only where and how fast it runs.
    """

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
    prior_map: Any = None  # a torch module, in place of prior.map
    force: Any = None  # a function, in place of anneal.force

    @property
    def output(self) -> Path:
        return self.outputs[0]

    def provenance(self, device: str = "cpu") -> dict[str, Any]:
        """Return what a result records of its making: code, settings, device and versions."""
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
        """Write the job's HDF5 output, with the digest by which later files refer to it."""
        record = {"digest": hdf5.content_digest(arrays, meta), **self.provenance(device)}
        hdf5.write(self.output, kind, arrays, {**meta, "provenance": record})

    def fingerprint(self, *context: Any, but: str = "") -> str:
        """Return a digest of the settings, code, versions and `context`, to match a checkpoint.

        The setting named by `but` is left out, so that changing it keeps the checkpoint.
        """
        settings = {key: value for key, value in self.settings.as_json().items() if key != but}
        return digest_of([settings, self.code, self.provenance()["versions"], *context])


def digest(artifact: hdf5.Artifact) -> str:
    return str(artifact.meta["provenance"]["digest"])
