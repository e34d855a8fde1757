"""Write a table as CSV for programs, or as Markdown or LaTeX for readers. Text stays text."""

import csv
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from types import SimpleNamespace

from gibbscert.base.formulas import inert

NONE = "n/a"
_GREEK = {
    sign: unicodedata.name(sign).split()[-1].lower().replace("lamda", "lambda")
    for sign in "αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ"
}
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
    "*": "{*}",
    **{sign: f"$\\{name.title() if sign.isupper() else name}$" for sign, name in _GREEK.items()},
    "±": r"$\pm$",
    "×": r"$\times$",
    "−": "$-$",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "≈": r"$\approx$",
    "∞": r"$\infty$",
    "√": r"$\surd$",
    "\u0302": r"\textasciicircum{}",  # the hat of R̂
    **dict.fromkeys(map(chr, [*range(32), 127]), " "),
}
_NUMBER = re.compile(r"[+-]?\d[\d.]*(e[+-]?\d+)?( ± \S+)?")
_LINE = 83  # characters of \footnotesize that fit across an article's page


@dataclass(frozen=True)
class Table:
    """This holds a table's cells. `columns` and `rows` are what programs read in the CSV file.

    For readers, `headings` replaces a column's key, and `words` the cells of a column, by its key.
    """

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str = ""
    headings: Mapping[str, str] = field(default_factory=dict)
    words: Mapping[str, Mapping[str, str]] = field(default_factory=dict)


def readable(table: Table) -> Table:
    """Return the table with words in place of its keys, and without its empty columns."""
    kept = [
        (place, key)
        for place, key in enumerate(table.columns)
        if any(row[place] != NONE for row in table.rows)
    ]
    rows = [
        [table.words.get(key, {}).get(row[place], row[place]) for place, key in kept]
        for row in table.rows
    ]
    return Table(table.title, [table.headings.get(key, key) for _, key in kept], rows, table.note)


def csv_text(rows: Iterable[Sequence[str]]) -> str:
    """Return the rows as CSV, with lines that end in a line feed. The writer is given CR LF as the
    ending, so that it quotes a cell with either character."""
    lines: list[str] = []
    writer = csv.writer(SimpleNamespace(write=lines.append), lineterminator="\r\n")
    writer.writerows(map(inert, row) for row in rows)
    return "".join(f"{line[:-2]}\n" for line in lines)


def as_csv(table: Table) -> str:
    return csv_text([table.columns, *table.rows])


def _markdown(text: str) -> str:
    return re.sub(r"[\\`*\[\]<>|&$~]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(text.split()))


def _holds_numbers(cells: Iterable[str]) -> bool:
    return all(cell == NONE or _NUMBER.fullmatch(cell) for cell in cells)


def as_markdown(table: Table) -> str:
    """Return the table for readers, between its title and its note."""
    table = readable(table)
    rules = ["--:" if _holds_numbers(cells) else "---" for cells in zip(*table.rows, strict=True)]
    lines = [
        f"| {' | '.join(map(_markdown, row))} |" for row in [table.columns, rules, *table.rows]
    ]
    body = "\n".join(lines) if table.rows else "This study has no result for this table."
    parts = [f"**{_markdown(table.title)}**", body, _markdown(table.note)]
    return "\n\n".join(filter(None, parts)) + "\n"


def _latex(text: str) -> str:
    if text.startswith("-") and _NUMBER.fullmatch(text):
        text = f"−{text[1:]}"
    return "".join(_LATEX.get(sign, sign) for sign in text)


def _alignments(table: Table) -> list[str]:
    """Return LaTeX's letter for each column. The widest text wraps until the table fits a page."""
    columns = list(zip(*table.rows, strict=True))
    numeric = [_holds_numbers(cells) for cells in columns]
    needed, least = [], []
    for heading, cells, of_numbers in zip(table.columns, columns, numeric, strict=True):
        needed.append(max(map(len, [*heading.split(), *cells])))
        longest_word = max(map(len, " ".join([heading, *cells]).split()), default=0)
        least.append(needed[-1] if of_numbers else longest_word)
    widths = list(needed)
    while sum(widths) + 2 * len(widths) > _LINE and widths != least:
        widths[max(range(len(widths)), key=lambda k: widths[k] - least[k])] -= 1
    return [
        "r" if of_numbers else "l" if width == whole else f"p{{{0.5 * width:g}em}}"
        for of_numbers, width, whole in zip(numeric, widths, needed, strict=True)
    ]


def _latex_heading(heading: str, cells: Sequence[str], alignment: str) -> str:
    """Return the heading, on several lines if it is wider than its cells."""
    width = max(map(len, [*heading.split(), *cells]))
    lines = textwrap.wrap(heading, width, break_on_hyphens=False)
    if len(lines) < 2:
        return _latex(heading)
    stacked = r"\\".join(map(_latex, lines))
    side = "r" if alignment == "r" else "l"
    return rf"\begin{{tabular}}[b]{{@{{}}{side}@{{}}}}{stacked}\end{{tabular}}"


def _under_subheadings(table: Table) -> tuple[Table, dict[int, str]]:
    """Return the table without its column of experiments, if they have several rows each, and
    their names by the place of their first rows. That leaves more of a page for the figures."""
    names = [row[0] for row in table.rows]
    if table.columns[0] != "Experiment" or len(set(names)) == len(names):
        return table, {}
    narrower = replace(table, columns=table.columns[1:], rows=[row[1:] for row in table.rows])
    return narrower, {names.index(name): name for name in names}


def as_latex(table: Table) -> str:
    """Return the table for readers as a longtable with booktabs rules, or a comment if empty."""
    if not table.rows:
        return f"% {_latex(table.title)}: this study has no result for this table.\n"
    table, subheadings = _under_subheadings(readable(table))
    alignments = _alignments(table)

    def line(cells: Iterable[str]) -> str:
        """Return one row of the table in LaTeX, with a ragged right edge in the columns that
        wrap."""
        ragged = (
            cell if alignment in "lr" else rf"\raggedright {cell}"
            for cell, alignment in zip(cells, alignments, strict=True)
        )
        return " & ".join(ragged) + r" \tabularnewline"

    header = line(map(_latex_heading, table.columns, zip(*table.rows, strict=True), alignments))
    body = []
    for place, row in enumerate(table.rows):
        if place in subheadings:
            name = rf"\textit{{{_latex(subheadings[place])}}}"
            body.append(rf"\multicolumn{{{len(row)}}}{{@{{}}l}}{{{name}}} \\*")
        body.append(line(map(_latex, row)))
    return "\n".join(
        [
            r"% Needs \usepackage{booktabs,longtable}, and LuaLaTeX for names in other scripts.",
            r"\begingroup\footnotesize\setlength{\tabcolsep}{4pt}",
            rf"\begin{{longtable}}{{@{{}}{''.join(alignments)}@{{}}}}",
            rf"\caption{{{_latex(f'{table.title}. {table.note}'.strip())}}} \\",
            *(r"\toprule", header, r"\midrule\endfirsthead"),
            *(r"\toprule", header, r"\midrule\endhead"),
            *body,
            r"\bottomrule",
            r"\end{longtable}",
            r"\endgroup",
            "",
        ]
    )


FORMATS = {".csv": as_csv, ".md": as_markdown, ".tex": as_latex}
