"""Check every field of a result's certificates against the files beside them.

Each method's recheck.py makes its certificate anew, which finds any field that was altered, and
redoes the sums with code of its own, which would also find a mistake in the stages.
"""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from torch import nn

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.certificate import older, sums
from gibbscert.certificate.claims import Claim
from gibbscert.certificate.findings import Findings
from gibbscert.certificate.folders import evidence_of, require_folder
from gibbscert.certificate.schema import Certificate, delivered_by, read_certificate
from gibbscert.config.methods import METHODS, part_of
from gibbscert.methods.shared import combine
from gibbscert.methods.shared.spec import Combine
from gibbscert.methods.verification import replay
from gibbscert.methods.verification.evidence import Evidence, Stated, parsed
from gibbscert.methods.verification.learnt_prior import check_learnt
from gibbscert.sampling.precision import torch_defaults

_ALWAYS_UNCHECKED = (
    "that the rows are independent, and from the distribution that the network will meet",
    "that the preprocessing, settings, seed and δ were chosen without looking at these rows",
    "that no other run on these rows was made and discarded",
    "the wording of gibbscert's own assumptions and warnings, which a release may change",
    "the report, the tables and the figures, on which no certificate rests",
)
_PRIOR = "that the prior was chosen without looking at these rows"
_PATH = (
    "that the path started at a prior draw and moved as its trace says: C is summed again from "
    "the trace, and the path is not replayed, so files that were all forged to agree would pass"
)
_UNCHECKED_BY_METHOD = {
    "annealed": [_PRIOR, _PATH],
    "gibbs": [
        _PRIOR,
        _PATH,
        "that the chains converged, or had the losses that their files record",
        "gibbs/free_energy.json, on which no certificate rests",
    ],
    "mfvi": [_PRIOR, "that the mean-field draws had the losses that their files record"],
    "holdout": [
        "that the hold-out network was trained without the rows that its file lists as held out"
    ],
}


def _results_in(path: Path) -> Path:
    """Return the folder that holds the methods' certificates: `path`, or the one in which
    `gibbscert certify` keeps them."""
    require_folder(path)
    for folder in (path, evidence_of(path)):
        if any((folder / method / "certificate.json").is_file() for method in METHODS):
            return folder
    raise GibbscertError(
        f"{path} holds no certified network or certificate. Give results/<experiment> once a "
        "certificate is built, or the --out folder of `gibbscert certify`."
    )


def cannot_check(path: Path) -> list[str]:
    """Return what no files can show, for the methods that ran in a result that has verified."""
    folder = _results_in(path)
    files = {method: folder / method / "certificate.json" for method in METHODS}
    ran = {method: file for method, file in files.items() if file.is_file()}
    limits = [each for method in ran for each in _UNCHECKED_BY_METHOD.get(method, ())]
    for certificate in map(read_certificate, ran.values()):
        features = certificate["provenance"]["config"]["features"] or {}
        if "learnt" in certificate["prior"]:
            limits.append("that the learnt prior was trained without the certified rows")
        if features.get("kind") == "encoder":
            limits.append("that the encoder was trained without the certified rows")
    return [*_ALWAYS_UNCHECKED, *dict.fromkeys(limits)]


def limits_of(claim: Claim, certificate: Certificate) -> sums.Limits | None:
    """Return a claim's inputs, as its method's recheck.py works them out."""
    limits: sums.Limits | None = part_of(claim["method"], "recheck").limits_of(claim, certificate)
    return limits


def _includes(whole: Mapping[str, Any], part: Mapping[str, Any]) -> bool:
    """Return whether a combined certificate repeats a method's claims and entries word for word."""
    lists = ("claims", "certificates")
    return all(each in whole.get(key, ()) for key in lists for each in part.get(key, ()))


class _Verification:
    """One run of `verify` on a folder, which collects what differs in `findings`."""

    def __init__(
        self,
        top: Path,
        model: nn.Module | None,
        factory: str | None,
        prior_map: nn.Module | str | None,
    ) -> None:
        self.top, self.folder, self.model, self.factory = top, _results_in(top), model, factory
        self.prior_map, self.findings = prior_map, Findings()

    def _open(self, file: Path) -> Stated | None:
        name = file.relative_to(self.top).as_posix()
        with self.findings.checking(name):
            return Stated(name, parsed(file))
        return None

    def _sums(self, stated: Stated) -> None:
        with self.findings.checking(stated.file):
            sums.check_claims(stated.certificate, self.findings, stated.file, limits_of)

    def _method(self, method: str, stated: Stated, delivered: str | None) -> None:
        """Check one method's certificate: its settings, its own files, and the sums of its
        claims."""
        own = self.model, self.factory, self.prior_map
        evidence = Evidence(stated, self.findings, self.folder, self.top, *own, delivered)
        with self.findings.checking(stated.file):
            replay.check_settings(stated, f"certify_{method}", self.findings)
            rows = replay.network_files(evidence)["rows"]
            recorded = hdf5.read(rows, "data", only=[]).meta
            replay.check_copied_sentences(stated, recorded, rows.name, self.findings)
        for check in (*part_of(method, "recheck").CHECKS, check_learnt):
            with self.findings.checking(stated.file):
                check(evidence)
        self._sums(stated)

    def _together(self, stated: Stated, parts: dict[str, Stated]) -> None:
        """Check the combined certificate against the methods' own, and against any copy at the top
        of the folder."""
        whole = stated.certificate
        with self.findings.checking(stated.file):
            replay.check_settings(stated, Combine.name, self.findings)
            asked = dict.fromkeys(whole["provenance"]["config"]["methods"])
            contents = [parts[method].certificate for method in asked]
            for part in (parts[method] for method in asked):
                own = {"warnings": part.certificate["warnings"]}
                replay.check_copied_sentences(stated, own, part.file, self.findings)
            self.findings.require(
                whole["assumptions"] in [each["assumptions"] for each in contents]
                and all(_includes(whole, each) for each in contents),
                f"{stated.file}: assumptions or bounds differ from the methods' own files",
            )
            contents = list(map(older.as_part, contents))
            made = combine.content(replay.job_of(whole, Combine.Inputs(certificates=[])), contents)
            replay.compare_anew(stated, made, Combine.name, self.findings)
        self._sums(stated)
        handed_over = self.top / "certificate.json"
        if self.top != self.folder and handed_over.is_file() and (copy := self._open(handed_over)):
            replay.compare(copy.file, copy.certificate, whole, self.findings)

    def run(self) -> list[str]:
        """Check each method's certificate and then the combined one, and return a line for each
        finding."""
        methods = [m for m in METHODS if (self.folder / m / "certificate.json").is_file()]
        file, together = self.folder / "certificate.json", None
        if file.is_file() or (self.top / "certificate.json").is_file():
            together = self._open(file)
        if together:
            methods = [m for m in METHODS if m in methods or m in together.certificate["methods"]]
        opened = {m: self._open(self.folder / m / "certificate.json") for m in methods}
        parts = {method: stated for method, stated in opened.items() if stated}
        delivered = delivered_by(together.certificate) if together else "annealed"
        for method, stated in parts.items():
            self._method(method, stated, delivered)
        if together:
            self._together(together, parts)
        return self.findings.lines()


@torch_defaults()
def verify(
    path: str | os.PathLike[str],
    model: nn.Module | None = None,
    factory: str | None = None,
    prior_map: nn.Module | str | None = None,
) -> list[str]:
    """Return a line for each difference between the certificates in `path` and the files beside
    them.

    `model` or `factory`, a `module:function`, gives the architecture of a user's own network, and
    `prior_map` their prior. Without them, a function that the files name is imported only if their
    digests agree.
    """
    return _Verification(Path(path), model, factory, prior_map).run()
