"""Entries for each class, which hold all at once, and for the balanced error."""

import math
from collections.abc import Callable, Mapping, Sequence
from statistics import fmean

from gibbscert.bounds.entries import Entry

EntryFor = Callable[[float, int, float], Entry]  # of an error, its rows, and a further cost in nats


def class_entries(
    rows: Mapping[str, int], errors: Sequence[int], entry_for: EntryFor
) -> list[Entry]:
    """Given the labels each class has independent rows, and each pays log K.

    The last entry is the mean of the others. A bound on the mean of the error rates, with all n
    rows, would be too small.
    """
    entries: list[Entry] = []
    for (name, count), wrong in zip(rows.items(), errors, strict=True):
        entry = entry_for(wrong / count if count else 1.0, max(1, count), math.log(len(rows)))
        entries.append({**entry, "variant": "per_class", "class": name, "n": count})
    balanced: Entry = {
        **entries[0],
        "variant": "balanced",
        "value": fmean(entry["value"] for entry in entries),
        "risk": fmean(entry["risk"] for entry in entries),
        "confidence_term": fmean(entry["confidence_term"] for entry in entries),
    }
    del balanced["class"], balanced["n"]
    return [*entries, balanced]
