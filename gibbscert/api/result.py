"""What `certify` returns: a certificate, its network, and the files that they rest on."""

import os
import shutil
import tempfile
import weakref
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from gibbscert.api.guaranteed import Guaranteed
from gibbscert.base.errors import GibbscertError
from gibbscert.certificate.schema import Certificate, read_certificate
from gibbscert.methods.verification.verify import verify
from gibbscert.nn.delivery.export import export, export_loaded
from gibbscert.nn.delivery.network import CertifiedNetwork
from gibbscert.nn.usermodules.stored_prior import Own
from gibbscert.report.page import render
from gibbscert.report.summary import summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Folder:
    """Where a result's files lie. A copy or a pickle of it has the path, and none of the rows."""

    def __init__(self, path: Path) -> None:
        self.path = path.absolute()


@contextmanager
def folder_for(out: str | os.PathLike[str] | None) -> Iterator[Folder]:
    """Without `out`, a private one that lasts as long as the result, or until the run fails."""
    if out is not None:
        yield Folder(Path(out))
        return
    folder, owner = Folder(Path(tempfile.mkdtemp(prefix="gibbscert-"))), os.getpid()
    remove = weakref.finalize(folder, _remove, folder.path, owner)
    try:
        yield folder
    except BaseException:
        remove()
        raise


def _remove(path: Path, owner: int) -> None:
    if os.getpid() == owner:  # and not a fork of it
        shutil.rmtree(path, ignore_errors=True)


class AnnealedPath(NamedTuple):
    """Each array has an entry for each checkpoint of each path. Every bound must add
    `selection_cost` to `complexity`, and may then choose among them."""

    n: int
    delta: float  # the share that the annealed bound may spend
    chosen: int  # the entry of the annealed method's network
    number: np.ndarray  # of the path
    beta: np.ndarray
    complexity: np.ndarray
    selection_cost: np.ndarray
    error: np.ndarray  # on the n rows
    cross_entropy: np.ndarray  # bounded to [0, 1], on the n rows
    test_error: np.ndarray  # NaN without test rows


@dataclass(frozen=True)
class Certification(Guaranteed):
    value: float  # the bound on the true error of `network`
    network: CertifiedNetwork = field(repr=False)  # a copy of the model, with the certified weights
    certificate: Certificate = field(repr=False)  # the content of certificate.json
    _folder: Folder = field(repr=False, compare=False)
    _own: Own = field(repr=False, compare=False)

    def _summary(self) -> str:
        return summary(self._judged())

    def _page(self) -> str:
        pictures = {}
        if "annealed" in self.certificate["methods"]:
            from gibbscert.report.figures import certificates, style

            pictures["annealing_model"] = style.png(
                lambda: certificates.annealing(self.certificate)
            )
        return render({"model": self._judged()}, {}, pictures)

    def _figure(self) -> "Figure":
        from gibbscert.report.figures import certificates

        annealed = "annealed" in self.certificate["methods"]
        return certificates.annealing(self.certificate) if annealed else super()._figure()

    def _files(self) -> Path:
        file = self._folder.path / "certificate.json"
        if not file.is_file():
            raise GibbscertError(
                f"This result's files in {file.parent} are gone, and a pickle leaves them out "
                "since they hold the rows. Verify a result before it is pickled, or keep its files "
                "in the `out` folder of gibbscert.certify or of the command."
            )
        if read_certificate(file) != self.certificate:
            raise GibbscertError(
                f"{file} is not this result's certificate: one of them has changed."
            )
        return file.parent

    @property
    def path(self) -> AnnealedPath:
        if not (section := self.certificate["methods"].get("annealed")):
            raise GibbscertError("This result has no annealed path. Add `annealed` to `methods`.")
        entry = next(e for e in self.certificate["certificates"] if e["method"] == "annealed")
        columns = [
            (
                p["path"],
                p["beta"],
                p["complexity"],
                p["selection_cost"],
                p["train"]["zero_one"],
                p["train"]["cross_entropy"],
                p["test"].get("zero_one", np.nan),
            )
            for p in section["points"]
        ]
        arrays = map(np.array, zip(*columns, strict=True))
        places = [(point["path"], point["checkpoint"]) for point in section["points"]]
        chosen = places.index((section["path"], section["checkpoint"]))
        return AnnealedPath(self.certificate["n"], entry["delta_split"]["bound"], chosen, *arrays)

    def _differences(self) -> list[str]:
        return verify(self._files(), self._own.module, prior_map=self._own.prior_map)

    def export(self, path: str | os.PathLike[str]) -> Path:
        """As `gibbscert export`: a .pt2 or .onnx file. Returns the JSON file that describes it."""
        if not (self._folder.path / "certificate.json").is_file():
            return export_loaded(self.network, self.certificate, Path(path), self._own.module)
        return export(self._files(), Path(path), self._own.module)[0]
