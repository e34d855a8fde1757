"""The report: one HTML page about an audit, or about one or more experiments.

It fetches nothing, and every value in it is escaped.
"""

import base64
import datetime
import json
import math
from collections.abc import Mapping, Sequence
from pathlib import Path, PurePath
from typing import Any, NamedTuple

import numpy as np
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gibbscert.base.held_out import held_out_rows
from gibbscert.bounds.binomial import binomial_upper
from gibbscert.bounds.kl import kl_upper
from gibbscert.certificate.claims import Claim, TradeOff, confidence_term_of, risk_of, value_of
from gibbscert.certificate.schema import (
    Certificate,
    delivered_by,
    is_audit,
    model_claims,
    sections_of,
)
from gibbscert.report import comparison, wording
from gibbscert.report.tables import NOT_RUN, Results, all_tables
from gibbscert.report.text import Table

AUDIT_TITLE = "<title>Risk audit:"  # it tells the page of an audit from a user's own file
MORE = 10  # times the rows, for the estimate of what more of them would give
WIDTH, HEIGHT = 400, 240  # of the drawing of a trade-off


class Breakdown(NamedTuple):
    """What a bound is made of. The first three parts add up to it."""

    error: float
    complexity: float
    confidence: float  # what it would add to the error with no complexity, choices included
    with_more_rows: float  # no bound: it takes the error and the complexity to stay as they are


def breakdown(certificate: Certificate) -> Breakdown:
    claim, n = wording.headline(certificate), certificate["n"]
    error, cost = risk_of(claim), confidence_term_of(claim) + claim["selection_cost"]
    if claim["bound"] == "binomial":
        rows = held_out_rows(MORE * n)
        later = binomial_upper(round(error * rows), rows, math.exp(-cost))
        return Breakdown(error, 0.0, value_of(claim) - error, later)
    simple = min(value_of(claim), kl_upper(error, cost / n))
    nats = max(0.0, claim["divergence"]) + cost + math.log(MORE) / 2
    return Breakdown(
        error, value_of(claim) - simple, simple - error, kl_upper(error, nats / (MORE * n))
    )


def described_model(certificate: Certificate) -> str:
    """Return the certified network in words. A hold-out of format 3 does not say what it is."""
    method = wording.headline(certificate)["method"]
    own: Any = sections_of(certificate)[method] if method == "holdout" else certificate["prior"]
    how = (
        "trained on the rows that were not held out"
        if method == "holdout"
        else "found by annealing"
    )
    if not (model := own.get("model")):
        return f"A network, {how}"
    layers = " and ".join(map(str, model["hidden"]))
    kind = f"A network with {layers} hidden units" if layers else "A linear model"
    kind = "A convolutional network" if model.get("conv") else kind
    kind = f"Your own module, {model['factory']}" if model["factory"] else kind
    if features := certificate["provenance"]["config"]["features"]:
        kind += f", behind {features.get('name') or 'fixed features'}"
    return f"{kind}: {own['parameters']:,} weights, {how}"


class Plot(NamedTuple):
    """A trade-off in the coordinates of its drawing."""

    points: list[tuple[float, float]]
    chosen: tuple[float, float] | None
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]


def _ticks(largest: float) -> np.ndarray:
    """Return round values from 0, the last of which covers `largest`."""
    largest = largest or 1.0
    unit = 10.0 ** math.floor(math.log10(largest / 5))
    step = unit * next(k for k in (1, 2, 5, 10) if 5.001 * k * unit >= largest)
    return np.asarray(step * np.arange(math.ceil(largest / step - 1e-9) + 1))


def plotted(curve: TradeOff) -> Plot:
    chosen = curve["chosen"]
    across, up = map(_ticks, np.max([*curve["points"], *filter(None, [chosen])], 0))

    def placed(x: float, y: float) -> tuple[float, float]:
        return round(WIDTH * x / across[-1], 1), round(HEIGHT * (1 - y / up[-1]), 1)

    return Plot(
        [placed(*point) for point in curve["points"]],
        placed(*chosen) if chosen else None,
        [(placed(x, 0)[0], f"{x:.4g}") for x in across],
        [(placed(0, y)[1], f"{y:.4g}") for y in up],
    )


def _by_subgroup(claims: Sequence[Claim]) -> dict[str, dict[str, list[Claim]]]:
    """Return the claims about subgroups, by column and then by subgroup."""
    tables: dict[str, dict[str, list[Claim]]] = {}
    for each in claims:
        if "column" in each:
            tables.setdefault(each["column"], {}).setdefault(each["subgroup"], []).append(each)
    return tables


def _thesis_tables(results: Results) -> list[Table]:
    """Return the tables with a row that was both run here and published."""
    tables = []
    for name, table in all_tables(results).items():
        rows = [row for row in table.rows if row[0] in results and NOT_RUN not in row]
        if name in ("methods", "certificates"):
            continue
        if any(row[table.columns.index("difference")] != "n/a" for row in rows):
            tables.append(Table(table.title, table.columns, rows, table.note))
    return tables


def _number(value: float | None, pattern: str = ".4f") -> str:
    return "n/a" if value is None else format(value, pattern)


def _environment() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {
        "number": _number,
        "count": "{:,}".format,
        "points": lambda share: f"{100 * share:.2f}",
        "rough": lambda share: f"{float(f'{100 * share:.2g}'):g}",
        "file_name": lambda path: PurePath(path).name,
        "up": wording.rounded_up,
        "json": lambda value: json.dumps(value, indent=1, ensure_ascii=False),
    }
    environment.globals |= {
        "wording": wording,
        "comparison": comparison,
        "is_audit": is_audit,
        "model_claims": model_claims,
        "by_subgroup": _by_subgroup,
        "plotted": plotted,
        "held_out_rows": held_out_rows,
        "described_model": described_model,
        "breakdown": breakdown,
    }
    return environment


def _is_to_sign(certificate: Certificate) -> bool:
    """Return whether it is about one model and a user's own data, so that someone may sign it."""
    if is_audit(certificate):
        return True
    return bool(certificate["provenance"]["config"]["data"]["train"] and delivered_by(certificate))


def render(results: Results, diagnostics: Mapping[str, Any], pictures: Mapping[str, bytes]) -> str:
    """Return the page about the certificates in `results`, which are by name. `diagnostics` is by
    the same names, and `pictures` holds PNG files by their stem."""
    to_sign = [name for name, certificate in results.items() if _is_to_sign(certificate)]
    runs = {name: each for name, each in results.items() if not is_audit(each)}
    studies = {name: each for name, each in runs.items() if name not in to_sign}
    several_methods = any(len(comparison.comparison_rows(each)) > 1 for each in runs.values())
    return (
        _environment()
        .get_template("page.html")
        .render(
            results=results,
            runs=runs,
            to_sign=to_sign,
            only_to_sign=not studies,
            compares=bool(studies) or several_methods,
            thesis_tables=_thesis_tables(studies) if studies else [],
            diagnostics=diagnostics,
            pictures={name: base64.b64encode(png).decode() for name, png in pictures.items()},
            today=datetime.date.today().isoformat(),
        )
    )
