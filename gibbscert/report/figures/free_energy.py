"""Draw the free energy F = -log Z between its lower and upper limits."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure

from gibbscert.report.figures import style
from gibbscert.report.wording import confidence, rounded_up

RULES = {"trapezium": "trapezium", "corrected": "corrected rule"}


def both_sides(content: Mapping[str, Any]) -> Figure:
    """Return the figure of F's limits and estimates, from the content of gibbs/free_energy.json."""
    figure, [axes] = style.panels(
        1, 1, f"{content['experiment']}: −log Z from both sides", (5.8, 2.6)
    )
    failed = content["status"] == "failed_diagnostics"
    band = f"{-rounded_up(-content['lower'], 1):,} to {rounded_up(content['upper'], 1):,}, "
    band += "but the chains failed" if failed else f"at {confidence(content['delta'])}"
    colour = style.RED if failed else style.GREEN
    axes.axvspan(content["lower"], content["upper"], color=colour, alpha=0.2, label=band)
    labels: list[str] = []
    for direction, works in content["works"].items():
        finite = [work for work in works if work is not None]
        axes.plot(finite, [len(labels)] * len(finite), "o", color=style.GREEN)
        labels.append(f"{direction} paths of {content['steps']:,} steps")
    for rule, label in RULES.items():
        each, place = content["integrals"][rule], len(labels)
        for error, width, name in (
            (2 * each["mcse"], 3, "± 2 MCSE"),
            (2 * each["mcse"] + each["discretisation_error"], 1, "and the discretisation error"),
        ):
            ends = each["value"] - error, each["value"] + error
            first = name if rule == "trapezium" else ""
            axes.hlines(place, *ends, color=style.BLUE, linewidth=width, label=first)
        axes.plot(each["value"], place, "o", color="black")
        labels.append(label)
    axes.set_yticks(range(len(labels)), labels)
    axes.set(xlabel="nats", ylim=(len(labels) - 0.5, -0.5))
    figure.legend(loc="outside lower center", ncols=3)
    return figure
