"""Keep the state of a monitor: the rows that it has seen, and the evidence against each bound.

The state outlives a new audit. An earlier bound on the same model stays watched, and one on another
model keeps what was found.
"""

import datetime
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from gibbscert.auditing.monitoring import batches, format_4, prints
from gibbscert.auditing.monitoring.batches import Labelled
from gibbscert.auditing.monitoring.ledger import Ledger
from gibbscert.auditing.monitoring.prints import Naming
from gibbscert.auditing.monitoring.watched import bound_of, in_subgroups, losses_of, promised_in
from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import damaged, digest_of, remove_leftovers
from gibbscert.base.streams import Streams
from gibbscert.bounds import watching
from gibbscert.certificate.claims import Claim, subject_of
from gibbscert.certificate.schema import delivered_by, is_audit
from gibbscert.measures.decisions import Decisions
from gibbscert.report.monitoring import Standing
from gibbscert.report.wording import in_words, scope_in

FOLDER, KIND, USUAL_ALPHA = "monitor", "monitor", 0.05
MOST_POINTS = 100  # the most points in the history of one bound
Track = dict[str, Any]  # a bound with its model and rule, and the evidence against it


class Counted(NamedTuple):
    rows: int
    known: int  # the rows that were left out because they came before
    in_no_subgroup: int  # the rows that are in none of the watched subgroups


def _model_of(certificate: Any) -> str:
    """Return a digest of the network, or of all that an audited model said."""
    if is_audit(certificate):
        return str(certificate["data"]["rows_digest"])
    return str(certificate["methods"][delivered_by(certificate)]["network_digest"])


def _key(track: Track) -> str | None:
    if track["model"] is None:
        return None
    statement = track["statement"]
    return digest_of([track["model"], track["rule"], subject_of(statement), bound_of(statement)])


def _point(track: Track, date: str | None, file: str | None) -> dict[str, Any]:
    """Return the track's totals so far, as a point of its history."""
    return {"seen": track["seen"], "sum": track["sum"], "date": date, "file": file}


def _with_history(track: Track) -> Track:
    """Return a track that has a history. What was counted without one becomes its first point."""
    return {"history": [_point(track, None, None)] if track["seen"] else [], **track}


def _extend_history(track: Track, file: str) -> None:
    """Add a point for a batch. If that makes too many, merge the two smallest neighbours. The
    points hold totals, so no row is lost, and the newest batch always stays apart."""
    history = [*track["history"], _point(track, datetime.date.today().isoformat(), file)]
    if len(history) > MOST_POINTS:
        seen = np.array([0, *(each["seen"] for each in history[:-1])])
        first = int(np.argmin(seen[2:] - seen[:-2]))
        history[first : first + 2] = [{**history[first + 1], "file": "(several)"}]
    track["history"] = history


def _read(file: Path) -> hdf5.Artifact:
    """Return a monitor's stored state. If it is damaged, the error says why it should be restored
    and not deleted."""
    try:
        stored = hdf5.read(file, KIND)
        if not {"alpha", "tracks", "batches"} <= stored.meta.keys():
            raise damaged(file, "it lacks the monitor's counts")
        return stored
    except GibbscertError as error:
        cause = str(error).partition(". ")[0]
        raise GibbscertError(
            f"{cause}. It holds all that the monitor has counted, so restore it. Without it the "
            "monitor starts afresh, which adds another alpha to the chance of a false alarm."
        ) from None


class Watch:
    """The monitor of one result. `folder` is the one that the user names, and `own` the one that
    holds the certified model."""

    def __init__(
        self,
        folder: Path,
        own: Path,
        certificate: Mapping[str, Any],
        alpha: float | None,
        predictor: batches.Predictor | None = None,
    ) -> None:
        """Read the stored state, if any, and continue or start a `Track` for each bound that the
        certificate has to watch. Refuse another `alpha` than the monitor began with."""
        self.own, self.certificate, self.model = own, certificate, _model_of(certificate)
        self.predictor = predictor  # it runs the certified network, and an audit has none
        self.scope = scope_in(certificate)
        self.files = sorted((folder / FOLDER).glob("*.h5")) or [folder / FOLDER / "state.h5"]
        stored = self._stored()
        self.alpha: float = stored.meta.get("alpha", alpha or USUAL_ALPHA)
        if alpha not in (None, self.alpha):
            raise GibbscertError(
                f"This monitor started with --alpha {self.alpha:g} (alpha=), and changing that "
                "after seeing results would void its guarantee. Leave the option out."
            )
        inputs = certificate["data"]["inputs"] if is_audit(certificate) else ()
        self.ledger = Ledger(stored.arrays, stored.meta, inputs)
        self.remembered = stored.meta.get("remembered")
        before = list(map(_with_history, stored.meta.get("tracks", ())))
        promised = promised_in(certificate)
        kept, needed = {_key(e): e for e in before}, math.log(max(1, len(promised)) / self.alpha)
        fresh = ({**self._track(each), "log_needed": needed} for each in promised)  # they share α
        self.tracks: list[Track] = [kept.get(_key(each), _with_history(each)) for each in fresh]
        self.earlier: list[Track] = [each for each in before if each not in self.tracks]

    def _track(self, statement: Claim) -> Track:
        """Return the record of a bound that is watched from now on, with no evidence against it
        yet."""
        about = {
            "model": self.model,
            "rule": self.certificate.get("rule", {}),
            "statement": statement,
        }
        evidence = {"seen": 0, "log_wealth": None, "sum": 0.0, "log_evidence": 0.0, "alarm": None}
        return {**about, "claim": in_words(statement, self.scope), **evidence}

    def _stored(self) -> hdf5.Artifact:
        """Return the monitor's stored state, which is empty at first and is converted from format 4
        if need be."""
        found = {file.stem: _read(file) for file in self.files if file.exists()}
        if not found:
            return hdf5.Artifact({}, {})
        if current := [each for each in found.values() if "naming" in each.meta]:
            return current[0]
        promised = promised_in(self.certificate, required=False)
        own = format_4.name_of(self.certificate, list(map(bound_of, promised)))
        return format_4.migrated(found, own, list(map(self._track, promised)))

    def stands(self, track: Track) -> bool:
        """Return whether an alarm is in force. Only a certificate on other rows lifts one."""
        same_rows = track["model"] in (self.model, None) or "tries" in self.certificate
        return bool(track["alarm"]) and same_rows

    @property
    def alarmed(self) -> bool:
        return any(map(self.stands, (*self.tracks, *self.earlier)))

    @property
    def spent(self) -> float:
        """The chance of any false alarm. It exceeds α once a new audit has added bounds."""
        tracks = (*self.tracks, *self.earlier)
        return min(1.0, math.fsum(math.exp(-each["log_needed"]) for each in tracks))

    def standing(self) -> Standing:
        """Return what the printed lines and the page show."""
        earlier = [{**each, "stands": self.stands(each)} for each in self.earlier]
        return Standing(self.certificate, self.tracks, earlier, self.alarmed, self.spent)

    def _remember_certified_rows(self) -> None:
        """Add the certified rows to the ledger, so that they are never counted as new. A network's
        table is read only if its IDs or groups are needed, since reading it runs the network."""
        naming = self.ledger.naming
        if self.remembered != (wanted := [self.model, *naming]):
            needed = any(naming) or is_audit(self.certificate)
            table = (
                batches.certified_table(self.own, self.certificate, self.predictor)
                if needed
                else None
            )
            if table:
                rows = prints.prints_of(table)
            else:
                rows = prints.of_contents(batches.certified_contents(self.own, self.certificate))
            self.ledger.remember(rows, table)
            self.remembered = wanted

    def _subgroups(self, batch: Labelled, rows: np.ndarray) -> dict[str, dict[str, np.ndarray]]:
        """Return the mask of each watched subgroup, by its column and its name. A column that only
        an earlier certificate needs may be missing."""
        names: dict[str, dict[str, None]] = {}
        for track in self._running():
            column = track["statement"].get("column")
            if column and (track in self.tracks or (batch.cells and column in batch.cells)):
                names.setdefault(column, {})[track["statement"]["subgroup"]] = None
        places = {
            column: in_subgroups(batch, column, list(own))[rows] for column, own in names.items()
        }
        return {c: {name: places[c] == k for k, name in enumerate(own)} for c, own in names.items()}

    def _running(self) -> list[Track]:
        """Return the tracks that new rows bear on. A batch shows only today's other model."""
        own = (each for each in (*self.tracks, *self.earlier) if each["model"] == self.model)
        other = self.scope.options.get("against")
        return [each for each in own if each["statement"].get("against") in (None, other)]

    def _bet(self, track: Track, losses: np.ndarray, file: str) -> None:
        """Update the evidence against one bound with a batch's losses, by a betting martingale.
        Record an alarm at the first row where it reaches the level that is needed."""
        before = watching.Wealth(track["seen"], track["log_wealth"])
        evidence, log_m = watching.after(before, losses, bound_of(track["statement"]))
        if not track["alarm"] and (reached := np.flatnonzero(log_m >= track["log_needed"])).size:
            track["alarm"] = {"file": file, "after": before.seen + int(reached[0]) + 1}
        track |= {**evidence._asdict(), "sum": track["sum"] + float(losses.sum())}
        if len(losses):
            track["log_evidence"] = float(log_m[-1])
            _extend_history(track, file)

    def add(self, batch: Labelled, file: str, stamp: str, naming: Naming) -> Counted:
        """Count a batch's new rows. `stamp` differs whenever the file is written anew."""
        self.ledger.name(naming, self.certificate["data"].get("group"))
        self._remember_certified_rows()
        generator = Streams("monitor", self.model, len(self.ledger.batches)).generator()
        rows, known = self.ledger.admit(batch, stamp, generator)
        outputs, subgroups = batch.outputs.on(rows), self._subgroups(batch, rows)
        for track in self._running():
            statement = track["statement"]
            among = subgroups.get(statement.get("column"), {}).get(statement.get("subgroup"))
            if among is not None or "column" not in statement:
                # The scores are those that the rule was used on, so no rounding is allowed for.
                rule: Any = {key: value for key, value in track["rule"].items() if key != "digits"}
                classes = self.certificate["data"]["classes"]
                self._bet(
                    track, losses_of(statement, Decisions(outputs, rule), classes, among), file
                )
        outside = [~np.any(list(masks.values()), 0) for masks in subgroups.values()]
        return Counted(len(rows), known, int(np.any(outside, 0).sum()))

    def store(self) -> None:
        """Write the state, which changes whole or not at all."""
        file, *merged = self.files
        tracks = [*self.tracks, *self.earlier]
        meta = {"alpha": self.alpha, "tracks": tracks, "remembered": self.remembered}
        remove_leftovers(file)
        hdf5.write(file, KIND, self.ledger.arrays, {**meta, **self.ledger.meta})
        for each in merged:
            each.unlink()
