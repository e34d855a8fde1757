"""Draw certificates: along the annealed path, side by side, and one by one."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter, ScalarFormatter

from gibbscert.certificate.claims import value_of
from gibbscert.certificate.schema import Certificate, model_claims
from gibbscert.measures.catalogue import measure_in
from gibbscert.report import comparison, wording
from gibbscert.report.figures import style

MOST_BARS = 30


def annealing(certificate: Certificate) -> Figure:
    """Return the bound and the errors at each checkpoint against β, with a star on the chosen
    network."""
    figure, [axes] = style.panels(
        1, 1, f"{certificate['experiment']}: along the annealed path", (5.6, 3.2)
    )
    section = certificate["methods"]["annealed"]
    for number in range(section["paths"]):
        points = [point for point in section["points"] if point["path"] == number]
        for label, colour, values in (
            ("certificate", style.GREEN, [point["value"] for point in points]),
            ("train error", style.BLUE, [point["train"]["zero_one"] for point in points]),
            ("test error", style.ORANGE, [point["test"].get("zero_one") for point in points]),
        ):
            if values and values[0] is not None:
                betas = [point["beta"] for point in points]
                axes.plot(betas, values, ".-", color=colour, label=None if number else label)
    best = value_of(wording.headline(certificate))
    label = f"annealed network: {wording.rounded_up(best).scaleb(2)}%"
    axes.plot(section["beta"], best, "*", color="black", markersize=10, label=label)
    axes.set_xscale("log", base=2)
    axes.set(xlabel="β", ylabel="0-1 loss", ylim=(0, None))
    axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend()
    return figure


def methods(results: Mapping[str, Certificate]) -> Figure:
    """Return a panel for each experiment, with a bar for each predictor's bound and a dot for its
    test error."""
    title = "0-1 kl certificates (pale: an estimate; hatched: failed diagnostics; dot: test error)"
    figure, axes = style.panels(len(results), 2, title, (7.0, 2.4))
    for panel, (name, certificate) in zip(axes, results.items(), strict=True):
        rows = comparison.predictor_rows(certificate)
        for place, row in enumerate(rows):
            bar = panel.barh(
                place,
                row["value"],
                color=style.METHOD_COLOURS.get(row["method"], "grey"),
                alpha=1 if row["status"] == "rigorous" else 0.45,
                hatch="///" if row["status"] == "failed_diagnostics" else None,
            )
            panel.bar_label(bar, [str(wording.rounded_up(row["value"]))], padding=3)
            if row["test"] is not None:
                panel.plot(row["test"], place, "o", color="black")
        missing = [
            label
            for key, label in comparison.COMPARED_METHODS.items()
            if key not in certificate["methods"]
        ]
        for place in range(len(rows), len(rows) + len(missing)):
            panel.text(0, place, " not run", va="center", color=style.GREY)
        labels = [row["label"] for row in rows] + missing
        panel.set_yticks(range(len(labels)), labels)
        panel.set(title=name, xlabel="0-1 loss", ylim=(len(labels) - 0.4, -0.6))
        panel.margins(x=0.15)
    return figure


def statements(certificate: Mapping[str, Any]) -> Figure:
    """Return bars for the bounds on shares of all rows or of a class, or else on a mean error."""
    bounded = [s for s in model_claims(certificate) if s["value"] is not None and "column" not in s]
    shown = ([each for each in bounded if measure_in(each).is_share] or bounded)[:MOST_BARS]
    title = f"Bounds at δ = {certificate['delta']:g} (dot: as seen on the rows)"
    figure, [axes] = style.panels(1, 1, title, (7.5, 0.8 + 0.3 * len(shown)))
    for place, each in enumerate(shown):
        colour = style.BLUE if each["side"] == "at_least" else style.ORANGE
        axes.barh(place, float(each["value"] or 0), color=colour)
        if (seen := measure_in(each).observed(each)) is not None:
            axes.plot(seen, place, "o", color="black")
    scope = wording.scope_in(certificate)
    names = [style.literal(wording.in_words(each, scope)) for each in shown]
    axes.set_yticks(range(len(shown)), names)
    axes.invert_yaxis()
    return figure
