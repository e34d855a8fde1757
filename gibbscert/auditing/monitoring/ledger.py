"""Record the rows that a monitor has seen, so that it counts each once. Only digests are kept."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from gibbscert.auditing.monitoring import format_4, prints
from gibbscert.auditing.monitoring.batches import Labelled
from gibbscert.auditing.monitoring.prints import Naming, Prints, joined
from gibbscert.auditing.monitoring.repeats import CannotTellError, History, repeats_in
from gibbscert.base.errors import GibbscertError

ARRAYS = (*Prints._fields, "returned", "ids", "ids_with_contents", "groups", *format_4.ARRAYS)


class Admitted(NamedTuple):
    # The indices of the rows to count, shuffled because a file may be sorted by what went wrong.
    rows: np.ndarray
    known: int  # the rows that came before


class Ledger:
    """The digests of all the rows that a monitor has seen. `inputs` names the certified columns
    that, like its contents, must not change when a row comes again under its ID."""

    def __init__(
        self, arrays: Mapping[str, np.ndarray], meta: Mapping[str, Any], inputs: Sequence[str]
    ) -> None:
        """Start from a monitor's stored `arrays` and `meta`, which are empty for a new monitor."""
        self.arrays = {name: arrays.get(name, np.zeros(0, np.uint64)) for name in ARRAYS}
        self.batches: list[dict[str, Any]] = list(meta.get("batches", ()))
        # The batches that a monitor of format 4 counted.
        self.older: list[dict[str, Any]] = list(meta.get("older", ()))
        self.naming, self.inputs = Naming(**meta.get("naming", {})), inputs

    @property
    def meta(self) -> dict[str, Any]:
        return {"batches": self.batches, "older": self.older, "naming": self.naming._asdict()}

    @property
    def seen(self) -> Prints:
        return Prints(*(self.arrays[name] for name in Prints._fields))

    def name(self, given: Naming, certified_group: str | None) -> None:
        """Record the columns that the user names for IDs and groups. They are remembered, and the
        ID column cannot change."""
        earlier = self.naming
        if earlier.id and given.id and given.id.casefold() != earlier.id.casefold():
            raise GibbscertError(
                f"This monitor knows its rows by the column {earlier.id!r}, so it could not know "
                f"them again by {given.id!r}. Give that column its old name, and leave --id "
                "(id=) out."
            )
        self.naming = Naming(
            earlier.id or given.id, given.group or earlier.group or certified_group
        )

    def _add(self, **arrays: np.ndarray) -> None:
        for name, array in arrays.items():
            self.arrays[name] = np.concatenate([self.arrays[name], array])

    def _add_batch(self, rows: Prints, file: str | None) -> None:
        if len(rows.contents):
            self._add(**rows._asdict())
            by_id = bool(file and self.naming.id)
            self.batches.append({"file": file, "new": len(rows.contents), "by_id": by_id})

    def _ids(self, batch: Labelled) -> tuple[np.ndarray, np.ndarray]:
        ids = prints.ids_of(batch, str(self.naming.id))
        return ids, joined(ids, prints.contents_of_ids(batch, self.inputs))

    def remember(self, rows: Prints, table: Labelled | None) -> None:
        """Add the certified rows, which are not new. Their `table` may lack the IDs or the
        groups."""
        self._add_batch(rows.on(~np.isin(rows.whole(), self.seen.whole())), None)
        with suppress(GibbscertError):
            if table and self.naming.id:
                ids, with_contents = self._ids(table)
                self._add(ids=ids, ids_with_contents=with_contents)
        with suppress(GibbscertError):
            if table and self.naming.group:
                self._add(groups=np.unique(prints.group_names(table, self.naming.group)))

    def _known_by_id(self, batch: Labelled, rows: Prints) -> np.ndarray:
        """Return the mask of the rows whose ID came before, and record the new IDs. An ID that
        comes again with other contents is refused."""
        ids, with_contents = self._ids(batch)
        _, first, place = np.unique(ids, return_index=True, return_inverse=True)
        changed = np.isin(ids, self.arrays["ids"]) & ~np.isin(
            with_contents, self.arrays["ids_with_contents"]
        )
        changed |= with_contents != with_contents[first][place]
        if changed.any():
            assert batch.cells is not None and self.naming.id is not None
            raise batch.cells.fault(
                self.naming.id,
                batch.cells.values(self.naming.id)[int(changed.argmax())],
                "is the ID of an earlier row with other contents, so nothing was counted. Give "
                "each new row an ID that no other has had, and leave out a row that was corrected.",
            )
        known = np.isin(ids, self.arrays["ids"]) | (np.arange(len(ids)) != first[place])
        # A row may have come with its ID before that column was named.
        if batch.cells and batch.cells.spelling(str(self.naming.id)) in prints.other_columns(batch):
            unnamed = [not each.get("by_id") for each in self.batches]
            earlier = np.repeat(np.array(unnamed, bool), [each["new"] for each in self.batches])
            known |= np.isin(rows.whole(), self.seen.on(earlier).whole())
        self._add(ids=ids[~known], ids_with_contents=with_contents[~known])
        return np.asarray(known)

    def _known_by_cells(self, batch: Labelled, rows: Prints, known: np.ndarray) -> np.ndarray:
        """Return the mask `known`, with the further rows whose cells show that they came before. A
        batch of which that cannot be told is refused."""
        history = History(
            self.seen, [each["new"] for each in self.batches], self.arrays["returned"]
        )
        long, left = (prints.has_long_contents(batch), prints.has_long_others(batch)), ~known
        try:
            found = repeats_in(rows.on(left), history, *long)
        except CannotTellError as doubt:
            raise GibbscertError(
                f"The monitor cannot tell whether the rows of {batch.origin} are new: {doubt}. "
                "Nothing was counted. Name a column that identifies each row with --id (id=). "
                "If you add "
                "that column now, leave out the rows that were sent without it."
            ) from None
        self._add(returned=found.slight)
        known = known.copy()
        known[left] = found.known
        return known

    def _one_of_each_group(self, batch: Labelled, new: np.ndarray, column: str) -> np.ndarray:
        """Return the first of the `new` rows in each group, and record the groups. A group that
        came before is refused."""
        names = prints.group_names(batch, column)[new]
        if (returning := np.isin(names, self.arrays["groups"])).any():
            assert batch.cells is not None
            raise batch.cells.fault(
                column,
                batch.cells.values(column)[int(new[returning].min())],
                "is a group that was certified or counted before, and it has new rows, so nothing "
                "was counted. The certificate is about a random row of a whole group: send each "
                "group once it is complete, and leave out those that came before.",
            )
        names, first = np.unique(names, return_index=True)
        self._add(groups=names)
        return new[first]

    def admit(self, batch: Labelled, file: str, generator: np.random.Generator) -> Admitted:
        """Return the rows to count: the new ones, or a random one of each new group. `file` differs
        whenever one is written anew. After an error, this ledger must not be stored."""
        rows = prints.prints_of(batch)
        known = format_4.counted_in(batch, file, self.naming.id, self.arrays, self.older)
        if self.naming.id:
            known |= self._known_by_id(batch, rows)
        else:
            known |= np.arange(len(known)) < batch.leading_certified
            known |= any(each["file"] == file for each in self.batches)
            known = known if known.all() else self._known_by_cells(batch, rows, known)
        new = generator.permutation(np.flatnonzero(~known))
        if self.naming.group:
            new = generator.permutation(self._one_of_each_group(batch, new, self.naming.group))
        self._add_batch(rows.on(~known), file)
        return Admitted(new, int(known.sum()))
