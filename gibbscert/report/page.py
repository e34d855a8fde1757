"""The report: one HTML page with nothing to fetch. Every value in it is escaped."""

import base64
import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from jinja2 import Environment, StrictUndefined

from gibbscert.report import wording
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
    environment = Environment(autoescape=True, undefined=StrictUndefined, trim_blocks=True)
    environment.filters |= {
        "number": _number,
        "up": wording.rounded_up,
        "json": lambda value: json.dumps(value, indent=1, ensure_ascii=False),
    }
    template = environment.from_string(Path(__file__).with_suffix(".html").read_text("utf-8"))
    return template.render(
        results=results,
        diagnostics=diagnostics,
        pictures={name: base64.b64encode(png).decode() for name, png in pictures.items()},
        thesis_tables=_thesis_tables(results),
        wording=wording,
    )
