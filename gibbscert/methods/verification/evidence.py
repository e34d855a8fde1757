"""A certificate under check, and the artifacts that it names by their digests."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from pydantic import TypeAdapter, ValidationError
from torch import nn

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.certificate.entries import BOUNDS, INTERVAL_NAMES
from gibbscert.certificate.findings import Findings
from gibbscert.certificate.schema import Certificate, read_certificate
from gibbscert.certificate.sections import Scores
from gibbscert.config.methods import METHODS
from gibbscert.jobs.stage import Stage
from gibbscert.measures.totals import LOSSES, MEAN_ERROR


class Stated(NamedTuple):
    file: str  # as a finding names it
    certificate: Certificate


def parsed(file: Path) -> Certificate:
    certificate = read_certificate(file)
    try:
        TypeAdapter(Certificate).validate_python(certificate)
        TypeAdapter(dict[str, Scores]).validate_python(certificate["methods"])
    except ValidationError as error:
        faults = (f"{'.'.join(map(str, f['loc']))}: {f['msg']}" for f in error.errors()[:5])
        raise GibbscertError("; ".join(faults)) from None
    for number, entry in enumerate(certificate["certificates"]):
        labels: dict[str, tuple[str, Collection[str]]] = {
            "method": (entry["method"], METHODS),
            "loss": (entry["loss"], (*LOSSES, MEAN_ERROR)),
            "bound": (entry["bound"], BOUNDS),
            "interval": (entry["interval"], INTERVAL_NAMES),
        }
        for field, (label, known) in labels.items():
            if label not in known:
                raise GibbscertError(f"certificates.{number}.{field}: there is no {label!r}")
    return certificate


@dataclass
class Evidence:
    """What a method's recheck is given. `model` or `factory` is the user's own architecture."""

    stated: Stated
    findings: Findings
    folder: Path  # the experiment's
    top: Path  # the same, or the one that `gibbscert certify` wrote
    model: nn.Module | None
    factory: str | None
    prior_map: nn.Module | str | None  # the user's own, or the function that builds it
    delivered: str | None = None  # the method whose network `top` holds a copy of
    intact: bool = True  # while all that was read matches its digest

    @property
    def certificate(self) -> Certificate:
        return self.stated.certificate

    def file(self, stage: type[Stage], **wildcards: object) -> Path:
        return self.folder / stage.at(**wildcards)

    def require_digest(self, file: Path, found: str, stated: str, field: str) -> None:
        if found != stated:
            self.intact = False
            self.findings.add(f"{field}: {file} is not the file that was certified")

    def open(
        self, stage: type[Stage], kind: str, only: Collection[str], **wildcards: object
    ) -> hdf5.Artifact:
        """A part of a file that has no digest."""
        return hdf5.read(self.file(stage, **wildcards), kind, only)

    def read(self, stage: type[Stage], kind: str, **wildcards: object) -> hdf5.Artifact:
        file, name = self.file(stage, **wildcards), stage.name.format(**wildcards)
        artifact, provenance = hdf5.read(file, kind), self.certificate["provenance"]
        field, stated = "provenance.data_digest", provenance["data_digest"]
        if name != "data":
            field, stated = f"provenance.stages.{name}.digest", provenance["stages"][name]["digest"]
        self.require_digest(file, hdf5.digest_again(artifact), stated, field)
        return artifact
