"""Build a study's tables: its certificates, and its figures beside those of the thesis."""

import json
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from gibbscert.certificate.claims import find, loss_of, measure_of, risk_of, rows_of, value_of
from gibbscert.certificate.schema import Certificate, claims_of, sections_of
from gibbscert.report.comparison import COMPARED_METHODS, comparison_rows
from gibbscert.report.text import NONE, Table
from gibbscert.report.wording import STATUS_WORDS, rounded_up

# The thesis's figures as printed, misprints included. They are shown, and never computed with.
PUBLISHED: dict[str, Any] = json.loads(Path(__file__).with_suffix(".json").read_text("utf-8"))
Results = Mapping[str, Certificate]
STATUSES = {**STATUS_WORDS, "stuck": "stuck chains"}
_LOSSES = {"zero_one": "0-1", "cross_entropy": "cross-entropy"}
_COMPARED = ["experiment", "method", "quantity", "ours", "published", "difference", "status"]
_SOURCE = f"Published: {PUBLISHED['source']}."
_INTERVALS = {
    "kl_inverse": "kl-inverse interval",
    "asymptotic": "asymptotic interval",
    "sanity": "sanity check",
}
_TITLES = {
    "table_4_1": "Networks and their numbers of parameters",
    "table_4_2": "The inverse temperatures β",
    "table_4_3": "Losses, KL and certificates with the kl-inverse interval",
    "table_4_4": "Certificates with the kl-inverse and the asymptotic interval",
    "table_4_5": "Certificates with the sanity check",
    "table_4_6": "Full MNIST beside earlier work",
    "poster": "Errors, KL and certificates",
}
_HEADINGS = {
    "hidden": "Hidden layers",
    "published hidden": "Published hidden layers",
    "train": "Training error",
    "test": "Test error",
    "complexity": "Complexity (nats)",
    "published Gibbs": "Published (Gibbs)",
    "variant": "Formula as printed",
    "n": "n",
    "δ": "δ",
}
_NOTES = {
    "table_4_3": "Our KL/n is the estimate; the published one includes confidence slack.",
    "table_4_4": "Two published rows, Gibbs on mnist14_half and mean-field on mnist, disagree with "
    "the published Table 4.3.",
    "table_4_5": "The published figures have no Monte Carlo correction.",
}


def _quantity(column: str) -> str:
    """Return the name of a column in the thesis's tables, such as "kl kl_inverse zero_one", in
    words."""
    match column.split():
        case [bound, interval, loss]:
            return f"{_LOSSES[loss]} certificate, {bound.replace('lambda', 'λ')} bound, {interval}"
        case [part, loss]:
            return f"{part} {_LOSSES[loss]}"
    return {"kl_per_row": "KL/n", "lambda": "λ"}[column]


def _in_words(quantity: str) -> str:
    """Return what `_quantity` returns, without its keys."""
    *start, last = quantity.split(", ")
    words = ", ".join([*start, _INTERVALS.get(last, last)])
    return words.replace("train ", "training ").replace("0-1", "error")


def _table(
    title: str, columns: list[str], rows: list[list[str]], note: str = "", **own_headings: str
) -> Table:
    """Return the table, with the words that readers see in place of its keys."""
    cells = {key: {row[place] for row in rows} for place, key in enumerate(columns)}
    words = {
        "status": STATUSES,
        "quantity": {cell: _in_words(cell) for cell in cells.get("quantity", ())},
        "variant": {
            cell: cell.removeprefix("thesis").replace("_", " ").strip() or "all"
            for cell in cells.get("variant", ())
        },
        **{
            key: {cell: cell.strip("[]") or "none" for cell in cells.get(key, ())}
            for key in ("hidden", "published hidden")
        },
    }
    headings = {key: _HEADINGS.get(key, key.capitalize()) for key in columns}
    return Table(title, columns, rows, note, headings | own_headings, words)


def _of_thesis(name: str, columns: list[str], rows: list[list[str]], **headings: str) -> Table:
    """Return one of the thesis's tables. It cites the thesis only if it has a figure from it."""
    if all(row[columns.index("published")] == NONE for row in rows):
        return _table(_TITLES[name], columns, rows, **{"ours": "Value"} | headings)
    place = "the poster" if name == "poster" else f"Table 4.{name[-1]} of the thesis"
    note = f"{_NOTES.get(name, '')} {_SOURCE}".strip()
    return _table(f"{_TITLES[name]} ({place})", columns, rows, note, **headings)


def _ours(certificate: Certificate, method: str, column: str) -> tuple[str, str]:
    """Return our figure for a column of the thesis, and its status."""
    if method not in certificate["methods"]:
        return NONE, NONE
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
        case ["lambda"]:
            value = section["lambda"]
        case _:  # a trapezium over β = 0 and 1 alone is no estimate of the KL
            lacks_ladder = method == "gibbs" and len(section["nodes"]) < 3
            value = None if lacks_ladder else section["kl"] / certificate["n"]
    return (NONE, NONE) if value is None else (f"{value:.4f}", status)


def _beside(ours: str, published: float | None) -> list[str]:
    if published is None:
        return [ours, NONE, NONE]
    difference = NONE if ours == NONE else f"{float(ours) - published:+.4f}"
    return [ours, f"{published:.4f}", difference]


def _compared(name: str, results: Results) -> Iterator[list[str]]:
    """Yield a row for each figure in the thesis's table `name`, with ours beside it."""
    columns, published = PUBLISHED[name]["columns"], PUBLISHED[name]["rows"]
    for experiment, certificate in results.items():
        if name == "table_4_6" and experiment not in published:
            continue
        for method in next(iter(published.values())):
            values = published.get(experiment, {}).get(method, [None] * len(columns))
            for column, value in zip(columns, values, strict=True):
                ours, status = NONE, "published only"
                if method in COMPARED_METHODS:
                    ours, status = _ours(certificate, method, column)
                if status == NONE or (ours == NONE and value is None):
                    continue
                start = [experiment, COMPARED_METHODS.get(method, method), _quantity(column)]
                yield [*start, *_beside(ours, value), status]


def _hidden(model: Mapping[str, Any]) -> str:
    return "own module" if model.get("factory") else str(model["hidden"])


def _architectures(results: Results) -> Table:
    """Return the table of each experiment's hidden layers and number of parameters, beside the
    thesis's."""
    rows = []
    for name, certificate in results.items():
        ours, theirs = certificate["prior"], PUBLISHED["table_4_1"].get(name)
        cells = [name, _hidden(ours["model"]), str(ours["parameters"])]
        cells += [str(theirs["widths"][1:-1]), str(theirs["parameters"])] if theirs else [NONE] * 2
        rows.append([*cells, str(ours["parameters"] - theirs["parameters"]) if theirs else NONE])
    columns = ["experiment", "hidden", "parameters", "published hidden", "published", "difference"]
    return _of_thesis("table_4_1", columns, rows, published="Published parameters")


def _ladders(results: Results) -> Table:
    """Return the table of the βs at which each experiment's chains ran, beside the thesis's."""

    def listed(betas: Any) -> str:
        return " ".join(f"{beta:g}" for beta in sorted(betas))

    rows = []
    for name, certificate in results.items():
        if "gibbs" not in certificate["methods"]:
            continue
        nodes = certificate["methods"]["gibbs"]["nodes"]
        ours, theirs = {node["beta"] for node in nodes}, set(PUBLISHED["table_4_2"].get(name, []))
        change = (
            f"added: {listed(ours - theirs) or 'none'}; left out: {listed(theirs - ours) or 'none'}"
        )
        rows.append([name, listed(ours), listed(theirs) or NONE, change if theirs else NONE])
    columns = ["experiment", "ours", "published", "difference"]
    return _of_thesis("table_4_2", columns, rows, ours="Values of β")


def complexity_of(entry: Mapping[str, Any]) -> float | None:
    """Return the complexity or the KL, in nats. A bound from held-out rows has none."""
    return None if entry["method"] == "holdout" else float(entry["divergence"])


def _certificates(results: Results) -> Table:
    """Return the table of each method's certificate, without the thesis's figures."""

    def cells(name: str, row: Any) -> dict[str, str]:
        """Return the cells for one bound of the experiment `name`, by their columns."""
        nats = complexity_of(row)
        return {
            "experiment": name,
            "method": row["label"],
            "n": str(results[name]["n"] if row["measure"] == "balanced_error" else rows_of(row)),
            "error": f"{risk_of(row) if row['method'] == 'holdout' else row['train']:.4f}",
            "test error": NONE if row["test"] is None else f"{row['test']:.4f}",
            "complexity": NONE if nats is None else str(rounded_up(nats, 1)),
            "certificate": str(rounded_up(row["value"])),
            "δ": f"{results[name]['delta']:g}",
            "status": row["status"],
        }

    rows = [cells(name, row) for name in results for row in comparison_rows(results[name])]
    columns = [key for key in next(iter(rows), ()) if any(row[key] != NONE for row in rows)]
    note = (
        "The error is measured on the n rows that the certificate rests on. A certificate bounds "
        "the true error, and is rounded up. Each rigorous one holds with probability 1 − δ on its "
        "own."
    )
    return _table("Certificates", columns, [[row[key] for key in columns] for row in rows], note)


def _all_methods(results: Results) -> Table:
    """Return the table of each method's bound on the error. The published Gibbs bound stands beside
    it if any experiment is one of the thesis's."""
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
    return _table("Each method's bound on the error", columns, rows, _SOURCE, ours="Certificate")


def _corrections(results: Results) -> Table:
    """Return the table that sets each figure by the thesis's printed formulas beside the corrected
    bound from the same chains."""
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
    columns = ["experiment", "variant", "quantity", "corrected", "as printed", "difference"]
    note = "Both columns use the same chains. A figure by the formulas as printed is no bound."
    title = "The effect of each correction to the thesis's formulas"
    return _table(title, columns, rows, note if rows else "It needs thesis_arithmetic: true.")


def all_tables(results: Results) -> dict[str, Table]:
    """Return the tables by file name. They have rows only for what was run."""
    compared = {
        name: _of_thesis(name, _COMPARED, list(_compared(name, results)))
        for name in _TITLES
        if "columns" in PUBLISHED[name]
    }
    return {
        "table_4_1": _architectures(results),
        "table_4_2": _ladders(results),
        **compared,
        "methods": _all_methods(results),
        "corrections": _corrections(results),
        "certificates": _certificates(results),
    }
