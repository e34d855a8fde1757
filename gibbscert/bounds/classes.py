"""Entries for each class, which hold all at once, and for the balanced error."""

import math
from collections.abc import Callable, Collection, Sequence
from statistics import fmean

import numpy as np
from scipy.special import rel_entr

from gibbscert.certificate.entries import Entry
from gibbscert.measures.totals import Totals, mean, of_classes

EntryFor = Callable[[float, int, float], Entry]  # of an error, its rows, and a further cost in nats


def class_entries(names: Collection[str], totals: Totals, entry_for: EntryFor) -> list[Entry]:
    """Given the labels each class has independent rows, and each pays log K."""
    entries: list[Entry] = []
    for name, total in zip(names, of_classes(totals, len(names)), strict=True):
        entry = entry_for(mean(total), max(1, total["count"]), math.log(len(names)))
        entries.append({**entry, "variant": "per_class", "class": name, "n": total["count"]})
    return entries


def mean_entry(entries: Sequence[Entry]) -> Entry:
    """The balanced error's, as the mean of the classes'. It holds together with them.

    A bound on the mean of the error rates, with all n rows, would be too small.
    """
    balanced: Entry = {
        **entries[0],
        "variant": "balanced",
        "value": fmean(entry["value"] for entry in entries),
        "risk": fmean(entry["risk"] for entry in entries),
        "confidence_term": fmean(entry["confidence_term"] for entry in entries),
    }
    del balanced["class"], balanced["n"]
    return balanced


def joint_moment(rows: Sequence[int]) -> float:
    """log E exp(Σ n_c·kl) of a fixed network is at most this: given the labels its classes' counts
    are independent, so Maurer's 2√n multiplies. That factor holds for every n ≥ 1."""
    return sum(math.log(2 * math.sqrt(count)) for count in rows if count)


def joint_upper(rows: Sequence[int], errors: Sequence[int], nats: float) -> float:
    """The largest mean of p_c with Σ n_c·kl(k_c/n_c‖p_c) ≤ nats, rounded up. A class without rows
    counts as 1."""
    n, wrong = np.array([pair for pair in zip(rows, errors, strict=True) if pair[0]]).T
    q = wrong / n

    def rates(multiplier: float) -> np.ndarray:
        """Where n_c·∂kl/∂p equals the multiplier, by the form of the root that does not cancel."""
        t = multiplier / n
        far = np.sqrt((1 - t) ** 2 + 4 * t * q) + np.abs(1 - t)
        return np.where(t > 1, far / (2 * t), 2 * q / np.maximum(far, 1e-300)).clip(q, 1)

    low, high = 0.0, 1e18 * n.max()  # there every rate rounds to 1
    while (middle := (low + high) / 2) not in (low, high):
        p = rates(middle)
        spent = n @ (rel_entr(q, p) + rel_entr(1 - q, 1 - p))
        low, high = (middle, high) if spent <= max(0.0, nats) + 1e-9 else (low, middle)
    return float(min(1.0, (rates(high).sum() + len(rows) - len(n)) / len(rows)))


def joint_entry(overall: Entry, rows: Sequence[int], errors: Sequence[int]) -> Entry:
    """The balanced error's, in which the classes share the divergence of the network's `overall`
    entry. It holds at δ on its own."""
    confidence = joint_moment(rows) - math.log(overall["delta_split"]["bound"])
    nats = overall["divergence"] + overall["selection_cost"] + confidence
    return {
        **overall,
        "variant": "balanced",
        "value": joint_upper(rows, errors, nats),
        "risk": fmean(k / n if n else 1.0 for k, n in zip(errors, rows, strict=True)),
        "confidence_term": confidence,
        "joint": True,
    }
