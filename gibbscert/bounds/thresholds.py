"""Choose thresholds that come with a guarantee. A row passes one if its score is at least that."""

import numpy as np

from gibbscert.bounds.binomial import fewest_rows, lower_tail, most_errors

MOST_THRESHOLDS = 60
# The first threshold should let through this many times the rows that a test without errors needs.
SPARE = 1.5
HOPELESS = 2.0  # standard errors above the target, from which a threshold is not worth a test


def lowest_passing(scores: np.ndarray, missed: float, delta: float) -> float | None:
    """Return a threshold that at most the share `missed` of new scores fall below.

    That holds with probability 1 - δ. It is the (k + 1)-th smallest score, where k is
    `most_errors`. One that misses more needs a Binomial(m, missed) count of at most k (Vovk 2012).
    """
    if (allowed := most_errors(len(scores), missed, delta)) is None:
        return None
    threshold = float(np.partition(scores, allowed)[allowed])
    return threshold if np.isfinite(threshold) else None


def last_passing(errors: np.ndarray, rows: np.ndarray, rate: float, delta: float) -> int | None:
    """Test thresholds in a fixed order, and return the index of the last before the first whose
    counts do not certify `rate`.

    Any mistake must pass the first bad threshold, which has a chance of at most δ (Angelopoulos et
    al. 2021). To take any threshold that passes would not be valid.
    """
    passed = int(np.cumprod(lower_tail(errors, rows, rate) <= delta).sum())
    return passed - 1 if passed else None


def planned(
    scores: np.ndarray, bad: np.ndarray, rows: int, rate: float, delta: float
) -> np.ndarray:
    """Return the thresholds to test on `rows` other rows, strictest first.

    Each test is to show that at most the share `rate` of the rows that pass are bad. Any such list
    is valid. This one starts a little before these rows predict the clearest result.
    """
    order = np.argsort(-scores, kind="stable")
    order = order[np.isfinite(scores[order])]
    if not len(order):
        return np.empty(0)
    ranks, growth = np.arange(1, len(order) + 1), rows / len(scores)
    clarity = (rate * ranks - bad[order].cumsum()) / np.sqrt(ranks * rate * (1 - rate))
    first = min(len(order), SPARE * fewest_rows(rate, delta) / growth)
    last = min(len(order), max(ranks[clarity > -HOPELESS].max(initial=0), 2 * first))

    def spaced(start: float) -> np.ndarray:
        return np.linspace(start**0.5, last**0.5, MOST_THRESHOLDS) ** 2

    expected = np.interp(spaced(first), ranks, clarity)
    weights = np.exp(2 * (expected - expected.max())).cumsum()
    start = spaced(first)[np.searchsorted(weights, weights[-1] / 4)]
    thresholds = np.interp(spaced(start), ranks, scores[order])
    if last == len(order):  # one that every row is likely to pass
        thresholds[-1] = min(0.0, 2 * thresholds[-1] - thresholds[0])
    return np.unique(thresholds)[::-1]
