"""Look for evidence that rows are not independent, which would void every bound.

Such evidence stops a run unless the user declares the rows independent. Weaker signs only draw
warnings, which groups.py and checks.py have.
"""

import hashlib
import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc, gammaln

from gibbscert.base.errors import GibbscertError, listed
from gibbscert.base.streams import Streams
from gibbscert.data.columns import Column, array_columns, column_of, columns_of, row_codes
from gibbscert.data.readers.cells import Cells

BY_THE_USERS_WORD = (
    "The user declared the rows independent (`independent`), so that was not tested."
)
WAYS_ON = (
    "Dependent rows void the bound. Name the column of the independent units with --group "
    "(data.group, or groups=); or keep one of each copy with --unique (data.unique, or "
    "unique=True); or, if you know that the rows are independent, say so with --independent "
    "(data.independent, or independent=True), which the result records."
)
_UNITS = "patient|subject|participant|person|user|customer|client|account|household|family|device"
_UNITS += (
    "|session|speaker|author|animal|student|visitor|donor|serial|mrn|employee|member|respondent"
)
_UNITS += "|subj|sensor"
_KEYS = "#|nbr|id|uuid|key|no|nr|num|number|code|name"
_UNIT_WITH_KEY = re.compile(
    rf"(?i)(.*[\W_])?({_UNITS})[\W_]*({_KEYS})|id[\W_]*({_UNITS})|usubjid|pid"
)
_UNIT_ALONE = re.compile(rf"(?i){_UNITS}|id|uuid")
FEWEST_GROUPS = 5  # a column with fewer values passes for a category, unless it is named as a key
_HAS_MEMBERS = re.compile(r"(?i)family|household")  # the column may then count them
MOST_MEMBERS = 30

# Near-copies: pairs of rows that share a value, against pairs that have neighbouring values.
NEAR = 0.1  # the ratio of their median squared distances
FEWEST_PAIRS, MOST_PAIRS, PAIRED_SHARE, FEWEST_OTHER_COLUMNS = 20, 400, 0.1, 3

# Copies. In ordinary tables of measurements up to 7% of the distinct rows repeat.
REPEATING_SHARE, FEWEST_COPIES = 0.1, 10
BEYOND_CHANCE = 20  # times as many equal pairs as independent columns would give
# Beyond the first such ratio, one column of measurements is evidence enough; beyond the second,
# none is needed.
FAR_BEYOND_CHANCE = 1e4, 1e12
FOLLOWED = 10  # columns that another is compared with
UNLIKELY = 1e-6
PROSE = 20  # characters, from which two texts are seldom equal by chance

COPIES = (
    "The user declared that rows with equal inputs and label are copies of one observation, "
    "and one of each was kept. The certificate does not bound the error on traffic in which rows "
    "really repeat."
)


class ComparedRows(NamedTuple):
    """A file, a frame or an array as columns of numbers, in which dependence is looked for."""

    inputs: Sequence[Column]  # none, if they are not known
    equal: np.ndarray  # equal numbers for rows that are equal in inputs and label
    dropped: Sequence[Column] = ()  # they may still show which rows belong together
    named: Sequence[Column] = ()  # the columns that are named like a subject or a device
    prose: bool = False  # the only input is text that does not repeat by chance

    @classmethod
    def of_cells(
        cls,
        cells: Cells,
        inputs: Sequence[str],
        equal: np.ndarray,
        dropped: Sequence[str] = (),
        but: Collection[str] = (),
    ) -> "ComparedRows":
        """Return the columns of a table. Dropping a column does not make its rows independent, so
        only those in `but` are not judged by their names."""
        every = {**cells.index, **dict(zip(cells.names, cells.columns, strict=True))}
        units = filter(is_named_like_a_unit, (name for name in every if name not in but))
        named = [column_of(name, every[name]) for name in units]
        prose = len(inputs) == 1 and _are_prose(cells.texts(inputs[0]))
        return cls(columns_of(cells, inputs), equal, columns_of(cells, dropped), named, prose)

    @classmethod
    def of_array(
        cls, x: np.ndarray, y: np.ndarray, names: Sequence[str] | None = None
    ) -> "ComparedRows":
        """Return the columns of an array. They have `names` if it came from a frame."""
        digests = (hashlib.md5(row.tobytes(), usedforsecurity=False).digest() for row in x)
        units = [(k, name) for k, name in enumerate(names or ()) if is_named_like_a_unit(name)]
        named = [Column(name, x[:, k] + 0.0, True) for k, name in units]
        return cls(array_columns(x, names), row_codes(zip(digests, y, strict=True)), (), named)


class Independence(NamedTuple):
    """What the user declares about the independence of the rows."""

    one_of_each_group: np.ndarray | None = None
    unique: bool = False
    independent: bool = False

    @property
    def assumptions(self) -> list[str]:
        said = {COPIES: self.unique, BY_THE_USERS_WORD: self.independent}
        return [assumption for assumption, made in said.items() if made]


def _are_prose(texts: Sequence[str]) -> bool:
    """Return whether the texts are prose, and not the names of categories."""
    if len(set(texts)) < 20:
        return False
    worded = np.median([text.count(" ") for text in texts]) >= 3
    return bool(worded and np.median(list(map(len, texts))) >= PROSE)


def _is_a_units_key(name: str) -> bool:
    return bool(_UNIT_WITH_KEY.fullmatch(re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)))


def is_named_like_a_unit(name: str) -> bool:
    return bool(_is_a_units_key(name) or _UNIT_ALONE.fullmatch(name))


def _counts_members(values: np.ndarray) -> bool:
    """Return whether the values look like the sizes of families, and not like their IDs. Sizes are
    small, have one peak and a thin tail, and do not come in runs of rows."""
    if not np.isin(values, range(MOST_MEMBERS + 1)).all():
        return False
    counts = np.bincount((values - values.min()).astype(int))
    away = np.sign(np.arange(len(counts) - 1) - counts.argmax() + 0.5)
    one_peak = (away * np.diff(counts) <= 3 * np.sqrt(counts[1:] + counts[:-1])).all()
    peak, last, upper_half = counts.max(), counts[-1], counts[(len(counts) + 1) // 2 :].sum()
    thin = peak - last > max(peak / 2, 4 * np.sqrt(peak + last)) and upper_half < len(values) / 2
    in_runs = np.count_nonzero(np.diff(values)) < len(counts)
    return bool(one_peak and thin and not in_runs)


def _repeating_unit(column: Column) -> str | None:
    """Return a sentence if the column is named like a subject or a device and its values repeat,
    which suggests several rows for each."""
    filled = column.values[~np.isnan(column.values)]
    distinct = len(np.unique(filled))
    fewest = 1 if _is_a_units_key(column.name) else FEWEST_GROUPS + 1
    if not (is_named_like_a_unit(column.name) and fewest <= distinct < len(filled)):
        return None
    if _HAS_MEMBERS.fullmatch(column.name) and _counts_members(filled):
        return None
    return (
        f"column {column.name!r} is named like a subject or a device, and has {distinct:,} values "
        f"in {len(filled):,} rows"
    )


class _Distances:
    """Distances between rows, by rank in a numeric column and by mismatch in any other. Each column
    is weighted so that two random rows have a squared distance of 1 on average."""

    def __init__(self, columns: Sequence[Column]) -> None:
        """Replace each value by its mid-rank in its column, and compute the columns' weights."""
        self.numeric = np.array([column.numeric for column in columns])
        self.places = np.empty((len(columns[0].values), len(columns)), np.float32)
        self.weights = np.empty(len(columns))
        for k, column in enumerate(columns):
            codes = column.codes()
            shares = np.bincount(codes) / len(codes)
            self.places[:, k] = (np.cumsum(shares) - shares / 2)[codes]
            usual = 2 * self.places[:, k].var() if column.numeric else 1 - shares @ shares
            self.weights[k] = 1 / usual

    def median(self, first: np.ndarray, second: np.ndarray, but: int) -> float:
        gaps = self.places[first] - self.places[second]
        squares = np.where(self.numeric, gaps**2, gaps != 0) * self.weights
        return float(np.median(squares.sum(1) - squares[:, but]))


def _near_copies(columns: Sequence[Column]) -> Iterator[str]:
    """Yield a sentence for each column whose equal values mark rows that are near-copies.

    The rows must all be distinct. Rows with an equal value are compared with rows of neighbouring
    values, since a measurement that the other columns follow brings both kinds of pair close.
    """
    columns = [column for column in columns if column.codes().any()]
    fine = sum(column.numeric and column.codes().max() >= 100 for column in columns)
    if len(columns) <= FEWEST_OTHER_COLUMNS and not (len(columns) == 3 and fine >= 2):
        return
    distances, generator = _Distances(columns), Streams("near-copies").generator()
    for k, column in enumerate(columns):
        filled = generator.permutation(np.flatnonzero(~np.isnan(column.values)))
        order = filled[np.argsort(column.values[filled], kind="stable")]
        same = np.diff(column.values[order]) == 0
        within, across = (generator.permutation(np.flatnonzero(each)) for each in (same, ~same))
        enough = max(FEWEST_PAIRS, PAIRED_SHARE * len(column.values))
        if len(within) < enough or len(across) + 1 < FEWEST_GROUPS:
            continue
        near, far = (
            distances.median(order[pairs[:MOST_PAIRS]], order[pairs[:MOST_PAIRS] + 1], k)
            for pairs in (within, across)
        )
        if near < NEAR * far:
            yield f"rows that share a value of column {column.name!r} are near-copies of each other"


def _is_measurement(column: Column, distinct_rows: int) -> bool:
    values = np.unique(column.values[~np.isnan(column.values)])
    varied = len(values) > min(100, max(2, distinct_rows / 2))
    return column.numeric and varied and (len(values) >= 10 or bool((values % 1).any()))


def _too_even(counts: np.ndarray) -> bool:
    """Return whether, for the commonest k ≥ 2, more rows occur exactly k times than independent
    draws from any distribution would give."""
    tally = np.bincount(counts)
    k = 2 + int(tally[2:].argmax())
    rates = np.linspace(0.5 * k, k, 50)
    chances = np.exp(k * np.log(rates) - rates - gammaln(k + 1)) / -np.expm1(-rates)
    return bool(bdtrc(tally[k] - 1, len(counts), chances.max()) < UNLIKELY)


def _follows(column: Column, other: Column) -> bool:
    """Return whether `column` is a monotone function of `other`, as inches are of centimetres."""
    order = np.argsort(other.values, kind="stable")
    steps, tied = np.diff(column.codes()[order]), np.diff(other.codes()[order]) == 0
    return not steps[tied].any() and bool((steps >= 0).all() or (steps <= 0).all())


def _without_followers(columns: Sequence[Column]) -> list[Column]:
    """Return the columns without the numeric ones that are a monotone function of another, since
    those add no evidence that two rows are copies."""
    kept: list[Column] = []
    for column in sorted(columns, key=lambda each: -each.codes().max()):
        if not any(column.numeric and _follows(column, other) for other in kept[:FOLLOWED]):
            kept.append(column)
    return kept


def _each_tells_rows_apart(columns: Sequence[Column], distinct_rows: int) -> bool:
    """Return whether several fractional columns have a value of its own for each distinct row. That
    shows copies even of so few rows that their columns could pass for categories."""
    fractional = (c for c in columns if c.numeric and (np.nan_to_num(c.values) % 1).any())
    telling = [column for column in fractional if column.codes().max() + 1 == distinct_rows]
    return len(telling) >= FEWEST_OTHER_COLUMNS and len(_without_followers(telling)) > 1


def _beyond_chance(columns: Sequence[Column], counts: np.ndarray) -> bool:
    """Return whether rows repeat more often than chance explains. `counts` says how often each
    distinct row occurs. Categories repeat by chance, and more so if they are correlated, but
    measurements do not."""
    if _each_tells_rows_apart(columns, len(counts)):
        return True
    rows, columns = int(counts.sum()), _without_followers(columns)
    equal_pairs = float(counts @ (counts - 1)) / (rows * (rows - 1))
    shares = (np.bincount(column.codes()) / rows for column in columns)
    excess = equal_pairs / max(1e-300, float(np.prod([each @ each for each in shares])))
    measurements = sum(_is_measurement(column, len(counts)) for column in columns)
    if excess < BEYOND_CHANCE:  # as with a single column, whose own values set the chance
        fractional = any((np.nan_to_num(column.values) % 1).any() for column in columns)
        return bool(measurements) and fractional and len(counts) >= 20 and _too_even(counts)
    needed = 2 - sum(excess > each for each in FAR_BEYOND_CHANCE)
    return measurements >= needed or _too_even(counts)


def _copies(columns: Sequence[Column] | None, rows: np.ndarray, places: np.ndarray) -> str | None:
    """Return a sentence if more rows are exact copies than chance explains. `rows` has equal
    numbers for equal rows, and `places` their indices in the file. Without `columns`, no repeat is
    put down to chance."""
    counts = np.unique(rows, return_counts=True)[1]
    repeating, copies = int((counts > 1).sum()), len(rows) - len(counts)
    mostly = copies - (counts.max() - 1) > len(rows) / 2  # one row may be a default, such as zeros
    if (repeating <= REPEATING_SHARE * len(counts) and not mostly) or copies < FEWEST_COPIES:
        return None
    if columns is not None and not _beyond_chance(columns, counts):
        return None
    first, second = np.sort(places[rows == np.bincount(rows).argmax()])[:2] + 1
    return (
        f"{copies:,} of its {len(rows):,} rows are exact copies of others, as row {second} is of "
        f"row {first}, and chance cannot explain that"
    )


def _is_a_stamp(column: Column) -> bool:
    """Return whether the column is like a date or a time, which would tell any two copies apart."""
    codes = column.codes()
    own_value = codes.max() + 1 >= 0.95 * len(codes)
    return bool(own_value and (not column.numeric or (np.diff(codes) >= 0).all()))


def _evidence(columns: ComparedRows, counted: np.ndarray) -> str | None:
    """Return what shows that the `counted` rows are dependent, if anything does."""
    rows, prose = columns.equal, columns.prose
    for column in columns.named:
        if found := _repeating_unit(column.on(counted)):
            return found
    stamps = [] if prose else [column.name for column in columns.inputs if _is_a_stamp(column)]
    inputs = [column for column in columns.inputs if column.name not in stamps]
    if stamps and inputs:
        rows = row_codes(zip(*(column.codes() for column in inputs), strict=True))
    judged = None if prose else [column.on(counted) for column in inputs]
    if found := _copies(judged, rows[counted], counted):
        return found + (f" (leaving aside {listed(stamps)})" if stamps and inputs else "")
    distinct = counted[np.unique(rows[counted], return_index=True)[1]]
    dropped = (column for column in columns.dropped if not _is_a_stamp(column))
    return next(_near_copies([column.on(distinct) for column in (*inputs, *dropped)]), None)


def independent_rows(columns: ComparedRows, said: Independence, origin: str) -> np.ndarray:
    """Return the indices of the rows that count as independent units. Evidence of dependence raises
    an error, unless the user has declared the rows independent."""
    counted = np.arange(len(columns.equal))
    if said.one_of_each_group is not None:
        if said.unique:
            raise GibbscertError("Groups count one row of each already. Remove `unique`.")
        counted = said.one_of_each_group
    if said.unique:
        if not columns.inputs:
            raise GibbscertError(
                f"`unique` needs the inputs to tell copies by, and {origin} has none."
            )
        counted = np.sort(np.unique(columns.equal, return_index=True)[1])
    if not said.independent and (found := _evidence(columns, counted)):
        raise GibbscertError(f"The rows of {origin} seem to be dependent: {found}. {WAYS_ON}")
    return counted
