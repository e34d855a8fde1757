"""Fill the template of an HTML page. frame.html has the style that all pages share.

A page runs no script and fetches nothing, and every value in it is escaped.
"""

import re
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined
from markupsafe import Markup, escape

from gibbscert.report import charts, numbers, wording

_QUOTED = re.compile(r"((?<!\w)'[^']+'(?!\w)|`[^`]+`)")


def _quoted(text: str) -> Markup:
    if text.startswith("`"):
        return Markup("<code>{}</code>").format(text[1:-1])
    return Markup('<span class="name">{}</span>').format(text)


def _names_whole(sentence: str) -> Markup:
    """Return a sentence as HTML in which no quoted name or option breaks across lines."""
    parts = enumerate(_QUOTED.split(sentence))
    return Markup().join(_quoted(part) if k % 2 else escape(part) for k, part in parts)


def _number(value: float | None, places: int = 4) -> str:
    return "n/a" if value is None else numbers.fixed(value, places)


def filled(template: str, **values: Any) -> str:
    """Return the page that a template in this folder makes of the values."""
    environment = Environment(
        loader=FileSystemLoader(Path(__file__).parent),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
    )
    environment.filters |= {
        "names_whole": _names_whole,
        "width": charts.width_of,
        "number": _number,
        "count": "{:,}".format,
        "counted": numbers.counted,
        "significant": numbers.significant,
        "in_full": numbers.in_full,
    }
    environment.globals |= {"wording": wording, "charts": charts, "numbers": numbers}
    return environment.get_template(template).render(values)
