"""Draw the Gibbs chains' traces, diagnostics and calibration, and the integrand of −log Z."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gibbscert.report.figures import style

Diagnostics = Mapping[str, Any]
Node = Mapping[str, Any]


def traces(name: str, losses: Mapping[float, np.ndarray]) -> Figure:
    """Return the chains' traces (Fig 4.4 of the thesis), from each β's training loss as [draws,
    chains]."""
    figure, axes = style.panels(
        len(losses), 4, f"{name}: train cross-entropy after warm-up", (2.5, 1.8)
    )
    for panel, (beta, values) in zip(axes, losses.items(), strict=True):
        panel.plot(np.arange(len(values)), values, linewidth=0.6, alpha=0.85)
        panel.axhline(values.mean(), color="black", linewidth=0.9)
        stuck = int((np.ptp(values, axis=0) == 0).sum())
        title = f"β = {beta:g}" + (f": {stuck} stuck" if stuck else "")
        panel.set_title(title, color=style.RED if stuck else "black")
    figure.supxlabel("draw (one colour per chain; the mean in black)", fontsize=9)
    return figure


def _against_beta(axes: Axes, nodes: Sequence[Node], key: str, label: str) -> None:
    """Plot the diagnostic `key` against β, and mark the βs whose chains failed or were stuck."""
    moving = [node for node in nodes if not node["stuck_chains"] and node[key] is not None]
    axes.plot([node["beta"] for node in moving], [node[key] for node in moving], "o-")
    if failed := [node for node in moving if not node["passed"]]:
        places = [node["beta"] for node in failed], [node[key] for node in failed]
        axes.plot(*places, "x", color=style.RED, markersize=8, label="failed diagnostics")
    style.mark_stuck(axes, [node["beta"] for node in nodes if node["stuck_chains"]])
    style.beta_axis(axes, [node["beta"] for node in nodes])
    axes.set_ylabel(label)


def _rhat_histograms(axes: Axes, nodes: Sequence[Node], key: str, what: str) -> None:
    """Draw a histogram of R̂ for each β, over the weights or the predictions."""
    axes.set_title(f"$\\hat R$ of each {what}")
    if nodes[0][key] is None:
        style.notice(axes, "needs two or more chains")
        return
    colours = colormaps["viridis"](np.linspace(0, 0.9, len(nodes)))
    for node, colour in zip(nodes, colours, strict=True):
        counts, label = np.array(node[key]["counts"]), f"β = {node['beta']:g}"
        label += " (stuck)" if node["stuck_chains"] else ""
        axes.stairs(counts / counts.sum(), color=colour, label=label, linewidth=1.2)
    edges = [f"{edge:g}" for edge in nodes[0][key]["edges"]]
    axes.set_xticks(range(len(edges) + 1), [f"≤{edges[0]}", *edges[1:], "∞"], rotation=90)
    axes.set(xlabel="$\\hat R$ (unequal bins)", ylabel="share")


def diagnostics(name: str, report: Diagnostics) -> Figure:
    """Return the chains' acceptance, ESS, MCSE and R̂ against β (Figs 4.7 to 4.12 of the
    thesis)."""
    figure, axes = style.panels(6, 3, f"{name}: diagnostics of the chains", (3.3, 2.5))
    nodes, limits = report["nodes"], report["limits"]
    labels = {"acceptance": "acceptance", "ess": "ESS of the loss", "mcse": "MCSE of the loss"}
    for panel, (key, label) in zip(
        axes, {**labels, "rhat": "$\\hat R$ of the loss"}.items(), strict=False
    ):
        _against_beta(panel, nodes, key, label)
    axes[0].set_ylim(0, 1.05)
    for panel, limit in ((axes[1], limits["min_ess"]), (axes[3], limits["max_rhat"])):
        panel.axhline(limit, color=style.GREY, linestyle="--", linewidth=0.8, label="limit")
    axes[1].set_yscale("log")
    axes[2].set_yscale("log")
    axes[3].legend()
    _rhat_histograms(axes[4], nodes, "rhat_weights", "weight")
    _rhat_histograms(axes[5], nodes, "rhat_predictions", "prediction")
    if nodes[0]["rhat_weights"]:
        figure.legend(*axes[5].get_legend_handles_labels(), loc="outside right lower")
    return figure


def calibration(reports: Mapping[str, Diagnostics | None]) -> Figure:
    """Return each experiment's expected calibration error against β (Fig 4.13 of the thesis)."""
    figure, axes = style.panels(len(reports), 3, "Expected calibration error", (3.6, 2.5))
    for panel, (name, report) in zip(axes, reports.items(), strict=True):
        panel.set_title(name)
        if report is None:
            style.notice(panel, "Gibbs chains not run")
            continue
        _against_beta(panel, report["nodes"], "ece", "ECE")
        panel.set_ylim(bottom=0)
        if panel.get_legend_handles_labels()[0]:
            panel.legend()
    return figure


def integrand(name: str, report: Diagnostics) -> Figure:
    """Return g(β) with its trapezia, on a linear axis, where the area is −log Z, and on a
    logarithmic one."""
    figure, axes = style.panels(2, 2, f"{name}: the integrand of −log Z", (4.0, 2.9))
    nodes = report["nodes"]
    betas = np.array([node["beta"] for node in nodes])
    g, error = (np.array([node["potential"][key] for node in nodes]) for key in ("mean", "mcse"))
    fine = np.union1d(betas, np.geomspace(betas[1] / 100, 1, 300))
    failed = np.array([not node["passed"] for node in nodes])
    for panel in axes:
        panel.fill_between(fine, np.interp(fine, betas, g), alpha=0.2, label="trapezia")
        panel.vlines(betas, 0, g, linewidth=0.5)
        panel.step(betas, g, where="post", color=style.GREY, linewidth=0.8, label="left sum")
        panel.errorbar(
            betas, g, 2 * error, fmt="o", color=style.BLUE, capsize=2, label="g ± 2 MCSE"
        )
        if failed.any():
            panel.plot(
                betas[failed],
                g[failed],
                "x",
                color=style.RED,
                markersize=8,
                label="failed diagnostics",
            )
        style.mark_stuck(panel, [node["beta"] for node in nodes if node["stuck_chains"]])
        panel.set(xlabel="β", ylabel="g(β), the mean of U (nats)")
    axes[0].set_ylim(bottom=0)
    axes[0].legend()
    style.beta_axis(axes[1], betas.tolist())
    axes[1].set(yscale="log", ylim=(0.7 * max(g.min(), 1e-3), 1.4 * max(g.max(), 1e-3)))
    return figure
