"""Compute marks: digests by which a result's folder recognises rows that it has seen before."""

import hashlib
from collections.abc import Collection, Sequence

import numpy as np
from scipy.special import gammaln

from gibbscert.data.columns import Column

MOST_MARKED, FEWEST_MARKED_VALUES = 20, 12
BANDS, BAND_WIDTH = 16, 6
SURPRISING_COUNTS, SURPRISING_ORDER = 7.0, 20.0  # in nats
LONGEST_CONTEXT, FEWEST_CONTEXTS = 4, 4  # rows that predict the next, and how often they must occur
SELDOM_EQUAL = 0.2  # the chance that a new row has the contents of the one whose ID it takes


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _could_be_any_tables(column: Column, codes: np.ndarray) -> bool:
    """Return whether an unrelated table could have the same column, as it could with row numbers, a
    calendar or a column of few values."""
    counts, steps = np.bincount(codes), np.diff(np.unique(column.values))
    balanced = counts.min() > 1 and np.ptp(counts) <= 1
    numbering = counts.max() == 1 and np.ptp(steps) == 0
    return bool(
        len(counts) < FEWEST_MARKED_VALUES or balanced or numbering or (np.diff(codes) >= 0).all()
    )


def _mixed(words: np.ndarray) -> np.ndarray:
    """Return a hash of each 64-bit word, by the finaliser of SplitMix64."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        words = (words ^ (words >> np.uint64(shift))) * np.uint64(factor)
    return words


def row_digests(columns: Sequence[Column]) -> np.ndarray:
    rows = np.zeros(len(columns[0].values), np.uint64)
    for column in columns:
        rows = _mixed(rows ^ column.values.astype(np.float64).view(np.uint64))
    return rows


def sequence_digest(rows: np.ndarray) -> str:
    return _digest(rows.tobytes())


def sample_surprise(rows: np.ndarray) -> float:
    """Return -log of the chance that a new sample has these rows as often, in any order, under the
    distribution that makes it likeliest."""
    counts = np.unique(rows, return_counts=True)[1]
    each = counts * np.log(counts / len(rows)) - gammaln(counts + 1)
    return -float(gammaln(len(rows) + 1) + each.sum())


def order_surprise(rows: np.ndarray) -> float:
    """Return about -log of the chance that a new sample has these rows in this order. A row that
    the ones before it give away adds nothing, so a sorted or periodic sequence is no surprise."""
    codes = np.unique(rows, return_inverse=True)[1]
    chances = np.bincount(codes)[codes] / len(codes)
    context = np.zeros(len(codes), np.uint64)
    for lag in range(1, min(LONGEST_CONTEXT + 1, len(codes))):
        context[lag:] = _mixed(context[lag:] ^ (codes[:-lag] + 1).astype(np.uint64))
        seen, followed = map(_occurrences, (context, _mixed(context) ^ codes.astype(np.uint64)))
        chances = np.where(seen >= FEWEST_CONTEXTS, np.maximum(chances, followed / seen), chances)
    return -float(np.log(chances).sum())


def _occurrences(values: np.ndarray) -> np.ndarray:
    _, codes, counts = np.unique(values, return_inverse=True, return_counts=True)
    return np.asarray(counts[codes])


def _are_distinct(values: np.ndarray) -> bool:
    return len(np.unique(values)) >= 0.95 * len(values)


def _could_be_an_id(column: Column) -> bool:
    """Return whether the column holds distinct texts or whole numbers, which new rows may use
    again."""
    return _are_distinct(column.values) and not (np.nan_to_num(column.values) % 1).any()


def _overlap_marks(rows: np.ndarray) -> list[str]:
    """Return marks that tables with mostly the same rows share, by MinHash in bands. Tables with a
    share J of all their rows in common have a mark in common with probability 1 - (1 - J⁶)¹⁶: 99%
    at J = 0.8, and 0.002% at 0.1.

    Where rows repeat, a new sample would have most of them too, so there are no marks.
    """
    if not _are_distinct(rows):
        return []
    salts = _mixed(np.arange(1, BANDS * BAND_WIDTH + 1, dtype=np.uint64))
    least = np.array([_mixed(rows ^ salt).min() for salt in salts])
    return [_digest(band.tobytes()) for band in least.reshape(BANDS, BAND_WIDTH)]


def _count_marks(columns: Sequence[Column]) -> list[str]:
    """Return a mark of how often each row occurs, unless a new sample could well match that."""
    rows = row_digests(sorted(columns, key=lambda column: column.name))
    return [sequence_digest(np.sort(rows))] if sample_surprise(rows) > SURPRISING_COUNTS else []


def marks_of(columns: Sequence[Column], y: np.ndarray, prose: Collection[str] = ()) -> list[str]:
    """Return marks of which two tables share one if they hold the same rows, in another order, on
    another scale or with other columns beside them, or nearly the same rows. The first is of the
    table as it is. The columns named in `prose` are no IDs."""
    marks = [_digest(b"".join(each.tobytes() for each in (y, *(c.values for c in columns))))]
    contents = [each for each in columns if each.name in prose or not _could_be_an_id(each)]
    for column in contents:
        codes = column.codes() if len(marks) < 2 * MOST_MARKED else None
        if codes is not None and not _could_be_any_tables(column, codes):
            marks += [_digest(each.tobytes()) for each in (codes, np.sort(column.values))]
    label = [Column("", y + 0.0, True)] if len(y) else []
    marks += _count_marks([*columns, *label])
    if not contents or len(contents) == len(columns):
        return marks + _overlap_marks(row_digests(columns))
    rows = row_digests(contents)
    marks += _count_marks([*contents, *label]) + _overlap_marks(rows)
    if _occurrences(rows).mean() <= SELDOM_EQUAL * len(rows):
        marks += _overlap_marks(row_digests(columns))
    return marks


def label_marks(y: np.ndarray, columns: Sequence[Column] = ()) -> list[str]:
    """Return marks that recognise audited rows beside another model's outputs: by the order of
    their labels, and by the label of each ID among `columns`."""
    if order_surprise(y) < SURPRISING_ORDER:
        return []
    label = Column("", y + 0.0, True)
    of_ids = (row_digests([each, label]) for each in filter(_could_be_an_id, columns))
    return [sequence_digest(row_digests([label])), *(sequence_digest(np.sort(e)) for e in of_ids)]
