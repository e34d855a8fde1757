"""What a finished run prints. It fits on one screen; the report and certificate.json have all."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from gibbscert.base.held_out import held_out_rows
from gibbscert.certificate.claims import find, value_of
from gibbscert.certificate.schema import Certificate, claims_of, read_certificate
from gibbscert.report import statements, verdicts, wording

MOST_CLASSES = 4  # that get a line each
MOST_ABOUT_CHAINS = 1  # warnings; there may be two for every β
ABOUT_CHAINS = ("β = ", "Between β = ", "g(β) ")


def _by_class(certificate: Certificate) -> list[str]:
    if not (entries := wording.class_entries(certificate)):
        return []
    *classes, balanced = entries
    opening, shown = f"{wording.all_at_once(certificate)}, for all classes at once:", classes
    if len(classes) > MOST_CLASSES:
        opening = f"{opening[:-1]}; the worst of {len(classes)}:"
        shown = [max(classes, key=value_of)]
    lines = [
        f"  {wording.percent(value_of(entry)):>7}  at most, in class {entry['class']!r} "
        f"({round(entry['sum']):,} of {entry['count']:,} wrong)"
        for entry in shown
    ]
    apart = ", as a statement of its own" if balanced.get("joint") else ""
    mean = f"  {wording.percent(value_of(balanced)):>7}  at most, averaged over the classes{apart}"
    return [opening, *lines, mean]


def _main_rows(certificate: Certificate) -> list[dict[str, Any]]:
    """Each method's first, and its balanced error's if that was aimed at."""
    first: dict[tuple[str, bool], dict[str, Any]] = {}
    for row in wording.comparison_rows(certificate):
        first.setdefault((row["method"], row["measure"] == "balanced_error"), row)
    return list(first.values())


def _warnings(certificate: Certificate) -> list[str]:
    of_chains = [each for each in certificate["warnings"] if each.startswith(ABOUT_CHAINS)]
    of_chains.sort(key=lambda each: not each.startswith("β = 1 "))  # every Gibbs entry rests on it
    hidden = of_chains[MOST_ABOUT_CHAINS:]
    shown = [each for each in certificate["warnings"] if each not in hidden]
    return shown + [f"{len(hidden)} more about the chains are in the certificate."] * bool(hidden)


def _claims(certificate: Certificate) -> list[str]:
    if "statements" in certificate:
        held_out = wording.headline(certificate)["method"] == "holdout"
        basis = f"They rest on {held_out_rows(certificate['n']):,} held out. " * held_out
        return [
            *statements.lines(certificate, MOST_CLASSES),
            (basis + wording.baseline(certificate)).strip(),
        ]
    bound = f"{wording.bound_name(certificate)} {wording.baseline(certificate)}"
    return [wording.guarantee(certificate), bound, *_by_class(certificate)]


def _comparison(certificate: Certificate) -> list[str]:
    rows = [row for row in wording.predictor_rows(certificate) if row.get("variant") != "weighted"]
    if "statements" in certificate and len(rows) < 2:
        return []
    lines = ["", f"  {'0-1 loss':<26}{'certificate':>12}{'train':>8}{'test':>8}  status"]
    for row in rows:
        test = "none" if row["test"] is None else f"{row['test']:.4f}"
        figures = f"{wording.rounded_up(row['value']):>12}{row['train']:>8.4f}{test:>8}"
        lines.append(f"  {row['label']:<26}{figures}  {row['status']}")
    return [*lines, "", wording.among_figures([certificate])]


def summary(certificate: Certificate) -> str:
    lines = [
        f"{certificate['experiment']}: n = {certificate['n']}, δ = {certificate['delta']:g}",
        *_claims(certificate),
        *_comparison(certificate),
    ]
    remarks = wording.drawn_networks, wording.tightness_gap, wording.delivery, wording.learnt_mean
    lines += filter(None, (remark(certificate) for remark in remarks))
    if certificate["candidates"] > 1:
        held_out = wording.headline(certificate)["bound"] == "binomial"
        payer = "The annealed bound" if held_out and "delivered" in certificate else "The bound"
        lines.append(f"{payer} pays for the choice among {certificate['candidates']} candidates.")
    if tries := certificate.get("tries"):
        lines.append(f"This folder has shown {len(tries)} tries on these rows.")
    lines += [f"Note: {note}" for note in certificate["data"]["notes"]]
    lines += [f"Warning: {warning}" for warning in _warnings(certificate)]
    lines += verdicts.lines(certificate)
    return "\n".join(map(wording.printable, lines))


def _overview(certificates: Mapping[Path, Certificate]) -> str:
    """A line for each, with the figure that each method leads with."""
    marks = {"rigorous": " ", "estimate": "~", "failed_diagnostics": "!", "unpaid_tries": "!"}
    rows = {
        path: {row["method"]: row for row in _main_rows(each) if row.get("variant") != "balanced"}
        for path, each in certificates.items()
    }
    methods = list(dict.fromkeys(method for each in rows.values() for method in each))
    width = max(len("experiment"), *(len(each["experiment"]) for each in certificates.values()))
    lines = [
        "With probability at least 1 − δ, the true error is at most:",
        "",
        f"  {'experiment':<{width}}{'δ':>7}{''.join(f'{m:>10} ' for m in methods)} warnings",
    ]
    for path, certificate in certificates.items():
        figures = {
            method: f"{wording.rounded_up(row['value'])}{marks[row['status']]}"
            for method, row in rows[path].items()
        }
        cells = "".join(f"{figures.get(method, ''):>11}" for method in methods)
        start = f"  {certificate['experiment']:<{width}}{certificate['delta']:>7g}"
        lines.append(f"{start}{cells}{len(certificate['warnings']):>9}")
    lines += [
        "",
        "~ is an estimate. Do not quote a figure with !: its warnings say why.",
        wording.among_figures(certificates.values()),
    ]
    if any(find(claims_of(each), "gibbs", variant="drawn") for each in certificates.values()):
        lines.append(
            "A Gibbs figure is about the networks that were drawn and kept, and no others."
        )
    for each in certificates.values():
        lines += [f"{each['experiment']}: {line}" for line in verdicts.lines(each)]
    lines.append("Details and warnings: each experiment's certificate.json, and the report.")
    return "\n".join(map(wording.printable, lines))


def summaries(outputs: Iterable[Path]) -> str:
    """Of the certificates among `outputs`; a combined one stands for its parts."""
    files = {path for path in outputs if path.name == "certificate.json" and path.is_file()}
    chosen = (path for path in files if path.parent.parent / path.name not in files)
    own = sorted(path for path in chosen if not path.is_relative_to("results/sweeps"))
    certificates = {path: read_certificate(path) for path in own}
    if len(certificates) > 1:
        return f"\n{_overview(certificates)}\n"
    return "".join(f"\n{summary(each)}\nDetails: {path}\n" for path, each in certificates.items())
