"""Build the table of a sweep, with one row for each combination of its keys' values."""

import json
import math
import re
from collections.abc import Mapping
from typing import Any

from gibbscert.config.methods import METHODS
from gibbscert.report.tables import STATUSES
from gibbscert.report.text import NONE, Table
from gibbscert.report.wording import rounded_up

Sweep = Mapping[str, Any]
SD = "_sd"
_HEADINGS = {  # of the measures, and of the config's keys that do not read as words
    "train_zero_one": "error",
    "test_zero_one": "test error",
    "train_cross_entropy": "cross-entropy",
    "complexity": "complexity (nats)",
    "acceptance": "acceptance rate",
    "ess": "effective sample size",
    "mcse": "Monte Carlo error",
    "model.hidden": "hidden layers",
    "lambda": "λ",
    "delta": "δ",
    "betas": "β",
}
_SECTIONS = {"hmc": "HMC", "mfvi": "mean-field", "anneal": "annealing", "holdout": "hold-out"}
_PLACES = {"complexity": 1, "ess": 0, "acceptance": 2, "mcse": 5}  # any other measure has 4


def keys_of(sweep: Sweep) -> list[str]:
    return [sweep["key"]] if sweep.get("key") else list(sweep["grid"])


def values_of(sweep: Sweep, row: Mapping[str, Any]) -> list[Any]:
    """Return the row's value for each of the sweep's keys."""
    return [row["value"]] if len(keys_of(sweep)) == 1 else list(row["value"])


def _cell(value: Any, column: str = "") -> str:
    """Return a value as the text of a table's cell. A certificate is rounded up."""
    if isinstance(value, float):
        return str(rounded_up(value)) if column == "certificate" else f"{value:.5g}"
    if isinstance(value, dict):
        return json.dumps(value, ensure_ascii=False)
    return NONE if value is None else str(value)


def key_in_words(key: str) -> str:
    """Return the words for a key of the config or for a measure, as in "prior variance"."""
    if key in _HEADINGS:
        return _HEADINGS[key]
    return " ".join(_SECTIONS.get(part, part) for part in key.split(".")).replace("_", " ")


def _heading(key: str) -> str:
    words = key_in_words(key)
    return words if len(words) == 1 else words[0].upper() + words[1:]


def _setting(value: Any) -> str:
    """Return a value of the config as a reader would write it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        return "; ".join(f"{name}: {_setting(each)}" for name, each in value.items()) or "none"
    if isinstance(value, list):
        return ", ".join(map(_setting, value)) or "none"
    return "none" if value is None else str(value)


def settings_in_words(sweep: Sweep) -> list[list[str]]:
    """Return each row's settings. Of `module:Name` the name is enough, if it stays distinct."""
    rows = [[_setting(value) for value in values_of(sweep, row)] for row in sweep["rows"]]
    short = [[re.sub(r"^[\w.]+:(?=\w+$)", "", cell) for cell in row] for row in rows]
    return short if len(set(map(tuple, short))) == len(rows) else rows


def _with_sd(row: Mapping[str, Any], column: str) -> str:
    """Return a measure for readers. A certificate and a complexity are rounded up."""
    mean, sd, places = row[column], row.get(column + SD), _PLACES.get(column, 4)
    if column == "method":
        return " or ".join(METHODS[name].title for name in mean.split(" or "))
    if not isinstance(mean, float) or not math.isfinite(mean):
        return _cell(mean)
    upwards = column in ("certificate", "complexity")
    shown = str(rounded_up(mean, places)) if upwards else f"{mean:.{places}f}"
    return shown if sd is None else f"{shown} ± {sd:.{places}f}"


def _run_in_words(sweep: Sweep, place: int) -> str:
    """Return the settings of one run, and which of their seeds it had."""
    seeds = sweep.get("seeds", 1)
    row, repeat = divmod(place, seeds)
    pairs = zip(keys_of(sweep), settings_in_words(sweep)[row], strict=True)
    parts = [f"{key_in_words(key)} = {value}" for key, value in pairs]
    return ", ".join(parts + ([f"run {repeat + 1} of {seeds}"] if seeds > 1 else []))


def _note(sweep: Sweep) -> str:
    """Return the note under a sweep's table. It says which rows the errors are measured on, and
    which rigorous certificate is the smallest."""
    seeds, runs = sweep.get("seeds", 1), sweep.get("runs", [])
    spread = f"Mean ± standard deviation over {seeds} seeds. " if seeds > 1 else ""
    if sweep["measure"] == "chains":
        return f"{spread}The error and the cross-entropy are on the training rows."
    if not runs:  # before format 4
        return f"To quote the best of these rows, multiply `candidates` by {len(sweep['rows'])}."
    note = (
        f"{spread}The error is measured on the n rows that the certificate rests on. Every "
        f"certificate is rounded up, and corrected for a choice among all {len(runs)} runs."
    )
    if not (rigorous := [k for k, run in enumerate(runs) if run["status"] == "rigorous"]):
        return note
    best = min(rigorous, key=lambda k: runs[k]["certificate"])
    smallest = rounded_up(runs[best]["certificate"])
    return f"{note} The smallest is {smallest} ({_run_in_words(sweep, best)})."


def sweep_table(sweep: Sweep, *, sd_columns: bool = False) -> Table:
    """Return the sweep's table for readers, or with `sd_columns` the one for programs.

    In that one each standard deviation has a column of its own, and the values are the config's.
    """
    keys, measures = keys_of(sweep), list(sweep["rows"][0])[1:]
    if sd_columns:
        rows = [
            [
                *("none" if value is None else _cell(value) for value in values_of(sweep, row)),
                *(_cell(row[name], name) for name in measures),
            ]
            for row in sweep["rows"]
        ]
    else:
        measures = [name for name in measures if not name.endswith(SD)]
        measures.sort(key=lambda name: name in ("status", "reason"))
        rows = [
            [*settings, *(_with_sd(row, name) for name in measures)]
            for settings, row in zip(settings_in_words(sweep), sweep["rows"], strict=True)
        ]
    varied = " and ".join(map(key_in_words, keys)) or "the seed"
    title = f"The effect of {varied} on {sweep['experiment']}"
    headings = {key: _heading(key) for key in [*keys, *measures]}
    return Table(title, [*keys, *measures], rows, _note(sweep), headings, {"status": STATUSES})
