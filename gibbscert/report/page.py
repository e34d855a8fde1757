"""Render the report: one HTML page about an audit, or about one or more experiments."""

import base64
import datetime
import json
import math
import re
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from gibbscert.base.held_out import held_out_rows
from gibbscert.bounds.binomial import binomial_upper
from gibbscert.bounds.kl import kl_upper
from gibbscert.certificate.claims import confidence_term_of, risk_of, value_of
from gibbscert.certificate.schema import (
    Certificate,
    delivered_by,
    is_audit,
    model_claims,
    sections_of,
)
from gibbscert.report import comparison, wording
from gibbscert.report.frame import filled
from gibbscert.report.tables import Results, all_tables
from gibbscert.report.text import NONE, Table, readable

AUDIT_TITLE = "<title>Risk audit:"  # it tells the page of an audit from a user's own file
MORE = 10  # times the rows, for the estimate of what more of them would give


class Breakdown(NamedTuple):
    """The parts of a bound on the error. The first three add up to it."""

    error: float
    complexity: float
    confidence: float  # what it would add to the error with no complexity, choices included
    with_more_rows: float  # an estimate, if the error and the complexity stay the same


def breakdown(certificate: Certificate) -> Breakdown:
    """Return the parts of the bound on a network's error."""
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


class BySubgroup(NamedTuple):
    """The intervals of one measure, in each subgroup of one column."""

    column: str
    intervals: list[wording.Interval]


def _in_order(interval: wording.Interval) -> str:
    """Return a key by which the subgroup "ward 2" comes before "ward 10"."""
    return re.sub(r"(?<![\d.])\d+", lambda digits: digits[0].zfill(20), interval.claim["subgroup"])


def by_subgroup(intervals: Sequence[wording.Interval]) -> list[BySubgroup]:
    """Return the intervals that are about subgroups, by column, measure and class."""
    charts: dict[tuple[str, str, str | None], list[wording.Interval]] = {}
    for each in intervals:
        if "subgroup" in each.claim:
            subject = each.claim["column"], each.claim["measure"], each.claim.get("class")
            charts.setdefault(subject, []).append(each)
    return [BySubgroup(column, sorted(own, key=_in_order)) for (column, *_), own in charts.items()]


def output_columns(certificate: wording.AnyCertificate) -> list[str]:
    """Return the columns of an audited file that hold the model's outputs."""
    config = certificate["provenance"]["config"]
    named = [config["prediction"], *config["score"], config.get("low"), config.get("high")]
    return list(filter(None, named)) or ([] if config.get("value") else ["prediction"])


def _thesis_tables(results: Results) -> list[Table]:
    """Return the tables with a row that was both run here and published."""
    tables = []
    for name, table in all_tables(results).items():
        if name in ("methods", "certificates"):
            continue
        if any(row[table.columns.index("difference")] != NONE for row in table.rows):
            tables.append(readable(table))
    return tables


def _is_to_sign(certificate: Certificate) -> bool:
    """Return whether the certificate is about one model and a user's own data, so that someone may
    sign it."""
    if is_audit(certificate):
        return True
    return bool(certificate["provenance"]["config"]["data"]["train"] and delivered_by(certificate))


_FUNCTIONS: dict[str, Any] = {  # that page.html calls
    "comparison": comparison,
    "is_audit": is_audit,
    "model_claims": model_claims,
    "by_subgroup": by_subgroup,
    "held_out_rows": held_out_rows,
    "described_model": described_model,
    "output_columns": output_columns,
    "breakdown": breakdown,
    "as_json": lambda value: json.dumps(value, indent=1, ensure_ascii=False),
}


def render(results: Results, diagnostics: Mapping[str, Any], pictures: Mapping[str, bytes]) -> str:
    """Return the page about the certificates in `results`, which are by name. `diagnostics` is by
    the same names, and `pictures` holds PNG files by their stem."""
    to_sign = [name for name, certificate in results.items() if _is_to_sign(certificate)]
    runs = {name: each for name, each in results.items() if not is_audit(each)}
    studies = {name: each for name, each in runs.items() if name not in to_sign}
    several_methods = any(len(comparison.comparison_rows(each)) > 1 for each in runs.values())
    return filled(
        "page.html",
        results=results,
        runs=runs,
        to_sign=to_sign,
        only_to_sign=not studies,
        compares=bool(studies) or several_methods,
        thesis_tables=_thesis_tables(studies) if studies else [],
        diagnostics=diagnostics,
        pictures={name: base64.b64encode(png).decode() for name, png in pictures.items()},
        today=datetime.date.today().isoformat(),
        **_FUNCTIONS,
    )
