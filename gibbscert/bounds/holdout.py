"""Certificates for a network from rows that were held out of its training."""

import math

from gibbscert.bounds.binomial import binomial_upper
from gibbscert.bounds.classes import class_entries, mean_entry
from gibbscert.bounds.entries import Entry, Setting
from gibbscert.bounds.sections import Tally


def holdout_certificates(setting: Setting, tally: Tally) -> list[Entry]:
    split = setting.network_split

    def entry(error: float, rows: int, further_cost: float) -> Entry:
        cost = math.log(setting.candidates) + further_cost
        return {
            "method": "holdout",
            "loss": "zero_one",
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
            "assumptions": list(setting.assumptions),
        }

    held = sum(tally["rows"])
    rows = dict(zip(setting.class_rows, tally["rows"], strict=True))
    classes = class_entries(rows, tally["errors"], entry)
    return [entry(sum(tally["errors"]) / held, held, 0), *classes, mean_entry(classes)]
