"""Open a certificate that is being verified, and the files that it names by their digests."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from torch import nn

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.certificate.findings import Findings
from gibbscert.certificate.schema import Certificate, faults_in, read_certificate
from gibbscert.jobs.stage import Stage


class Stated(NamedTuple):
    file: str  # as a finding names it
    certificate: Certificate


def parsed(file: Path) -> Certificate:
    """Return the certificate of a result, once its fields have been checked."""
    certificate = read_certificate(file)
    if faults := faults_in(certificate):
        raise GibbscertError("; ".join(faults[:5]))
    return certificate


@dataclass
class Evidence:
    """The certificate and the files that a method's check is given. `model` or `factory` is the
    user's own architecture."""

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
        """Return the arrays `only` of a stage's file that has no digest to check."""
        return hdf5.read(self.file(stage, **wildcards), kind, only)

    def read(self, stage: type[Stage], kind: str, **wildcards: object) -> hdf5.Artifact:
        """Return a stage's file, and add a finding if its digest is not the one in the
        certificate."""
        file, name = self.file(stage, **wildcards), stage.name.format(**wildcards)
        artifact, provenance = hdf5.read(file, kind), self.certificate["provenance"]
        field, stated = "provenance.data_digest", provenance["data_digest"]
        if name != "data":
            field, stated = f"provenance.stages.{name}.digest", provenance["stages"][name]["digest"]
        self.require_digest(file, hdf5.digest_again(artifact), stated, field)
        return artifact
