"""Estimate the effective sample size (ESS), Monte Carlo standard error (MCSE) and R̂ of chains.

Draws are [chains, draws], and the formulas follow Vehtari et al. (2021).

ArviZ's own code (arviz-stats 0.8) is not used, for three reasons. Its import takes 1 s of a core,
which each job that diagnoses chains would spend. Its figures differ from these in the last digits
on most of the demo's chains. And a chain that never moves must carry no information: here ESS is
then 0 and R̂ infinite, where ArviZ gives an ESS of 855 to 800 draws of which one chain's 200 are
constant. A test compares the two on chains that move.
"""

import numpy as np
from scipy.special import ndtri


def stuck_chains(draws: np.ndarray) -> np.ndarray:
    """Return the indices of the chains that keep one value throughout."""
    return np.flatnonzero(np.ptp(draws, axis=1) == 0)


def _halves(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    _, where, counts = np.unique(draws, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - (counts - 1) / 2)[where].reshape(draws.shape)
    return np.asarray(ndtri((ranks - 3 / 8) / (draws.size + 1 / 4)))


def rhat_from_moments(means: np.ndarray, variances: np.ndarray, length: int) -> np.ndarray:
    """Return Gelman and Rubin's R̂ from each chain's mean and variance. Axis 0 has the chains."""
    within, between = variances.mean(0), means.var(0, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where(within > 0, between / within, np.where(between > 0, np.inf, 1 / length))
    return np.sqrt((length - 1) / length + ratio)


def rhat(draws: np.ndarray) -> float:
    """Return the rank-normalised split R̂: the larger of the bulk's and the folded draws'."""
    if len(stuck_chains(draws)):
        return np.inf
    halves = _halves(draws)
    scores = (_normal_scores(each) for each in (halves, np.abs(halves - np.median(halves))))
    return max(float(rhat_from_moments(z.mean(1), z.var(1, ddof=1), z.shape[1])) for z in scores)


def autocorrelation_time(draws: np.ndarray) -> float:
    """Return the integrated autocorrelation time, by Geyer's initial monotone sequence.

    Disagreement between the chains lengthens it. It is at least 1.
    """
    halves = _halves(draws)
    length = halves.shape[1]
    spectrum = np.fft.rfft(halves - halves.mean(1, keepdims=True), 2 * length)
    covariance = np.fft.irfft(np.abs(spectrum) ** 2)[:, :length].mean(0) / length
    total = covariance[0] + halves.mean(1).var(ddof=1)
    if total == 0:
        return float(length)
    correlation = 1 - (covariance[0] * length / (length - 1) - covariance) / total
    correlation[0] = 1
    pairs = correlation[: length // 2 * 2].reshape(-1, 2).sum(1)
    return max(1.0, float(2 * np.minimum.accumulate(pairs).clip(0).sum() - 1))


def ess(draws: np.ndarray) -> float:
    """Return the effective sample size of the mean, which is at most the number of draws."""
    if len(stuck_chains(draws)):
        return 0.0
    return draws.size / autocorrelation_time(draws)


def ess_of_errors(errors: np.ndarray, of_loss: float) -> float:
    """Return the effective sample size of the error rate, which is at most that of the loss.

    The error rate may rest at one value in chains that move. The loss then speaks for it.
    """
    return min(of_loss, errors.size / autocorrelation_time(errors)) if np.ptp(errors) else of_loss


def mcse(draws: np.ndarray, size: float) -> float:
    """Return the standard error of the mean of draws whose effective sample size is `size`."""
    return float(draws.std(ddof=1) / np.sqrt(max(1.0, size)))


def thinned_chains(draws: np.ndarray, size: float) -> np.ndarray:
    """Return between one and `size` draws, evenly spaced and ending with each chain's last."""
    size = max(1, int(size))
    each = max(1, size // len(draws))
    stride = -(-draws.shape[1] // each)
    return draws[:size, (draws.shape[1] - 1) % stride :: stride]


def thinned(draws: np.ndarray, size: float) -> np.ndarray:
    return thinned_chains(draws, size).ravel()


def _in_standard_errors(fall: float, error: float) -> float:
    return abs(fall) / error if error else 0.0


def drift(draws: np.ndarray) -> float:
    """Return how far the first quarter's mean lies from the second half's, in standard errors.

    It is the largest such distance, of any chain or of the chains' mean, after Geweke (1992). The
    standard errors come from the second halves, since a drift would inflate them. That of one chain
    includes the differences between chains. That of their mean does not, but is at least the spread
    of the chains' own distances.
    """
    chains, length = draws.shape
    early, late = draws[:, : max(1, length // 4)], draws[:, length // 2 :]
    falls = early.mean(1) - late.mean(1)

    def error(values: np.ndarray) -> float:
        time = autocorrelation_time(values) if values.shape[1] >= 4 else 1.0
        shares = sum(min(1, time / part.shape[1]) for part in (early, late))
        return float(np.sqrt(values.var(ddof=1) * shares))

    common = max(error(late - late.mean(1, keepdims=True)), falls.std(ddof=min(1, chains - 1)))
    return max(
        _in_standard_errors(float(np.abs(falls).max()), error(late)),
        _in_standard_errors(float(falls.mean()), float(common / np.sqrt(chains))),
    )
