"""Space values of β at equal thermodynamic length, ∫ √(Var_β U) dβ = ∫ √(-g′(β)) dβ."""

import numpy as np

HEDGE = 0.15  # share of steps placed as in the pilot, in case its trace misleads


def smooth(values: np.ndarray, share: float = 0.07) -> np.ndarray:
    """Return a local linear fit, over a Gaussian window that is `share` of the series wide."""
    time = np.arange(len(values), dtype=float)
    width = max(1.0, share * len(values))
    fits = (
        np.polyfit(time - t, values, 1, w=np.exp(-(((time - t) / width) ** 2) / 4)) for t in time
    )
    return np.array([fit[1] for fit in fits])


def thermodynamic_length(
    betas: np.ndarray, potentials: np.ndarray, step_sizes: np.ndarray | None = None
) -> np.ndarray:
    """Return the thermodynamic length up to each β of a pilot's trace, scaled to end at 1.

    With `step_sizes`, stretches where the sampler moves slowly count for more.
    """
    g = np.minimum.accumulate(np.exp(smooth(np.log(np.maximum(potentials, 1e-9)))))
    pieces = np.sqrt(np.diff(betas) * -np.diff(g))
    if step_sizes is not None:
        pieces = pieces / np.sqrt(step_sizes[1:])
    pieces = (1 - HEDGE) * pieces / max(pieces.sum(), 1e-300) + HEDGE / len(pieces)
    return np.append(0, np.cumsum(pieces)) / pieces.sum()


def spaced(betas: np.ndarray, length: np.ndarray, steps: int, end: float) -> np.ndarray:
    """Return `steps` + 1 values of β from 0 to `end`, an equal thermodynamic length apart."""
    result = np.interp(np.linspace(0, np.interp(end, betas, length), steps + 1), length, betas)
    result[-1] = end
    return result


def with_checkpoints(betas: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Return the schedule with β = 1 in it exactly, and the steps of at most `count` checkpoints.

    The checkpoints are β = 1, the last step, and others spread geometrically from β = 1/2 to the
    end.
    """
    betas, last = betas.copy(), len(betas) - 1
    one = last if betas[-1] == 1 else 1 + int(np.abs(betas[1:-1] - 1).argmin())
    betas[one] = 1.0
    wanted = np.geomspace(betas[-1], 0.5, count - 1)
    steps = {one, *(1 + int(np.abs(betas[1:] - beta).argmin()) for beta in wanted)}
    return betas, np.array(sorted(steps))
