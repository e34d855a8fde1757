"""Read the state of a monitor of format 4, which had a file for each certificate and other
digests."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gibbscert.auditing.monitoring.batches import Labelled
from gibbscert.auditing.monitoring.repeats import FEWEST_SEEN
from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import digest_of
from gibbscert.data.checks import is_named_like_an_id
from gibbscert.data.columns import column_of, stand_ins
from gibbscert.data.marks import (
    SURPRISING_COUNTS,
    SURPRISING_ORDER,
    order_surprise,
    row_digests,
    sample_surprise,
    sequence_digest,
)

ARRAYS = ("older_inputs", "older_ids")


def name_of(certificate: Mapping[str, Any], bounds: Sequence[float]) -> str:
    """Return the stem of the file in which format 4 kept the evidence against these bounds."""
    networks = [each.get("network_digest") for each in certificate.get("methods", {}).values()]
    return digest_of([networks or certificate["provenance"]["outcomes_digest"], bounds])[:16]


def migrated(
    files: Mapping[str, hdf5.Artifact], own: str, tracks: Sequence[Mapping[str, Any]]
) -> hdf5.Artifact:
    """Return the `files`, which are given by their stems, as one state. The one named `own` is
    about the bounds in `tracks`. Of the other files' bounds, only the evidence against them is
    known."""
    stored, merged = sorted(files.items(), key=lambda pair: pair[0] != own), []
    for stem, each in stored:
        for k, track in enumerate(each.meta["tracks"]):
            needed = float(np.log(len(each.meta["tracks"]) / each.meta["alpha"]))
            about = tracks[k] if stem == own else {"model": None, "claim": "bound holds"}
            merged.append({**about, **track, "log_needed": needed})
    names = {"older_inputs": "rows", "older_ids": "ids", "groups": "groups"}
    arrays = {new: np.concatenate([each[old] for _, each in stored]) for new, old in names.items()}
    older = [batch for _, each in stored for batch in each.meta["batches"]]
    return hdf5.Artifact(
        arrays, {"alpha": stored[0][1].meta["alpha"], "tracks": merged, "older": older}
    )


def _require_no_unnamed_ids(batch: Labelled, ids: np.ndarray) -> None:
    """Refuse a batch in which a column named like an ID has values that format 4 has seen. That
    format chose the ID column by its name, and did not record which."""
    for name in filter(is_named_like_an_id, batch.cells.names if batch.cells else ()):
        assert batch.cells is not None
        values = batch.cells.values(name)
        numbers = column_of(name, values)
        restarts = numbers.numeric and numbers.values.min() <= 1
        if not restarts and np.isin(stand_ins(values).view(np.uint64), ids).any():
            raise GibbscertError(
                f"An earlier release of this monitor has seen values of the column {name!r} in "
                f"{batch.origin}, so nothing was counted. Name the rows' IDs with --id (id=)."
            )


def counted_in(
    batch: Labelled,
    file: str,
    id_column: str | None,
    arrays: Mapping[str, np.ndarray],
    older: Sequence[Mapping[str, Any]],
) -> np.ndarray:
    """Return the mask of the rows that were counted in the `older` batches."""
    known = np.zeros(len(batch.outputs.y), bool)
    if not older:
        return known
    if id_column and batch.cells and id_column in batch.cells and len(arrays["older_ids"]):
        return np.isin(
            stand_ins(batch.cells.values(id_column)).view(np.uint64), arrays["older_ids"]
        )
    rows, inputs = row_digests(batch.contents), row_digests(batch.inputs)
    for earlier in (each for each in older if each["labelled"] <= len(rows)):
        start = rows[: earlier["labelled"]]
        if sequence_digest(np.sort(start)) == earlier["sorted"]:
            same = (
                file.startswith(f"{earlier['file']} ") or sample_surprise(start) > SURPRISING_COUNTS
            )
            in_order = (
                sequence_digest(start) == earlier["ordered"]
                and order_surprise(start) > SURPRISING_ORDER
            )
            known[: len(start)] |= same or in_order
    if len(arrays["older_inputs"]) >= max(FEWEST_SEEN, sum(each["counted"] for each in older)):
        known |= np.isin(inputs, arrays["older_inputs"])  # they never repeated
    if not known.all():
        _require_no_unnamed_ids(batch, arrays["older_ids"])
    return known
