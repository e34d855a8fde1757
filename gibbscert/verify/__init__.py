"""An audit of a result: every field of its certificates, against the files beside them.

`replay` makes each certificate anew, which finds any field that was altered. `arithmetic`,
`networks` and `posteriors` redo the sums with code of their own, which would also find a mistake in
the code that made it.
"""

import os
from pathlib import Path
from typing import get_args

from torch import nn

from gibbscert.artifacts.certificate import Method
from gibbscert.errors import GibbscertError
from gibbscert.models.devices import torch_defaults
from gibbscert.verify import arithmetic, posteriors, replay
from gibbscert.verify.evidence import Evidence, Stated
from gibbscert.verify.findings import Findings
from gibbscert.verify.networks import NetworkAudit

METHODS: tuple[str, ...] = get_args(Method)
CANNOT_CHECK = (
    "that the rows are independent draws from the distribution that the network will meet",
    "that prior, preprocessing, settings, seed and δ were chosen without looking at these rows",
    "that no other run was tried and discarded",
    "that the path started at a prior draw and moved as its trace says: C is summed again from "
    "the trace, and the path is not replayed, so files that were all forged to agree would pass",
    "that the chains and the mean-field draws had the losses that their files record",
    "report.html, which is drawn from certificate.json",
)


def _results_in(path: Path) -> Path:
    for folder in (path, path / "results" / "model"):
        if any((folder / method / "certificate.json").is_file() for method in METHODS):
            return folder
    raise GibbscertError(
        f"{path} holds no certified network or certificate. Give results/<experiment> once a "
        "certificate is built, or the --out folder of `gibbscert certify`."
    )


class _Audit:
    def __init__(self, top: Path, model: nn.Module | None, factory: str | None) -> None:
        self.top, self.folder, self.model, self.factory = top, _results_in(top), model, factory
        self.findings = Findings()

    def _open(self, file: Path) -> Stated | None:
        name = file.relative_to(self.top).as_posix()
        with self.findings.checking(name):
            return Stated(file, name)
        return None

    def _sums(self, stated: Stated, only: str | None = None) -> None:
        for entry in stated.fields.certificates:
            if only in (None, entry.interval):
                field = f"{stated.name}: certificates[{entry.name}]"
                with self.findings.checking(field):
                    arithmetic.check_entry(entry, stated.fields, self.findings, field)

    def _networks(self, evidence: Evidence) -> None:
        if section := evidence.stated.fields.methods.annealed:
            NetworkAudit(evidence, section, self.top).run(self.model, self.factory)

    def _method(self, method: str, stated: Stated) -> None:
        checks = {
            "gibbs": (posteriors.check_chains, replay.gibbs),
            "mfvi": (posteriors.check_mean_field, replay.mfvi),
            "annealed": (self._networks, replay.annealed),
        }
        evidence = Evidence(self.folder, stated, self.findings)
        for check in checks[method]:
            with self.findings.checking(stated.name):
                check(evidence)
        self._sums(stated)

    def _together(self, stated: Stated, parts: dict[str, Stated]) -> None:
        with self.findings.checking(stated.name):
            asked = dict.fromkeys(stated.fields.provenance.config["methods"])
            replay.combined(stated, [parts[method] for method in asked], self.findings)
        self._sums(stated, only="sanity")
        handed_over = self.top / "certificate.json"
        if self.top != self.folder and handed_over.is_file() and (copy := self._open(handed_over)):
            replay.compare(copy, stated.json, self.findings)

    def run(self) -> list[str]:
        methods = [m for m in METHODS if (self.folder / m / "certificate.json").is_file()]
        file, together = self.folder / "certificate.json", None
        if file.is_file() or (self.top / "certificate.json").is_file():
            together = self._open(file)
        if together:
            methods = [m for m in METHODS if m in methods or m in together.json["methods"]]
        opened = {m: self._open(self.folder / m / "certificate.json") for m in methods}
        parts = {method: stated for method, stated in opened.items() if stated}
        for method, stated in parts.items():
            self._method(method, stated)
        if together:
            self._together(together, parts)
        return self.findings.lines()


@torch_defaults()
def verify(
    path: str | os.PathLike[str], model: nn.Module | None = None, factory: str | None = None
) -> list[str]:
    """What differs between the certificates in `path` and the files beside them; empty if nothing.

    `model` or `factory`, a `module:function`, gives the architecture of a user's own network.
    Without them, a factory that the files name is imported only if their digests agree.
    """
    return _Audit(Path(path), model, factory).run()
