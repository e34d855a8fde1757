"""Find the rows of a batch without IDs that came before, as far as the earlier rows can show.

To drop a row that equals an earlier one by chance is as wrong as to count one twice: it blinds the
monitor, or biases it towards rare rows. So an equal row counts unless chance is ruled out. Where
the signs disagree, the run stops.
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import bdtrc

from gibbscert.auditing.monitoring.prints import Prints, joined
from gibbscert.data.marks import order_surprise, sample_surprise

RULED_OUT = 1e-6  # the chance of a match, below which it is no accident
UNLIKELY = 1e-3  # a match with a smaller chance than this raises a doubt
FEWEST_SEEN = 20  # rows that can show that none repeats
DOUBLED = 0.01  # the share of the rows seen that may repeat as doubled lines
SEVERAL = 4  # equal rows that prove nothing, and together raise a doubt
MANY = 20  # distinct rows, more than a model that has collapsed to a few answers would repeat


class CannotTellError(Exception):
    """The batch shares rows with earlier ones, or seems to. The message says how."""


class History(NamedTuple):
    prints: Prints  # the digests of all rows so far, in the order in which they came
    sizes: Sequence[int]  # the number of rows in each earlier batch
    returned: np.ndarray  # rows that were left out on slight evidence


class Repeats(NamedTuple):
    known: np.ndarray  # a mask
    slight: np.ndarray  # the digests of rows that are left out on slight evidence


def _repeats(rows: np.ndarray) -> int:
    return len(rows) - len(np.unique(rows))


def _chance(hits: int, rows: int, rate: float) -> float:
    """Return the chance of so many hits or more."""
    return float(bdtrc(hits - 1, rows, min(1.0, rate))) if hits else 1.0


def _hardly_repeat(seen: np.ndarray, rows: np.ndarray) -> bool:
    """Return whether the `seen` values almost never repeat, and the batch's `rows` seldom do. One
    batch cannot show that values never repeat, but it can show that they now do."""
    few_before = len(seen) >= FEWEST_SEEN and _repeats(seen) <= 1 + DOUBLED * len(seen)
    return few_before and _repeats(rows) <= 1 + len(rows) / 10


def _among_distinct(seen: np.ndarray, rows: np.ndarray, long: bool, history: History) -> Repeats:
    """Return the rows that equal earlier ones more often than the repeats among those allow for.
    Without that excess, `long` numbers that have never repeated may be old rows or new ones."""
    equal = np.isin(rows, seen)
    found, repeats = np.unique(rows[equal]), _repeats(seen)
    chance = _chance(len(found), len(rows), (2 * repeats + 3) / len(seen)) * len(history.sizes)
    latest = np.array_equal(rows[: len(found)], seen[-len(found) :])
    if (latest and len(rows) > 1) or (len(found) >= MANY and chance < RULED_OUT):
        return Repeats(equal, found[:0])
    explained = chance > 10 * UNLIKELY
    if not len(found) or (explained and not (long and repeats <= 1)):
        return Repeats(np.zeros_like(equal), found[:0])
    if explained and not latest:
        raise CannotTellError("a few equal earlier rows in many digits, as they may by chance")
    if np.isin(found, history.returned).any():
        raise CannotTellError("a row keeps coming back, although the earlier rows did not repeat")
    return Repeats(equal, found)


def _too_many_rare_rows(rows: np.ndarray, seen: np.ndarray) -> bool:
    """Return whether more rows of the batch match once-seen rows than chance explains.

    A new row equals one that was seen once about as often as rows were seen twice (Good and
    Turing). That rate is also estimated on the latest rows alone, since the distribution may have
    moved.
    """
    values, counts = np.unique(seen, return_counts=True)
    if (hits := int(np.isin(values[counts == 1], rows).sum())) < MANY:
        return False
    doublings = range(2 + int(math.log2(1 + len(seen) / len(rows))))
    windows = [rows, *(seen[-len(rows) * 2**k :] for k in doublings)]
    twice = (np.count_nonzero(np.unique(each, return_counts=True)[1] == 2) for each in windows)
    rate = max((2 * count + 3) / len(each) for count, each in zip(twice, windows, strict=True))
    return _chance(hits, len(rows), 2 * rate) < RULED_OUT


def _agree_beyond_chance(batch: Prints, seen: Prints) -> bool:
    """Return whether the rows whose other cells came once before have the same contents too."""
    values, counts = np.unique(seen.others, return_counts=True)
    met = batch.on(np.isin(batch.others, values[counts == 1]))
    shares = np.unique(batch.contents, return_counts=True)[1] / len(batch.contents)
    same = int(np.isin(met.whole(), seen.whole()).sum())
    return _chance(same, len(met.contents), float(shares @ shares)) < RULED_OUT


def _by_other_cells(batch: Prints, long: bool, history: History) -> Repeats | None:
    """Return the rows that are equal in all their cells, if the other cells have told rows apart.
    They may only number each file's rows, which shows once the contents differ."""
    if not batch.layouts[0]:
        return None
    seen = history.prints.on(history.prints.layouts == batch.layouts[0])
    met, same = np.isin(batch.others, seen.others), np.isin(batch.whole(), seen.whole())
    unclear = CannotTellError("some equal earlier rows in all their cells, perhaps by chance")
    if not _hardly_repeat(seen.others, batch.others):
        never_yet = not (_repeats(seen.others) or _repeats(batch.others))
        if never_yet and met.sum() == same.sum() >= SEVERAL:
            raise unclear
        if _too_many_rare_rows(batch.others, seen.others) and _agree_beyond_chance(batch, seen):
            raise unclear
        return None
    found = _among_distinct(seen.others, batch.others, long, history)
    if not found.known.any():
        return None
    if met.sum() > same.sum():
        if long or _agree_beyond_chance(batch, seen):
            raise CannotTellError("some equal earlier rows, but for a label or the model's output")
        return None
    if not long and order_surprise(batch.contents[same]) < -math.log(RULED_OUT):
        raise unclear
    return found


def _leading_run(rows: np.ndarray, seen: bytes, ends: np.ndarray) -> int:
    """Return the number of leading rows that came in this order before, beyond chance. They must
    run to the end of this batch or of an earlier one."""
    sizes = range(1, len(rows) + 1)
    length = bisect_left(sizes, True, key=lambda size: rows[:size].tobytes() not in seen)
    needed = math.log(ends[-1] / RULED_OUT)
    if not length or order_surprise(rows[:length]) < needed:
        return 0
    if length == len(rows):
        return length
    start = seen.index(rows[:length].tobytes()) // rows.itemsize
    whole = int(ends[ends <= start + length].max(initial=start)) - start
    if whole <= 0 or (whole < length and order_surprise(rows[whole:length]) > -math.log(UNLIKELY)):
        raise CannotTellError(f"{length:,} of them in a row came before, and the next one did not")
    return whole


def _by_order(rows: np.ndarray, history: History) -> np.ndarray:
    """Return the mask of the runs at either end that came before, forwards or backwards."""
    left, forwards = np.arange(len(rows)), history.prints.contents
    for direction in (1, -1):
        seen, ends = forwards[::direction].tobytes(), np.cumsum(history.sizes[::direction])
        for _ in range(2):
            while length := _leading_run(rows[left], seen, ends):
                left = left[length:]
            left = left[::-1]
    return ~np.isin(np.arange(len(rows)), left)


def _require_no_shuffled_batch(rows: np.ndarray, history: History) -> None:
    """Raise `CannotTellError` if the rows are an earlier batch in another order, and chance is
    unlikely to explain that."""
    ends, ordered = np.cumsum(history.sizes), np.sort(rows)
    alike = ends[np.equal(history.sizes, len(rows))]
    if len(alike) and sample_surprise(rows) > math.log(len(alike) / UNLIKELY):
        earlier = (history.prints.contents[end - len(rows) : end] for end in alike)
        if any(np.array_equal(np.sort(each), ordered) for each in earlier):
            raise CannotTellError("they are those of an earlier file, in some order")


def _by_contents(rows: np.ndarray, long: bool, history: History) -> Repeats:
    """Return the rows that came before, judging by their contents alone. If contents hardly ever
    repeat, an equal row is the evidence. Otherwise a run of rows in an earlier order is needed."""
    seen = history.prints.contents
    if _hardly_repeat(seen, rows):
        return _among_distinct(seen, rows, long, history)
    if not (known := _by_order(rows, history)).all():
        _require_no_shuffled_batch(rows[~known], history)
        if _too_many_rare_rows(rows[~known], seen):
            raise CannotTellError("far more of them equal earlier rows than chance explains")
    return Repeats(known, rows[:0])


def repeats_in(batch: Prints, history: History, long_contents: bool, long_others: bool) -> Repeats:
    """Return the rows that came before. The flags say which cells hold numbers with many digits."""
    seen = history.prints
    if not len(seen.contents):
        return Repeats(np.zeros(len(batch.contents), bool), seen.contents)
    if found := _by_other_cells(batch, long_others, history):
        return found
    found = _by_contents(batch.contents, long_contents, history)
    known = batch.on(found.known)
    comparable = np.isin(joined(known.contents, known.layouts), joined(seen.contents, seen.layouts))
    if (comparable & ~np.isin(known.whole(), seen.whole())).any():
        raise CannotTellError("they have the contents of earlier rows, and other cells differ")
    return found
