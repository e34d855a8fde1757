"""The thesis's tables, with our figure, the published one and their difference in each row."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from gibbscert.certificate.claims import find, loss_of, measure_of, risk_of, rows_of, value_of
from gibbscert.certificate.schema import Certificate, claims_of, sections_of
from gibbscert.report.comparison import COMPARED_METHODS, comparison_rows
from gibbscert.report.text import Table
from gibbscert.report.wording import rounded_up

# The thesis's figures as printed, misprints included. They are shown, and never computed with.
PUBLISHED: dict[str, Any] = json.loads(Path(__file__).with_suffix(".json").read_text("utf-8"))
Results = Mapping[str, Certificate]
NOT_RUN, NONE = "not run", "n/a"
_LOSSES = {"zero_one": "0-1", "cross_entropy": "cross-entropy"}
_COMPARED = ["experiment", "method", "quantity", "ours", "published", "difference", "status"]
_SOURCE = f"Published: {PUBLISHED['source']}."
_TITLES = {
    "table_4_3": "Table 4.3: losses, KL and certificates with the kl-inverse interval",
    "table_4_4": "Table 4.4: the kl-inverse and the asymptotic interval",
    "table_4_5": "Table 4.5: the sanity bound",
    "table_4_6": "Table 4.6: full MNIST beside earlier work",
    "poster": "The poster's table",
}
_NOTES = {
    "table_4_3": "Our KL/n is the estimate; the published one includes confidence slack.",
    "table_4_4": "Two published rows, Gibbs on mnist14_half and mean-field on mnist, disagree with "
    "the published Table 4.3.",
    "table_4_5": "The published figures have no Monte Carlo correction.",
}


def _quantity(column: str) -> str:
    match column.split():
        case [bound, interval, loss]:
            return f"{_LOSSES[loss]} certificate, {bound.replace('lambda', 'λ')} bound, {interval}"
        case [part, loss]:
            return f"{part} {_LOSSES[loss]}"
    return {"kl_per_row": "KL/n", "lambda": "λ"}[column]


def _ours(certificate: Certificate | None, method: str, column: str) -> tuple[str, str]:
    """The figure and its status."""
    if certificate is None or method not in certificate["methods"]:
        return NOT_RUN, NOT_RUN
    section: Any = sections_of(certificate)[method]
    status = "failed_diagnostics" if section.get("failed_betas") else "measured"
    match column.split():
        case [bound, interval, loss]:
            entry = find(
                claims_of(certificate),
                method,
                bound=bound,
                interval=interval,
                measure=measure_of(loss),
            )
            return (str(rounded_up(value_of(entry))), entry["status"]) if entry else (NONE, NONE)
        case [part, loss]:
            value = section[part].get(loss)
        case _:
            value = section["lambda"] if column == "lambda" else section["kl"] / certificate["n"]
    return (NONE, NONE) if value is None else (f"{value:.4f}", status)


def _beside(ours: str, published: float | None) -> list[str]:
    if published is None:
        return [ours, NONE, NONE]
    difference = NONE if ours in (NOT_RUN, NONE) else f"{float(ours) - published:+.4f}"
    return [ours, f"{published:.4f}", difference]


def _names(results: Results, published: Mapping[str, Any]) -> list[str]:
    """The selected experiments, then the published ones that were not run."""
    return list({**results, **published})


def _compared(name: str, results: Results) -> Iterator[list[str]]:
    columns, published = PUBLISHED[name]["columns"], PUBLISHED[name]["rows"]
    for experiment in published if name == "table_4_6" else _names(results, published):
        for method in next(iter(published.values())):
            values = published.get(experiment, {}).get(method, [None] * len(columns))
            for column, value in zip(columns, values, strict=True):
                ours, status = NONE, "published only"
                if method in COMPARED_METHODS:
                    ours, status = _ours(results.get(experiment), method, column)
                start = [experiment, COMPARED_METHODS.get(method, method), _quantity(column)]
                yield [*start, *_beside(ours, value), status]


def _hidden(model: Mapping[str, Any]) -> str:
    return "own module" if model.get("factory") else str(model["hidden"])


def _architectures(results: Results) -> Table:
    rows = []
    for name in _names(results, PUBLISHED["table_4_1"]):
        ours = results[name]["prior"] if name in results else None
        theirs = PUBLISHED["table_4_1"].get(name)
        cells = [
            name,
            *([_hidden(ours["model"]), str(ours["parameters"])] if ours else [NOT_RUN] * 2),
        ]
        cells += [str(theirs["widths"][1:-1]), str(theirs["parameters"])] if theirs else [NONE] * 2
        rows.append(
            [*cells, str(ours["parameters"] - theirs["parameters"]) if ours and theirs else NONE]
        )
    columns = ["experiment", "hidden", "parameters", "published hidden", "published", "difference"]
    return Table("Table 4.1: networks and their numbers of parameters", columns, rows, _SOURCE)


def _ladders(results: Results) -> Table:
    def listed(betas: Any) -> str:
        return " ".join(f"{beta:g}" for beta in sorted(betas))

    rows = []
    for name in _names(results, PUBLISHED["table_4_2"]):
        gibbs = results[name]["methods"].get("gibbs") if name in results else None
        nodes = gibbs["nodes"] if gibbs else []
        ours, theirs = {node["beta"] for node in nodes}, set(PUBLISHED["table_4_2"].get(name, []))
        change = (
            f"added: {listed(ours - theirs) or 'none'}; left out: {listed(theirs - ours) or 'none'}"
        )
        rows.append(
            [
                name,
                listed(ours) or NOT_RUN,
                listed(theirs) or NONE,
                change if ours and theirs else NONE,
            ]
        )
    columns = ["experiment", "ours", "published", "difference"]
    return Table("Table 4.2: the values of β", columns, rows, _SOURCE)


def complexity_of(entry: Mapping[str, Any]) -> float | None:
    """C or the KL, in nats. A bound from held-out rows has none."""
    return None if entry["method"] == "holdout" else float(entry["divergence"])


def _certificates(results: Results) -> Table:
    """For a paper of the user's: nothing published stands beside it, and no column is empty."""

    def cells(name: str, row: Any) -> dict[str, str]:
        nats = complexity_of(row)
        return {
            "experiment": name,
            "method": row["label"],
            "n": str(results[name]["n"] if row["measure"] == "balanced_error" else rows_of(row)),
            "error": f"{risk_of(row) if row['method'] == 'holdout' else row['train']:.4f}",
            "test error": NONE if row["test"] is None else f"{row['test']:.4f}",
            "complexity": NONE if nats is None else f"{nats:.1f}",
            "certificate": str(rounded_up(row["value"])),
            "δ": f"{results[name]['delta']:g}",
            "status": row["status"],
        }

    rows = [cells(name, row) for name in results for row in comparison_rows(results[name])]
    columns = [key for key in next(iter(rows), ()) if any(row[key] != NONE for row in rows)]
    note = (
        "The error is on the n rows, the complexity in nats. A rigorous row holds at δ on its own."
    )
    return Table("Certificates", columns, [[row[key] for key in columns] for row in rows], note)


def _all_methods(results: Results) -> Table:
    if results.keys().isdisjoint(PUBLISHED["table_4_3"]["rows"]):
        return _certificates(results)
    rows, table = [], PUBLISHED["table_4_3"]
    column = table["columns"].index("kl kl_inverse zero_one")
    for name, certificate in results.items():
        thesis = table["rows"][name]["gibbs"][column] if name in table["rows"] else None
        for row in comparison_rows(certificate):
            errors = [
                NONE if row[part] is None else f"{row[part]:.4f}" for part in ("train", "test")
            ]
            figures = _beside(str(rounded_up(row["value"])), thesis)
            rows.append([name, row["label"], *errors, *figures, row["status"]])
    columns = [
        "experiment",
        "method",
        "train",
        "test",
        "ours",
        "published Gibbs",
        "difference",
        "status",
    ]
    return Table("0-1 kl certificates of all methods", columns, rows, _SOURCE)


def _corrections(results: Results) -> Table:
    rows = []
    for name, certificate in results.items():
        entries = claims_of(certificate)
        printed = [
            e for e in entries if e.get("variant", "").startswith("thesis") and e["bound"] == "kl"
        ]
        for entry in printed:
            ours = find(entries, "gibbs", interval=entry["interval"], measure=entry["measure"])
            assert ours is not None
            quantity = _quantity(f"kl {entry['interval']} {loss_of(entry)}")
            figures = _beside(str(rounded_up(value_of(ours))), value_of(entry))
            rows.append([name, entry["variant"], quantity, *figures])
        rows += [] if printed else [[name, *[NOT_RUN] * 5]]
    columns = ["experiment", "variant", "quantity", "corrected", "as printed", "difference"]
    note = "Needs thesis_arithmetic: true. Both columns use our chains; 'as printed' is no bound."
    return Table("The effect of each correction", columns, rows, note)


def all_tables(results: Results) -> dict[str, Table]:
    """By file name, from the combined certificates of the selected experiments."""
    compared = {
        name: Table(
            title,
            _COMPARED,
            list(_compared(name, results)),
            f"{_NOTES.get(name, '')} {_SOURCE}".strip(),
        )
        for name, title in _TITLES.items()
    }
    return {
        "table_4_1": _architectures(results),
        "table_4_2": _ladders(results),
        **compared,
        "methods": _all_methods(results),
        "corrections": _corrections(results),
        "certificates": _certificates(results),
    }
