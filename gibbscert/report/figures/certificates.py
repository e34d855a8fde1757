"""Figures of certificates: along the annealing path, side by side, and over a sweep."""

from collections.abc import Mapping
from typing import Any

from matplotlib.figure import Figure
from matplotlib.ticker import NullFormatter, PercentFormatter, ScalarFormatter

from gibbscert.report import wording
from gibbscert.report.figures import style

_SWEPT = {
    "certificate": "0-1 certificate",
    "train_cross_entropy": "train cross-entropy",
    "train_zero_one": "train error",
    "test_zero_one": "test error",
    "acceptance": "acceptance",
    "ess": "ESS of the loss",
    "mcse": "MCSE of the loss",
}


def annealing(certificate: wording.Certificate) -> Figure:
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
    best = wording.headline(certificate)["value"]
    label = f"annealed network: {wording.rounded_up(best).scaleb(2)}%"
    axes.plot(section["beta"], best, "*", color="black", markersize=10, label=label)
    axes.set_xscale("log", base=2)
    axes.set(xlabel="β", ylabel="0-1 loss", ylim=(0, None))
    axes.xaxis.set(major_formatter=ScalarFormatter(), minor_formatter=NullFormatter())
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.legend()
    return figure


def methods(results: Mapping[str, wording.Certificate]) -> Figure:
    title = "0-1 kl certificates (pale: an estimate; hatched: failed diagnostics; dot: test error)"
    figure, axes = style.panels(len(results), 2, title, (7.0, 3.4))
    for panel, (name, certificate) in zip(axes, results.items(), strict=True):
        rows = wording.comparison_rows(certificate)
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
            for key, label in wording.COMPARED_METHODS.items()
            if key not in certificate["methods"]
        ]
        for place in range(len(rows), len(rows) + len(missing)):
            panel.text(0, place, " not run", va="center", color=style.GREY)
        labels = [row["label"] for row in rows] + missing
        panel.set_yticks(range(len(labels)), labels)
        panel.set(title=name, xlabel="0-1 loss", ylim=(len(labels) - 0.4, -0.6))
        panel.margins(x=0.15)
    return figure


def sweep(content: Mapping[str, Any]) -> Figure:
    """Figs 4.5 and 4.6, and any other sweep."""
    rows = content["rows"]
    keys = [key for key in _SWEPT if rows[0].get(key) is not None]
    figure, axes = style.panels(
        len(keys), 3, f"{content['experiment']}: the effect of {content['key']}"
    )
    try:
        places: list[Any] = [float(row["value"]) for row in rows]
    except (TypeError, ValueError):
        places = [style.literal(row["value"]) for row in rows]
    for panel, key in zip(axes, keys, strict=True):
        shown = [row["status"] != "stuck" or key == "acceptance" for row in rows]
        values = [row[key] if show else float("nan") for row, show in zip(rows, shown, strict=True)]
        panel.plot(places, values, "o-")
        failed = [k for k, r in enumerate(rows) if r["status"] in ("failed_diagnostics", "stuck")]
        if failed:
            marked = [places[k] for k in failed], [values[k] for k in failed]
            panel.plot(
                *marked, "o", color=style.BLUE, markerfacecolor="white", label="failed diagnostics"
            )
        style.mark_stuck(
            panel, [x for x, row in zip(places, rows, strict=True) if row["status"] == "stuck"]
        )
        panel.set(xlabel=style.literal(content["key"]), ylabel=_SWEPT[key])
    if axes[0].get_legend_handles_labels()[0]:
        figure.legend(*axes[0].get_legend_handles_labels(), loc="outside lower center")
    return figure
