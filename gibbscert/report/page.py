"""The report: one HTML page with nothing to fetch. Every value in it is escaped."""

import base64
import json
from collections.abc import Mapping
from pathlib import Path, PurePath
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gibbscert.artifacts.certificate import delivered_by
from gibbscert.report import wording
from gibbscert.report.sign_off import breakdown
from gibbscert.report.tables import NOT_RUN, Results, all_tables
from gibbscert.report.text import Table


def _number(value: float | None, pattern: str = ".4f") -> str:
    return "n/a" if value is None else format(value, pattern)


def _thesis_tables(results: Results) -> list[Table]:
    """Those with a row that was both run here and published."""
    tables = []
    for name, table in all_tables(results).items():
        rows = [row for row in table.rows if row[0] in results and NOT_RUN not in row]
        column = table.columns.index("difference")
        if name != "methods" and any(row[column] != "n/a" for row in rows):
            tables.append(Table(table.title, table.columns, rows, table.note))
    return tables


def render(results: Results, diagnostics: Mapping[str, Any], pictures: Mapping[str, bytes]) -> str:
    """`diagnostics` is by experiment, and `pictures` holds PNG files by their stem."""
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
    to_sign = [
        name
        for name, certificate in results.items()
        if certificate["provenance"]["config"]["data"]["train"] and delivered_by(certificate)
    ]
    return environment.get_template("page.html").render(
        to_sign=to_sign,
        only_to_sign=len(to_sign) == len(results),
        breakdown=breakdown,
        results=results,
        diagnostics=diagnostics,
        pictures={name: base64.b64encode(png).decode() for name, png in pictures.items()},
        thesis_tables=_thesis_tables({k: c for k, c in results.items() if k not in to_sign}),
        wording=wording,
    )
