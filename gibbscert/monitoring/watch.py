"""The state of a monitor: for each bound that it watches, the evidence that it no longer holds."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.certificate import all_statements
from gibbscert.artifacts.files import digest_of, remove_leftovers
from gibbscert.base.errors import GibbscertError
from gibbscert.base.streams import Streams
from gibbscert.bounds import watching
from gibbscert.bounds.statements import Statement, overall
from gibbscert.losses import certified
from gibbscert.losses.decisions import Decisions
from gibbscert.monitoring.batches import Labelled
from gibbscert.monitoring.ledger import Ledger

FOLDER, KIND, USUAL_ALPHA = "monitor", "monitor", 0.05
_LOSSES = {
    each.name: each for each in (certified.Error(), certified.AnsweredError(), *certified.RATES)
}


class Watched(NamedTuple):
    statement: Statement
    loss: certified.CertifiedLoss
    bound: float  # of the loss's mean


def watched_in(certificate: Mapping[str, Any]) -> list[Watched]:
    """The error, and each target that was reached."""
    statements, found = all_statements(certificate), []
    main = overall(statements, "error") or overall(statements, "mean_error")
    aimed = (
        s
        for s in statements
        if "column" not in s and ("target" in s or s["measure"] == "answered_error")
    )
    for each in (*main, *aimed):
        if (value := each["value"]) is None:
            continue
        label = certificate["data"]["classes"].index(each["class"]) if "class" in each else None
        loss = (
            certified.ClippedError(each["clip"]) if "clip" in each else certified.Uncovered(label)
        )
        bound = 1 - value if each["side"] == "at_least" else value / each.get("clip", 1)
        found.append(Watched(each, _LOSSES.get(each["measure"], loss), bound))
    return found


class Watch:
    """One file for each certificate, so that a new one starts afresh and loses nothing."""

    def __init__(self, folder: Path, certificate: Mapping[str, Any], alpha: float | None) -> None:
        self.watched, self.rule = watched_in(certificate), certificate.get("rule", {})
        sections = certificate.get("methods", {}).values()
        models = [each.get("network_digest") for each in sections] or certificate["provenance"][
            "outcomes_digest"
        ]
        self.name = digest_of([models, [each.bound for each in self.watched]])[:16]
        self.file = folder / FOLDER / f"{self.name}.h5"
        self.alpha, self.ledger = alpha or USUAL_ALPHA, Ledger()
        self.tracks: list[dict[str, Any]] = [
            {"seen": 0, "log_wealth": None, "sum": 0.0, "log_evidence": 0.0, "alarm": None}
            for _ in self.watched
        ]
        if self.file.exists():
            self._restore(alpha)

    def _restore(self, alpha: float | None) -> None:
        try:
            stored = hdf5.read(self.file, KIND)
        except GibbscertError:
            raise GibbscertError(
                f"{self.file} cannot be read, and it holds all that the monitor has counted. "
                "Restore it; or delete it, which starts afresh and spends another alpha."
            ) from None
        self.alpha, self.tracks = stored.meta["alpha"], stored.meta["tracks"]
        self.ledger = Ledger(stored.meta["batches"], **stored.arrays)
        if alpha not in (None, self.alpha):
            raise GibbscertError(
                f"This monitor started with --alpha {self.alpha:g}, and changing it after a look "
                "would void it. Leave the option out."
            )

    @property
    def log_threshold(self) -> float:
        """The bounds share α."""
        return math.log(max(1, len(self.watched)) / self.alpha)

    @property
    def alarmed(self) -> bool:
        return any(track["alarm"] for track in self.tracks)

    def add(self, batch: Labelled, path: Path) -> int:
        """Returns the number of rows that were counted. The file changes all at once, or not."""
        name, file = path.name, f"{path.name} {path.stat().st_mtime_ns}"
        earlier = len(self.ledger.batches)
        rows = self.ledger.admit(batch, file, Streams("monitor", self.name, earlier).generator())
        if len(self.ledger.batches) == earlier:
            return 0
        decisions = Decisions(batch.outputs.on(rows), self.rule)
        for (_, loss, bound), track in zip(self.watched, self.tracks, strict=True):
            losses = loss.per_row(decisions).counted().astype(float)
            before = watching.Evidence(track["seen"], track["log_wealth"])
            evidence, log_m = watching.after(before, losses, bound)
            if not track["alarm"] and (reached := np.flatnonzero(log_m >= self.log_threshold)).size:
                track["alarm"] = {"file": name, "after": before.seen + int(reached[0]) + 1}
            track |= {**evidence._asdict(), "sum": track["sum"] + float(losses.sum())}
            track["log_evidence"] = float(log_m[-1]) if len(log_m) else track["log_evidence"]
        remove_leftovers(self.file)
        meta = {"alpha": self.alpha, "tracks": self.tracks, "batches": self.ledger.batches}
        hdf5.write(
            self.file, KIND, {k: getattr(self.ledger, k) for k in ("rows", "ids", "groups")}, meta
        )
        return len(rows)
