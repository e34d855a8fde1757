"""What all pages share: nothing to fetch, and every value escaped."""

import json
from pathlib import Path, PurePath
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from gibbscert.report import statements, verdicts, wording
from gibbscert.report.curves import plotted


def _number(value: float | None, pattern: str = ".4f") -> str:
    return "n/a" if value is None else format(value, pattern)


def filled(template: str, **values: Any) -> str:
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
    shared = {"wording": wording, "said": statements, "verdicts": verdicts, "plotted": plotted}
    return environment.get_template(template).render(**shared, **values)
