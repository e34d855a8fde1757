"""Define the look that all figures share."""

import io
import math
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure

# Okabe and Ito's palette, which readers with colour blindness can tell apart.
BLUE, ORANGE, GREEN, PINK, RED, GREY = (
    "#0072B2",
    "#E69F00",
    "#009E73",
    "#CC79A7",
    "#D55E00",
    "#666666",
)
METHOD_COLOURS = {"annealed": GREEN, "gibbs": BLUE, "mfvi": ORANGE}
STYLE: dict[Any, Any] = {
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": f"cycler(color={[BLUE, ORANGE, GREEN, PINK, RED, GREY]})",
    "lines.linewidth": 1.3,
    "lines.markersize": 4,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "savefig.dpi": 180,
    "pdf.fonttype": 42,
}


class _Shown(Figure):
    """A figure that a notebook shows, although pyplot was never imported."""

    def _repr_png_(self) -> bytes:
        return png(lambda: self)


def styled(draw: Callable[[], Figure]) -> Figure:
    with matplotlib.rc_context(STYLE):
        return draw()


def png(draw: Callable[[], Figure]) -> bytes:
    with matplotlib.rc_context(STYLE), io.BytesIO() as picture:
        draw().savefig(picture, format="png")
        return picture.getvalue()


def literal(text: object) -> str:
    """Return the text escaped, so that matplotlib does not read it as mathematics."""
    return str(text).replace("$", r"\$")


def panels(
    count: int, columns: int, title: str = "", size: tuple[float, float] = (2.9, 2.3)
) -> tuple[Figure, list[Axes]]:
    """Return a figure and its `count` axes, in so many columns. `size` is one panel's, in
    inches."""
    rows, columns = math.ceil(count / columns), min(count, columns)
    figure = _Shown(figsize=(size[0] * columns, size[1] * rows + 0.3), layout="constrained")
    figure.suptitle(literal(title))
    return figure, [figure.add_subplot(rows, columns, k + 1) for k in range(count)]


def notice(axes: Axes, text: str) -> None:
    axes.text(
        0.5, 0.5, literal(text), ha="center", va="center", color=GREY, transform=axes.transAxes
    )
    axes.set(xticks=[], yticks=[])


def beta_axis(axes: Axes, betas: Sequence[float]) -> None:
    """Give the axes a logarithmic x axis for β, with room for β = 0."""
    first = 10 ** math.floor(math.log10(min(beta for beta in betas if beta > 0)))
    axes.set_xscale("symlog", linthresh=first, linscale=0.5)
    axes.set(xlabel="β", xlim=(-0.2 * first, 1.4))


def mark_stuck(axes: Axes, places: Sequence[Any]) -> None:
    """Draw a dotted vertical line, labelled "stuck", at each place whose chains did not move."""
    for place in places:
        axes.axvline(place, color=RED, linewidth=0.8, linestyle=":")
        where = axes.get_xaxis_transform()
        axes.text(
            place, 0.97, "stuck", color=RED, rotation=90, ha="right", va="top", transform=where
        )
