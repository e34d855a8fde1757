"""A certificate under audit, and the artifacts that it names by their digests."""

from pathlib import Path

from pydantic import ValidationError

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.certificate import Certificate
from gibbscert.artifacts.files import read_json
from gibbscert.errors import GibbscertError
from gibbscert.verify.findings import Findings

_FILES = {  # by stage: the file, and its kind
    "data": ("data.h5", "data"),
    "features": ("features.h5", "data"),
    "prior": ("prior.h5", "prior"),
    "pilot": ("annealed/pilot.h5", "pilot"),
    "mfvi_train": ("mfvi/posterior.h5", "posterior"),
    "mfvi_evaluate": ("mfvi/evaluation.h5", "evaluation"),
    "mfvi_weighted": ("mfvi/weighted/posterior.h5", "posterior"),
    "mfvi_weighted_evaluate": ("mfvi/weighted/evaluation.h5", "evaluation"),
}


class Stated:
    """One certificate file: its JSON, and the same as typed `fields`."""

    def __init__(self, file: Path, name: str) -> None:
        self.name, self.json = name, read_json(file)
        try:
            self.fields = Certificate.model_validate(self.json)
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, f['loc']))}: {f['msg']}" for f in error.errors()[:5])
            raise GibbscertError("; ".join(faults)) from None


class Evidence:
    """The artifacts in an experiment's folder. `intact` while all that were read match."""

    def __init__(self, folder: Path, stated: Stated, findings: Findings) -> None:
        self.folder, self.stated, self.findings = folder, stated, findings
        self.intact = True

    def file(self, stage: str) -> Path:
        name = f"annealed/paths/{stage}.h5" if stage.startswith("path_") else _FILES[stage][0]
        return self.folder / name

    def require_digest(self, file: Path, found: str, stated: str, field: str) -> None:
        if found != stated:
            self.intact = False
            self.findings.add(f"{field}: {file} is not the file that was certified")

    def read(self, stage: str) -> hdf5.Artifact:
        file, provenance = self.file(stage), self.stated.fields.provenance
        artifact = hdf5.read(file, "path" if stage.startswith("path_") else _FILES[stage][1])
        meta = {key: value for key, value in artifact.meta.items() if key != "provenance"}
        field, stated = "provenance.data_digest", provenance.data_digest
        if stage != "data":
            field, stated = f"provenance.stages.{stage}.digest", provenance.stages[stage]["digest"]
        self.require_digest(file, hdf5.content_digest(artifact.arrays, meta), stated, field)
        return artifact
