"""Define the options that a reader takes, and what it returns: typed cells, or arrays."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from gibbscert.base import limits
from gibbscert.base.errors import GibbscertError, suggestion

# Text as it was written, or a number or truth value that the source stores as one. Empty is "".
Cell = str | float | int | bool
PLACE = "place"  # the unit of rows that came in arrays, and are counted from 0


# As Excel and LibreOffice show them, in English and the commoner European languages.
_ERROR_WORDS = (
    "VALUE|REF|NAME|NUM|NULL|SPILL|CALC|FIELD|BLOCKED|CONNECT|BUSY|UNKNOWN|ERROR|DIV/0|DEL/0|DEEL/0|"
    "WERT|BEZUG|ZAHL|ÜBERLAUF|VALEUR|NOM|NOMBRE|NUL|VALOR|NOME|NÚM|NULO|VALORE|RIF|NULLO|WAARDE|"
    "VERW|NAAM|GETAL|LEEG|ARG|ADR|NAZWA|LICZBA|ЗНАЧ|ССЫЛКА|ИМЯ|ЧИСЛО|ДЕЛ/0"
)
_ERROR = re.compile(rf"#[¡¿]?({_ERROR_WORDS})[!?]|#(\w/\w|NV|GETTING_DATA)|Err:\d{{3}}")


class Tidied(str):
    """Text that was tidied, and how it was `written`."""

    written: str


class Rounded(float):
    """A decimal number, and how it was `written`."""

    written: str


class Whole(int):
    """A whole number that is too long for a float, and how it was `written`."""

    written: str


def tidy(text: str) -> str:
    """Return the text without surrounding spaces, and with one spelling of each accented letter."""
    text = text.strip()
    return (
        text if text.isascii() else unicodedata.normalize("NFC", text.strip("\ufeff\u200b").strip())
    )


def text_cell(written: str) -> str:
    """Return a text as a tidied cell, which remembers its original spelling if that differs."""
    if (text := tidy(written)) == written:
        return written
    cell = Tidied(text)
    cell.written = written
    return cell


def is_error(cell: Cell) -> bool:
    """Return whether the cell is a spreadsheet's error, such as #DIV/0!."""
    return isinstance(cell, str) and bool(_ERROR.fullmatch(cell))


def numbered(count: int) -> list[str]:
    """Return names for `count` columns that have none: "column 1" and so on."""
    return [f"column {k + 1}" for k in range(count)]


@dataclass
class Cells:
    """A table as it was read: named columns of typed cells, with each row's line in the file."""

    origin: str
    names: list[str]
    columns: Sequence[Sequence[Cell]]
    lines: Sequence[int]  # where each row stands in the file
    unit: str = "line"
    delimiter: str | None = None  # the delimiter, if the table was a text file
    text_columns: Collection[str] = ()  # the columns that a typed file declares not to be numbers
    notes: list[str] = field(default_factory=list)
    unnamed: bool = False  # there was no header
    index: Mapping[str, Sequence[Cell]] = field(default_factory=dict)  # a frame's, if it is named

    def __post_init__(self) -> None:
        """Refuse a table that is too large, has no rows or repeats a name, and index its
        columns."""
        limits.require_columns(len(self.names), self.origin)
        limits.require_rows(len(self.lines), self.origin)
        if twice := [name for name, count in Counter(self.names).items() if count > 1]:
            raise GibbscertError(f"{self.origin} has two columns named {twice[0]!r}. Rename one.")
        if not self.lines:
            raise GibbscertError(f"{self.origin} has a header and no rows. Check the file.")
        self._places = {name: place for place, name in enumerate(self.names)}
        self._alike = defaultdict(list)
        for name in self.names:
            self._alike[name.casefold()].append(name)

    @classmethod
    def of_arrays(cls, origin: str, columns: Mapping[str, Any]) -> "Cells":
        """Return a table of what was given in Python. A column is a list of cells, or an array of
        floats in which NaN is empty."""
        rows = len(next(iter(columns.values())))
        return cls(origin, list(map(tidy, columns)), list(columns.values()), range(rows), PLACE)

    def __contains__(self, name: str) -> bool:
        return self.spelling(name) in self._places

    def spelling(self, name: str) -> str:
        """Return the table's own name for the column that `name` means. Case is ignored where that
        leaves one column, and without a header a column goes by its number, or by `first` or
        `last`."""
        name = tidy(name)
        if self.unnamed:
            ends = {"first": self.names[0], "last": self.names[-1], "-1": self.names[-1]}
            name = f"column {name}" if name.isdigit() else ends.get(name.casefold(), name)
        alike = self._alike.get(name.casefold(), [])
        return alike[0] if len(alike) == 1 else name

    def values(self, name: str) -> Sequence[Cell]:
        """Return the cells of the column that `name` means, or raise an error with a suggestion."""
        name = name if name in self._places else self.spelling(name)
        if name not in self._places:
            hint = suggestion(name, self.names)
            if self.unnamed:
                hint = f"Give its number, from 1 to {len(self.names)}, or `last`."
            raise GibbscertError(f"{self.origin} has no column {name!r}. {hint}")
        return self.columns[self._places[name]]

    def texts(self, name: str) -> list[str]:
        """Return a column's cells as texts, for labels, levels and messages. Numbers are never read
        back from these."""
        return list(map(str, self.values(name)))

    def as_written(self, name: str) -> list[str]:
        return [getattr(cell, "written", str(cell)) for cell in self.values(name)]

    def require_no_errors(self, name: str) -> None:
        """Refuse a spreadsheet's error in the column, except #N/A, which counts as an empty
        cell."""
        for cell in dict.fromkeys(self.values(name)):
            if is_error(cell) and cell != "#N/A":
                raise self.fault(name, cell, "is a spreadsheet's error. Correct or empty the cell.")

    def fault(self, name: str, value: Cell, problem: str) -> GibbscertError:
        """Return an error that locates the first cell with `value` in the column `name`.

        `problem` ends its sentence. A cell of an array is named by its index, as in `y[3]`.
        """
        line = self.lines[self.texts(name).index(str(value))]
        if self.unit == PLACE:
            shown = "empty" if value == "" else repr(str(value)[:60])
            return GibbscertError(f"{self.origin}: {name}[{line}] is {shown}, which {problem}")
        shown = "the empty cell" if value == "" else repr(str(value)[:60])
        return GibbscertError(
            f"{self.origin}, {self.unit} {line}, column {name!r}: {shown} {problem}"
        )


class Reading(NamedTuple):
    """The options that say how a file is to be read."""

    decimal: str | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: bool | None = None  # None expects one, and refuses a first row that looks like data
    label: str | None = None
    group: str | None = None
    expected: Collection[str] = ()  # names that help to find the header
    new_rows: bool = False  # each is to get a prediction, so an empty row counts
    image_size: int | None = None  # the side that pictures are resized to
    white: int | None = None  # the value of white in 16-bit pictures; None infers it from them
    keeps_blanks: bool = False  # a blank line of a single column is an empty cell


class Arrays(NamedTuple):
    """Inputs and labels that were read as arrays. `origin` names their source in an error."""

    origin: str
    x: np.ndarray
    y: np.ndarray | None
    test: "Arrays | None" = None  # any test rows that the same file or folder holds
    notes: Sequence[str] = ()
    names: Sequence[str] | None = None  # the columns' names, if the rows came from a frame
    named_train: bool = True  # whether the array is named as a training part, like x_train
    files: Sequence[str] = ()  # each row's file, if the rows are pictures
    white: int | None = None  # the value of white, if they are 16-bit pictures
