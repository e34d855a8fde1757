"""Draw the two-dimensional toy problem (Figs 4.1 to 4.3 of the thesis)."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import BoundaryNorm
from matplotlib.figure import Figure
from matplotlib.patches import Ellipse

from gibbscert.base.hdf5 import Artifact
from gibbscert.report.figures import style


def _surface(axes: Axes, toy: Artifact, values: np.ndarray, title: str, colours: str) -> None:
    """Draw filled contours of `values` over the toy problem's two weights."""
    x, y = np.moveaxis(toy["grid"], -1, 0)
    # The modes are shallow, so the contours crowd at the dark end of the colours.
    crowded = np.linspace(0, 1, 17) ** 3
    levels = values.min() + np.ptp(values) * (
        crowded if colours.endswith("_r") else 1 - crowded[::-1]
    )
    filled = axes.contourf(x, y, values, levels, cmap=colours, norm=BoundaryNorm(levels, 256))
    axes.figure.colorbar(filled, ax=axes, format="%.3f", ticks=levels[::4])
    axes.set(
        title=title,
        xlabel="$w_0$",
        ylabel="$w_1$",
        xlim=(x.min(), x.max()),
        ylim=(y.min(), y.max()),
    )


def _rings(axes: Axes, centre: np.ndarray, sd: np.ndarray, colour: str, label: str) -> None:
    for k in (1, 2):
        width, height = 2 * k * sd
        ring = Ellipse(tuple(centre), width, height, fill=False, color=colour, linewidth=1.4)
        axes.add_patch(ring).set_label(label if k == 1 else None)


def _joint(toy: Artifact, variance: float) -> np.ndarray:
    density = np.exp(
        -toy["risk"] - ((toy["grid"] - toy["prior_mean"]) ** 2).sum(-1) / (2 * variance)
    )
    return np.asarray(density / density.max())


def prior(toy: Artifact) -> Figure:
    """Return the risk, the likelihood and the posterior at each of the prior's variances."""
    figure, axes = style.panels(
        9,
        3,
        "The prior's variance and the modes of the posterior (rings: the prior at 1 and 2 sd)",
        (3.1, 2.4),
    )
    for row, variance in enumerate(toy.meta["variances"]):
        risk, likelihood, joint = axes[3 * row : 3 * row + 3]
        _surface(risk, toy, toy["risk"], f"risk R; prior variance {variance:g}", "Blues_r")
        _surface(likelihood, toy, np.exp(-toy["risk"]), "likelihood exp(−R)", "Blues")
        _surface(joint, toy, _joint(toy, variance), "posterior, relative to its peak", "Blues")
        for panel in (risk, likelihood):
            _rings(panel, toy["prior_mean"], np.full(2, variance**0.5), style.ORANGE, "prior")
    return figure


def objective(toy: Artifact) -> Figure:
    """Return the posterior beside the PAC-Bayes objective of a Gaussian centred at each point."""
    figure, axes = style.panels(2, 2, "The posterior and the PAC-Bayes objective", (3.8, 3.0))
    _surface(
        axes[0],
        toy,
        _joint(toy, toy.meta["variances"][-1]),
        "posterior, relative to its peak",
        "Blues",
    )
    _surface(axes[1], toy, toy["objective"], "mean of R + KL, for N(w, 3·I)", "Blues_r")
    return figure


def methods(toy: Artifact) -> Figure:
    """Return the HMC draws and the mean-field posterior, over the risk and over the true
    posterior."""
    title = f"HMC (acceptance {toy.meta['acceptance']:.0%}) and mean-field VI"
    figure, axes = style.panels(2, 2, title, (3.8, 3.2))
    _surface(axes[0], toy, toy["risk"], "risk R", "Blues_r")
    _surface(
        axes[1],
        toy,
        _joint(toy, toy.meta["variances"][-1]),
        "posterior, relative to its peak",
        "Blues",
    )
    for panel in axes:
        dots = {"s": 9, "color": style.GREEN, "edgecolor": "white", "linewidth": 0.3}
        panel.scatter(*toy["draws"].T, label="HMC draws", **dots)  # type: ignore[arg-type]
        _rings(panel, toy["mfvi_mean"], toy["mfvi_scale"], style.ORANGE, "mean-field, 1 and 2 sd")
        panel.plot(*toy["start"], "*", color=style.PINK, markersize=12, label="start")
    figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center", ncols=3)
    return figure
