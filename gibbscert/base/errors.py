"""Define the exceptions that users are meant to read, and help to word their messages."""

from collections.abc import Iterable
from difflib import get_close_matches


class GibbscertError(Exception):
    """This reports bad input or another known problem. The message names the cause and the fix.

    Examples
    --------
    >>> import gibbscert
    >>> try:
    ...     gibbscert.bounds.kl_upper([0.1, 5], 0.05)
    ... except gibbscert.GibbscertError as error:
    ...     print(error)
    risk[1] must be a number between 0 and 1, not 5.
    """


class StaleInputError(GibbscertError):
    """This reports a stored file that does not belong with the others, and must be made anew."""

    @classmethod
    def of(cls, file: object, what: str, danger: str = "") -> "StaleInputError":
        cause = f"{file} was made from another {what} than the present one"
        return cls(f"{cause}{danger and f', so {danger}'}. Delete it and run again.")


def suggestion(word: str, known: Iterable[str]) -> str:
    """Return a sentence that points a misspelt `word` to the nearest known one, or lists them."""
    names = list(known)
    folded = {name.casefold(): name for name in names}
    if near := get_close_matches(word.casefold(), folded, n=1):
        return f"Did you mean {folded[near[0]]!r}?"
    more = ", ..." if len(names) > 20 else ""
    return f"Choose from: {', '.join(map(repr, names[:20]))}{more}."


def listed(names: Iterable[str], most: int = 20) -> str:
    """Return the first `most` names in quotes, and the number of the others."""
    names = list(names)
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more


def first_line(error: Exception) -> str:
    return f"{type(error).__name__}: {str(error).strip().partition(chr(10))[0][:300]}"
