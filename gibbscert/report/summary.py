"""What a finished run prints."""

from collections.abc import Iterable
from pathlib import Path

from gibbscert.artifacts.certificate import read_certificate
from gibbscert.report import wording

MOST_CLASSES = 20  # that get a line each


def _by_class(certificate: wording.Certificate) -> list[str]:
    if not (entries := wording.class_entries(certificate)):
        return []
    *classes, balanced = entries
    lines = [
        f"  {wording.percent(entry['value']):>7}  at most, in class {entry['class']!r} "
        f"({round(entry['risk'] * entry['n']):,} of {entry['n']:,} wrong)"
        for entry in classes
    ]
    if len(lines) > MOST_CLASSES:
        lines = [f"  The bounds of the {len(lines)} classes are in certificate.json."]
    return [
        f"{wording.all_at_once(certificate)}, all of these hold at once for that network:",
        *lines,
        f"  {wording.percent(balanced['value']):>7}  at most, averaged over the classes",
        "",
    ]


def summary(certificate: wording.Certificate) -> str:
    lines = [
        f"{certificate['experiment']}: n = {certificate['n']}, δ = {certificate['delta']:g}",
        wording.guarantee(certificate),
        f"{wording.bound_name(certificate)} {wording.baseline(certificate)}",
        "",
        *_by_class(certificate),
        f"  {'0-1 loss':<33}{'certificate':>12}{'train':>8}{'test':>8}  status",
    ]
    for row in wording.comparison_rows(certificate):
        test = "none" if row["test"] is None else f"{row['test']:.4f}"
        figures = f"{wording.rounded_up(row['value']):>12}{row['train']:>8.4f}{test:>8}"
        lines.append(f"  {row['label']:<33}{figures}  {row['status']}")
    lines += ["", "Each line holds at δ on its own; the least of them does not."]
    lines += filter(None, [wording.delivery(certificate), wording.learnt_mean(certificate)])
    compared = certificate.get("comparison", {})
    for gap in compared.get("tightness_gap", []):
        if (gap["loss"], gap["bound"], gap["interval"]) == ("zero_one", "kl", "asymptotic"):
            lines.append(f"Tightness gap, asymptotic: {gap['value']:.4f} ({gap['status']}).")
    lines += filter(None, [wording.free_energy(certificate)])
    if certificate["candidates"] > 1:
        payer = "The annealed bound" if certificate.get("delivered") == "holdout" else "The bound"
        lines.append(f"{payer} pays for the choice among {certificate['candidates']} candidates.")
    if tries := certificate.get("tries"):
        lines.append(f"This folder has shown {len(tries)} tries on these rows.")
    lines += [f"Note: {note}" for note in certificate["data"]["notes"]]
    lines += [f"Warning: {warning}" for warning in certificate["warnings"]]
    return "\n".join(map(wording.printable, lines))


def summaries(outputs: Iterable[Path]) -> str:
    """Of the certificates among `outputs`; a combined one stands for its parts."""
    files = {path for path in outputs if path.name == "certificate.json" and path.is_file()}
    chosen = (path for path in files if path.parent.parent / path.name not in files)
    own = sorted(path for path in chosen if not path.is_relative_to("results/sweeps"))
    return "".join(f"\n{summary(read_certificate(path))}\nDetails: {path}\n" for path in own)
