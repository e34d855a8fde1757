"""Format numbers for people: with thousands separators and a minus sign, and no exponent.

A bound is given the `rounding` of its safe side.
"""

from decimal import ROUND_HALF_EVEN, Context, Decimal

EXTREME = 15  # a number with more zeros than this is written with a power of ten
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
_EXACT = Context(400)  # enough digits for any float


def _decimal(value: float | Decimal) -> Decimal:
    return Decimal(str(value))


def _written(number: Decimal) -> str:
    """Return a number with thousands separators and a true minus sign. An extreme one is written as
    a multiple of a power of ten."""
    if not number:
        return f"{abs(number):f}"
    if abs(power := number.adjusted()) > EXTREME:
        return f"{_written(number.scaleb(-power).normalize())} × 10{str(power).translate(_RAISED)}"
    return f"{number:,f}".replace("-", "−")


def in_full(value: float | Decimal) -> str:
    """Return a number with all its digits, as for one that the user gave."""
    return _written(_decimal(value).normalize())


def significant(value: float, digits: int = 4, rounding: str = ROUND_HALF_EVEN) -> str:
    """Return a number with at most so many significant digits."""
    return _written(Context(digits, rounding).create_decimal(_decimal(value)).normalize())


def fixed(value: float, places: int) -> str:
    """Return a number with so many decimal places."""
    return _written(_decimal(value).quantize(Decimal(1).scaleb(-places), context=_EXACT))


def share_in_full(share: float) -> str:
    """Return a share in percent with all its digits, as for a limit that the user gave."""
    return f"{_written(Context(12).create_decimal(_decimal(share)).scaleb(2).normalize())}%"


def in_percent(share: float, places: int = 2, rounding: str = ROUND_HALF_EVEN) -> str:
    """Return a share in percent. One that is very near 0% or 100% gets up to four more places,
    so that it is not taken for none or for all."""
    percent = _decimal(share).scaleb(2)
    if rest := min(abs(percent), abs(100 - percent)):
        places = min(max(places, -rest.adjusted()), places + 4)
    return f"{_written(percent.quantize(Decimal(1).scaleb(-places), rounding))}%"


def observed_share(share: float, rows: int) -> str:
    """Return a share in percent, with no more places than so many rows can tell apart."""
    return in_percent(share, 0 if rows < 100 else 1 if rows < 10_000 else 2)


def counted(count: int, plural: str) -> str:
    """Return a count with its noun, such as "1 row" or "1,200 rows"."""
    return f"{count:,} {plural.removesuffix('s') if count == 1 else plural}"
