"""A table as named columns of text, whatever file it came from."""

import unicodedata
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field

from gibbscert.errors import GibbscertError, suggestion


def tidy(text: str) -> str:
    """Without stray spaces, and with one spelling of each accented letter."""
    text = text.strip()
    return (
        text if text.isascii() else unicodedata.normalize("NFC", text.strip("\ufeff\u200b").strip())
    )


@dataclass
class Cells:
    origin: str
    names: list[str]
    columns: Sequence[Sequence[str]]
    lines: Sequence[int]  # where each row stands in the file
    unit: str = "line"
    delimiter: str = ","
    text_columns: Collection[str] = ()  # which a typed file declares not to be numbers
    notes: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        if twice := [name for name, count in Counter(self.names).items() if count > 1]:
            raise GibbscertError(f"{self.origin} has two columns named {twice[0]!r}. Rename one.")
        if not self.lines:
            raise GibbscertError(f"{self.origin} has a header and no rows. Check the file.")

    def spelling(self, name: str) -> str:
        """The column that `name` means. Case is ignored where that leaves one column."""
        alike = [each for each in self.names if each.casefold() == tidy(name).casefold()]
        return alike[0] if len(alike) == 1 else tidy(name)

    def column(self, name: str) -> Sequence[str]:
        name = name if name in self.names else self.spelling(name)
        if name not in self.names:
            raise GibbscertError(
                f"{self.origin} has no column {name!r}. {suggestion(name, self.names)}"
            )
        return self.columns[self.names.index(name)]

    def fault(self, name: str, value: str, problem: str) -> GibbscertError:
        """About the first cell of the column that holds `value`."""
        line = self.lines[self.column(name).index(value)]
        shown = repr(value[:60]) if value else "the empty cell"
        return GibbscertError(
            f"{self.origin}, {self.unit} {line}, column {name!r}: {shown} {problem}"
        )
