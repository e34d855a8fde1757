"""Draw a sweep: each measure against its first key, with a line for each value of the other
keys."""

from collections.abc import Mapping, Sequence
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from gibbscert.report.figures import style
from gibbscert.report.sweeps import SD, Sweep, key_in_words, keys_of, settings_in_words, values_of

_MEASURES = {
    "certificate": "0-1 certificate",
    "train_cross_entropy": "train cross-entropy",
    "train_zero_one": "train error",
    "test_zero_one": "test error",
    "complexity": "complexity",
    "acceptance": "acceptance",
    "ess": "ESS of the loss",
    "mcse": "MCSE of the loss",
}
Row = Mapping[str, Any]
NAN = float("nan")


def _line(axes: Axes, places: Sequence[Any], rows: Sequence[Row], name: str, label: str) -> None:
    """Draw the measure `name` of a sweep's rows, and mark the runs that failed or were stuck."""
    shown = [row["status"] != "stuck" or name == "acceptance" for row in rows]
    pairs = zip(rows, shown, strict=True)
    values = [row[name] if show and row[name] is not None else NAN for row, show in pairs]
    [line] = axes.plot(places, values, "o-", label=label or None)
    if any(sds := [row.get(name + SD) or 0 for row in rows]):
        axes.errorbar(places, values, sds, fmt="none", color=line.get_color(), capsize=2)
    if failed := [k for k, r in enumerate(rows) if r["status"] in ("failed_diagnostics", "stuck")]:
        marked = [places[k] for k in failed], [values[k] for k in failed]
        axes.plot(
            *marked,
            "o",
            label="failed diagnostics",
            color=line.get_color(),
            markerfacecolor="white",
        )
    style.mark_stuck(axes, [x for x, r in zip(places, rows, strict=True) if r["status"] == "stuck"])


def sweep(content: Sweep) -> Figure:
    """Return the figure of a sweep, such as Figs 4.5 and 4.6 of the thesis. An error bar is the
    standard deviation over the seeds."""
    rows, keys = content["rows"], list(map(key_in_words, keys_of(content)))
    names = [name for name in _MEASURES if any(row.get(name) is not None for row in rows)]
    title = f"{content['experiment']}: the effect of {', '.join(keys) or 'the seed'}"
    figure, axes = style.panels(len(names), 2 if len(names) == 4 else 3, title)
    values = [values_of(content, row) or [None] for row in rows]
    numeric = all(type(first) in (int, float) for first, *_ in values)
    settings = [each or ["all seeds"] for each in settings_in_words(content)]
    lines: dict[str, list[tuple[Any, Row]]] = {}
    for (first, *others), (number, *_), row in zip(settings, values, rows, strict=True):
        label = ", ".join(f"{key} = {value}" for key, value in zip(keys[1:], others, strict=True))
        place = number if numeric else style.literal(first)
        lines.setdefault(style.literal(label), []).append((place, row))
    for panel, name in zip(axes, names, strict=True):
        for label, points in lines.items():
            _line(panel, [x for x, _ in points], [row for _, row in points], name, label)
        panel.set(xlabel=style.literal(next(iter(keys), "")), ylabel=_MEASURES[name])
        panel.margins(x=0.05 if numeric else 0.25)
    handles, labels = axes[0].get_legend_handles_labels()
    if legend := dict(zip(labels, handles, strict=True)):
        width, height = figure.get_size_inches()
        figure.set_size_inches(width, height + 0.17 * len(legend))
        figure.legend(legend.values(), legend, loc="outside lower center")
    return figure
