"""Tables as CSV, Markdown and LaTeX. Whatever a cell holds stays text."""

import csv
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from types import SimpleNamespace

from gibbscert.base.formulas import inert

_LATEX = {
    **{sign: f"\\{sign}" for sign in "&%$#_{}"},
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",
    "]": "{]}",
    "β": r"$\beta$",
    "λ": r"$\lambda$",
    "δ": r"$\delta$",
    "±": r"$\pm$",
    "×": r"$\times$",
    "\n": " ",
}


@dataclass(frozen=True)
class Table:
    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""


def csv_text(rows: Iterable[Sequence[str]]) -> str:
    """Lines end in a line feed. The writer is told of both ends, and so quotes either."""
    lines: list[str] = []
    writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n")
    writer.writerows(map(inert, row) for row in rows)
    return "".join(f"{line[:-2]}\n" for line in lines)


def as_csv(table: Table) -> str:
    return csv_text([table.columns, *table.rows])


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def as_markdown(table: Table) -> str:
    rows = [table.columns, ["---"] * len(table.columns), *table.rows]
    lines = [f"| {' | '.join(map(_markdown, row))} |" for row in rows]
    return "\n".join([f"**{_markdown(table.title)}**", "", *lines, "", _markdown(table.note), ""])


def _latex(text: str) -> str:
    return "".join(_LATEX.get(sign, sign) for sign in text)


def as_latex(table: Table) -> str:
    """A longtable with booktabs rules."""
    header, *body = (" & ".join(map(_latex, row)) + r" \\" for row in [table.columns, *table.rows])
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,longtable}.",
            rf"\begin{{longtable}}{{{'l' * len(table.columns)}}}",
            rf"\caption{{{_latex(f'{table.title}. {table.note}')}}} \\",
            r"\toprule",
            header,
            r"\midrule\endhead",
            *body,
            r"\bottomrule",
            r"\end{longtable}",
            "",
        ]
    )


FORMATS = {".csv": as_csv, ".md": as_markdown, ".tex": as_latex}
