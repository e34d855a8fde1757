"""ESS, MCSE and R̂ of draws [chains, draws], after Vehtari et al. (2021).

A chain that never moves carries no information here: ESS is 0 and R̂ is infinite.
"""

import numpy as np
from scipy.special import ndtri


def stuck_chains(draws: np.ndarray) -> np.ndarray:
    """The indices of the chains that keep one value throughout."""
    return np.flatnonzero(np.ptp(draws, axis=1) == 0)


def _halves(draws: np.ndarray) -> np.ndarray:
    half = draws.shape[1] // 2
    return np.concatenate([draws[:, :half], draws[:, -half:]])


def _normal_scores(draws: np.ndarray) -> np.ndarray:
    _, where, counts = np.unique(draws, return_inverse=True, return_counts=True)
    ranks = (np.cumsum(counts) - (counts - 1) / 2)[where].reshape(draws.shape)
    return np.asarray(ndtri((ranks - 3 / 8) / (draws.size + 1 / 4)))


def rhat_from_moments(means: np.ndarray, variances: np.ndarray, length: int) -> np.ndarray:
    """Gelman and Rubin's R̂ from each chain's mean and variance, with chains along axis 0."""
    within, between = variances.mean(0), means.var(0, ddof=1)
    with np.errstate(divide="ignore", invalid="ignore"):
        ratio = np.where(within > 0, between / within, np.where(between > 0, np.inf, 1 / length))
    return np.sqrt((length - 1) / length + ratio)


def rhat(draws: np.ndarray) -> float:
    """Split R̂ of the ranks, or of the ranks of the distances from the median if that is larger."""
    if len(stuck_chains(draws)):
        return np.inf
    halves = _halves(draws)
    scores = (_normal_scores(each) for each in (halves, np.abs(halves - np.median(halves))))
    return max(float(rhat_from_moments(z.mean(1), z.var(1, ddof=1), z.shape[1])) for z in scores)


def autocorrelation_time(draws: np.ndarray) -> float:
    """By Geyer's initial monotone sequence; disagreement between chains lengthens it."""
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
    """The effective sample size of the mean. It is never put above the number of draws."""
    if len(stuck_chains(draws)):
        return 0.0
    return draws.size / autocorrelation_time(draws)


def mcse(draws: np.ndarray, size: float) -> float:
    """The standard error of the mean of draws that are worth `size` independent ones."""
    return float(draws.std(ddof=1) / np.sqrt(max(1.0, size)))


def thinned_chains(draws: np.ndarray, size: float) -> np.ndarray:
    """At most `size` draws, evenly spaced and ending with each chain's last; at least one."""
    size = max(1, int(size))
    each = max(1, size // len(draws))
    stride = -(-draws.shape[1] // each)
    return draws[:size, (draws.shape[1] - 1) % stride :: stride]


def thinned(draws: np.ndarray, size: float) -> np.ndarray:
    return thinned_chains(draws, size).ravel()


def _in_standard_errors(fall: float, error: float) -> float:
    return abs(fall) / error if error else 0.0


def drift(draws: np.ndarray) -> float:
    """How far the first quarter lies from the second half, in standard errors, after Geweke (1992).

    It is the largest such distance, of any chain or of their mean. The errors come from the second
    halves, since a drift would inflate them. One chain's includes the differences between chains.
    Their mean's does not, but is at least what the chains' own distances show.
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
