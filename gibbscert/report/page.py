"""The report: one HTML page about one or more experiments."""

import base64
import datetime
from collections.abc import Mapping
from typing import Any

from gibbscert.base.held_out import held_out_rows
from gibbscert.certificate.schema import delivered_by
from gibbscert.report import wording
from gibbscert.report.frame import filled
from gibbscert.report.sign_off import breakdown, described_model
from gibbscert.report.tables import NOT_RUN, Results, all_tables
from gibbscert.report.text import Table


def _thesis_tables(results: Results) -> list[Table]:
    """Those with a row that was both run here and published."""
    tables = []
    for name, table in all_tables(results).items():
        rows = [row for row in table.rows if row[0] in results and NOT_RUN not in row]
        if name in ("methods", "certificates"):
            continue
        if any(row[table.columns.index("difference")] != "n/a" for row in rows):
            tables.append(Table(table.title, table.columns, rows, table.note))
    return tables


def render(results: Results, diagnostics: Mapping[str, Any], pictures: Mapping[str, bytes]) -> str:
    """`diagnostics` is by experiment, and `pictures` holds PNG files by their stem."""
    to_sign = [
        name
        for name, certificate in results.items()
        if certificate["provenance"]["config"]["data"]["train"] and delivered_by(certificate)
    ]
    return filled(
        "page.html",
        today=datetime.date.today().isoformat(),
        compares=len(to_sign) < len(results)
        or any(len(wording.comparison_rows(each)) > 1 for each in results.values()),
        held_out_rows=held_out_rows,
        described_model=described_model,
        to_sign=to_sign,
        only_to_sign=len(to_sign) == len(results),
        breakdown=breakdown,
        results=results,
        diagnostics=diagnostics,
        pictures={name: base64.b64encode(png).decode() for name, png in pictures.items()},
        thesis_tables=_thesis_tables({k: c for k, c in results.items() if k not in to_sign}),
    )
