"""A sweep's table."""

import json
from collections.abc import Mapping
from typing import Any

from gibbscert.report.tables import NONE
from gibbscert.report.text import Table
from gibbscert.report.wording import rounded_up

Sweep = Mapping[str, Any]
SD = "_sd"


def keys_of(sweep: Sweep) -> list[str]:
    return [sweep["key"]] if sweep.get("key") else list(sweep["grid"])


def values_of(sweep: Sweep, row: Mapping[str, Any]) -> list[Any]:
    """A row of one key has its value, and any other a list."""
    return [row["value"]] if len(keys_of(sweep)) == 1 else list(row["value"])


def _cell(value: Any, column: str = "") -> str:
    if isinstance(value, float):
        return str(rounded_up(value)) if column == "certificate" else f"{value:.5g}"
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return NONE if value is None else str(value)


def _with_sd(row: Mapping[str, Any], column: str) -> str:
    mean, sd = row[column], row.get(column + SD)
    if sd is None:
        return _cell(mean, column)
    digits = 1 if column == "complexity" else 4
    shown = _cell(mean, column) if column == "certificate" else f"{mean:.{digits}f}"
    return f"{shown} ± {sd:.{digits}f}"


def _note(sweep: Sweep) -> str:
    seeds, runs = sweep.get("seeds", 1), sweep.get("runs", [])
    spread = f"Mean ± sd of {seeds} seeds. " if seeds > 1 else ""
    if sweep["measure"] == "chains":
        return spread.strip()
    if not runs:  # before format 4
        return f"To quote the best of these rows, multiply `candidates` by {len(sweep['rows'])}."
    paid = f"{spread}Every bound is corrected for a choice among all {len(runs)} runs."
    if not (rigorous := [run for run in runs if run["status"] == "rigorous"]):
        return paid
    best = min(rigorous, key=lambda run: run["certificate"])
    return f"{paid} The smallest is {rounded_up(best['certificate'])}, in {best['folder']}."


def sweep_table(sweep: Sweep, *, sd_columns: bool = False) -> Table:
    """With `sd_columns` each cell is one number, and no column is left out for being empty."""
    keys, measures = keys_of(sweep), list(sweep["rows"][0])[1:]
    if not sd_columns:
        filled = {name for row in sweep["rows"] for name, cell in row.items() if cell is not None}
        measures = [name for name in measures if name in filled and not name.endswith(SD)]
    rows = [
        [
            *("none" if value is None else _cell(value) for value in values_of(sweep, row)),
            *(_cell(row[name], name) if sd_columns else _with_sd(row, name) for name in measures),
        ]
        for row in sweep["rows"]
    ]
    title = f"Sweep of {', '.join(keys) or 'the seed'} on {sweep['experiment']}"
    return Table(title, [*keys, *measures], rows, _note(sweep))
