"""Compute the stored network's outputs on the held-out rows, and list those rows for the user."""

from dataclasses import replace

import numpy as np

from gibbscert.auditing.sample import Sample
from gibbscert.base import hdf5
from gibbscert.config.guarantees import Asked
from gibbscert.data.dataset import Subgroups
from gibbscert.data.labels import positive_class
from gibbscert.measures.decisions import Rule
from gibbscert.measures.digits import DIGITS
from gibbscert.measures.outputs import Outputs, with_probabilities
from gibbscert.methods.shared.certifying import Certifying
from gibbscert.methods.shared.final_check import ComputedLogits, logits_as_loaded
from gibbscert.report.text import csv_text


def fixed_rule(asked: Asked, classes: list[str]) -> Rule:
    """Return the part of the decision rule that is fixed without looking at any row."""
    rule: Rule = {"digits": DIGITS} if asked.sets_thresholds else {}
    if asked.positive is not None:
        rule["positive"] = positive_class(asked.positive, classes)
    if asked.threshold is not None:
        rule["threshold"] = asked.threshold
    return rule


def subgroups_of(raw: hdf5.Artifact, held: np.ndarray) -> dict[str, Subgroups]:
    by = enumerate(raw.meta.get("by", ()))
    return {column: Subgroups(names, raw[f"by/{k}"][held]) for k, (column, names) in by}


def other_errors(raw: hdf5.Artifact, held: np.ndarray) -> np.ndarray | None:
    """Return the held-out errors of the model that `against` names, if there is one."""
    return raw["against/errors"][held] if "against/errors" in raw.arrays else None


def companions_of(raw: hdf5.Artifact, held: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the indices of the held-out groups' other rows, and the index in `held` of each one's
    group."""
    own = np.flatnonzero(np.isin(raw["companions/of"], held))
    return own, np.searchsorted(held, raw["companions/of"][own])


def _outputs(logits: ComputedLogits, asked: Asked, rule: Rule) -> Outputs:
    """Return the network's outputs, with the scores that the decision rule will need."""
    outputs = logits.outputs()
    if not (asked.sets_thresholds or asked.ranks_scores):
        return outputs
    positive = rule["positive"] if asked.threshold_option or asked.ranks_scores else None
    outputs = with_probabilities(outputs, logits.computations, positive)
    return outputs if asked.coverage else replace(outputs, scores=None)


def held_sample(
    certifying: Certifying, network: hdf5.Artifact, raw: hdf5.Artifact
) -> tuple[Sample, np.ndarray]:
    """Return the network's outputs on the held-out rows as a `Sample`, and its logits on them.

    The thresholds to test are planned on cross-validated logits, or else on the training rows.
    """
    asked, trained, classes = certifying.job.settings.asked, certifying.prior, raw.meta["classes"]
    rule, held = fixed_rule(asked, classes), trained["held"]
    every = logits_as_loaded(certifying, network, raw, in_float64=True)
    outputs = _outputs(every.on(held), asked, rule)
    compared = replace(outputs, against=other_errors(raw, held))
    sample = Sample(compared, classes, rule, subgroups=subgroups_of(raw, held))
    if asked.plans_thresholds:
        others = every.on(np.setdiff1d(np.arange(raw.meta["n"]), held))
        if left_out := trained.group("left_out"):
            others = ComputedLogits([left_out["logits"]], left_out["y"], network.meta)
        sample = replace(sample, planning=_outputs(others, asked, rule))
    if raw.meta.get("group"):
        own, group_of = companions_of(raw, held)
        companions = outputs.on(slice(0))
        if len(own):
            others = logits_as_loaded(certifying, network, raw, "companions", in_float64=True)
            companions = _outputs(others.on(own), asked, rule)
        sample = replace(sample, companions=companions, group_of=group_of)
    return sample, every.computations[-1][held]


def held_out_csv(raw: hdf5.Artifact, held: np.ndarray) -> str:
    """Return the text of held_out.csv, which lists the held-out rows. Rows count from 1, without
    the header, and every row of a held-out group is listed."""
    source = raw.group("source")
    rows = np.flatnonzero(np.isin(source["unit"], held)) if source else held
    columns = {"row": (rows + 1).astype(str)}
    if "line" in source:
        columns["line"] = source["line"][rows].astype(str)
    if "file" in source:
        columns["file"] = np.char.decode(source["file"][rows], "utf-8")
    return csv_text([list(columns), *zip(*columns.values(), strict=True)])
