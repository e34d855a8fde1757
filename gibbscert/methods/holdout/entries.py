"""Certificates for a network from rows that were held out of its training."""

import math

from gibbscert.bounds.binomial import binomial_upper
from gibbscert.bounds.classes import class_entries, mean_entry
from gibbscert.certificate.entries import Entry, Setting
from gibbscert.measures.totals import ERROR, Totals, mean


def holdout_certificates(setting: Setting, totals: Totals) -> list[Entry]:
    split = setting.network_split

    def entry(error: float, rows: int, further_cost: float) -> Entry:
        cost = math.log(setting.candidates) + further_cost
        return {
            "method": "holdout",
            "loss": ERROR,
            "interval": "none",
            "status": "rigorous",
            "bound": "binomial",
            "value": binomial_upper(round(error * rows), rows, split["bound"] * math.exp(-cost)),
            "risk": error,
            "n": rows,
            "divergence": 0.0,
            "confidence_term": -math.log(split["bound"]),
            "selection_cost": cost,
            "delta_split": dict(split),
            "assumption_ids": [],
            "assumptions": [],
        }

    classes = class_entries(setting.class_rows, totals, entry)
    return [entry(mean(totals[ERROR]), totals[ERROR]["count"], 0), *classes, mean_entry(classes)]
