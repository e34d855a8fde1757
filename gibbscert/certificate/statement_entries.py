"""Statements about errors as entries of a certificate, and the other way round."""

import math
from collections.abc import Iterable, Mapping, Sequence

from gibbscert.bounds.classes import mean_entry
from gibbscert.certificate.claims import Claim, overall
from gibbscert.certificate.entries import Entry
from gibbscert.measures.totals import ERROR, MEAN_ERROR

_MEASURES = {None: "error", "per_class": "class_error", "balanced": "balanced_error"}


def _entry(statement: Claim, method: str, split: Mapping[str, float]) -> Entry:
    rows = statement["count"] - statement["set_aside"]
    rest = split["bound"] - statement["delta"]
    assert statement["value"] is not None
    return {
        "method": method,
        "loss": MEAN_ERROR if "clip" in statement else ERROR,
        "interval": "none",
        "status": "rigorous",
        "bound": statement["bound"],
        "value": statement["value"],
        "risk": (min(statement["sum"], rows) / rows if rows else 1.0) * statement.get("clip", 1),
        "n": rows,
        "divergence": 0.0,
        "confidence_term": -math.log(statement["delta"]),
        "selection_cost": statement["selection_cost"],
        "delta_split": {**split, "bound": statement["delta"], "other_statements": rest},
        "assumption_ids": [],
        "assumptions": [],
    }


def entries_of(statements: Sequence[Claim], method: str, split: Mapping[str, float]) -> list[Entry]:
    """The error's and the classes', or else the mean error's. `split["bound"]` is what all the
    statements share."""
    main = overall(statements, "error") or overall(statements, "mean_error")
    classes: list[Entry] = [
        {**_entry(each, method, split), "variant": "per_class", "class": each["class"]}
        for each in overall(statements, "class_error")
    ]
    balanced = [mean_entry(classes)] if classes else []
    return [*(_entry(each, method, split) for each in main), *classes, *balanced]


def statements_of(entries: Iterable[Entry], rows: int) -> list[Claim]:
    """From the entries about one network. `rows` is the certificate's n."""
    statements: list[Claim] = []
    for entry in entries:
        measure, count = _MEASURES.get(entry.get("variant")), entry.get("n", rows)
        if measure and entry["loss"] == ERROR and entry["bound"] != "lambda":
            statement: Claim = {
                "measure": measure,
                "side": "at_most",
                "value": entry["value"],
                "bound": entry["bound"],
                "delta": entry["delta_split"]["bound"],
                "selection_cost": entry["selection_cost"],
                "sum": entry["risk"] * count,
                "count": count,
                "set_aside": 0,
            }
            statements.append(
                {**statement, "class": entry["class"]} if "class" in entry else statement
            )
    return statements
