"""Write the summary that a finished run or an audit prints. The page and certificate.json have the
rest."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from gibbscert.base.held_out import held_out_rows
from gibbscert.certificate.claims import Claim, find, is_met
from gibbscert.certificate.schema import (
    Certificate,
    claims_of,
    is_audit,
    model_claims,
    read_certificate,
)
from gibbscert.measures.catalogue import measure_in
from gibbscert.report import comparison, numbers, wording
from gibbscert.report.wording import AnyCertificate

# Of more classes or subgroups than these, only the worst is shown. A run's summary fits one screen.
MOST_OF_RUN, MOST_OF_AUDIT = 4, 30
MOST_ABOUT_CHAINS = 1  # warnings; there may be two for every β
ABOUT_CHAINS = ("β = ", "Between β = ", "g(β) ")


def _of_class(claim: Claim, units: str, remark: str) -> str:
    seen = f"{wording.seen_in(claim)} {units} wrong" if claim["count"] else "no row has that label"
    return f"  {wording.figure_of(claim):>7}  at most, in class {claim['class']!r} ({seen}{remark})"


def _by_class(certificate: AnyCertificate, most: int) -> list[str]:
    """Return the lines with each class's bound and the balanced one. Of more than `most` classes,
    only the worst is shown."""
    if not (claims := wording.class_claims(certificate)):
        return []
    *classes, balanced = claims
    chance, remark = wording.chance(certificate), ""
    opening = f"Separately, {chance[0].lower()}{chance[1:]}, the true error in every class is"
    if len(classes) > most:
        remark, classes = f"; the worst of {len(classes)}", [wording.worst(classes)]
    apart = ", as a statement of its own" if balanced.get("joint") else ""
    mean = f"  {wording.figure_of(balanced):>7}  at most, averaged over the classes{apart}"
    units = wording.units_of(certificate)
    return [f"{opening}:", *(_of_class(each, units, remark) for each in classes), mean]


def _family_of(claim: Claim) -> tuple[object, ...]:
    """Return what is the same for the claims that differ only in their class or subgroup."""
    return claim.get("column"), measure_in(claim)


def together_lines(certificate: AnyCertificate, claims: Sequence[Claim], most: int) -> list[str]:
    """Return the lines for `claims` that hold together, with the missed targets and the rule. Of
    more than `most` classes or subgroups, only the worst is shown."""
    families: dict[tuple[object, ...], list[Claim]] = {}
    for each in claims:
        if each["value"] is not None:
            families.setdefault(_family_of(each), []).append(each)
    chosen = [
        each
        for family in families.values()
        for each in ([wording.worst(family)] if len(family) > most else family)
    ]
    shown, scope = [], wording.scope_in(certificate)
    for interval in wording.intervals_of(chosen, scope):
        remarks = [wording.seen_in(interval.claim, wording.units_of(certificate))]
        if interval.is_target and all(map(is_met, interval.claims)):
            remarks.append("the target")
        if (size := len(families[_family_of(interval.claim)])) > most:
            remarks.append(f"the worst of {size}")
        shown.append(f"  {wording.stated(interval, scope)} ({'; '.join(remarks)})")
    stated = [f"{wording.opening(certificate)}:", *shown] if shown else []
    return [*wording.shortfalls(certificate), *stated, *wording.rule_sentences(certificate)]


def _claims(certificate: AnyCertificate, most: int) -> list[str]:
    if wording.hold_together(certificate):
        lines = together_lines(certificate, model_claims(certificate), most)
        return [*lines, *wording.effect_of_targets(certificate)]
    basis = f"{wording.evidence(certificate)} {wording.baseline(certificate)}".strip()
    return [wording.guarantee(certificate), basis, *_by_class(certificate, most)]


def verdict_lines(certificate: AnyCertificate) -> list[str]:
    """Return a line for each requirement, after one that says so if anything has failed."""
    return [each.text for each in wording.judgements(certificate)]


def _verdict(certificate: AnyCertificate) -> list[str]:
    """Return the paragraph that a summary opens with, if anything was required or has failed."""
    lines, conclusion = verdict_lines(certificate), wording.conclusion(certificate)
    if not lines and conclusion.passed is not False:
        return []
    first = [] if wording.has_failed(certificate) else [conclusion.text]
    return [*first, *lines, ""]


def _main_rows(certificate: Certificate) -> dict[str, dict[str, Any]]:
    """Return each method's first bound on the error and the whole Gibbs posterior's, by their
    headings in the overview."""
    first: dict[str, dict[str, Any]] = {}
    for row in comparison.comparison_rows(certificate):
        if row["measure"] != "balanced_error":
            is_whole = row.get("variant") == "range_once"
            first.setdefault("posterior" if is_whole else row["method"], row)
    return first


def _warnings(certificate: AnyCertificate) -> list[str]:
    """Return the warnings to print. Those about chains are cut to a few, among which β = 1 is kept
    first, and the rest are counted."""
    of_chains = [each for each in certificate["warnings"] if each.startswith(ABOUT_CHAINS)]
    of_chains.sort(key=lambda each: not each.startswith("β = 1 "))  # every Gibbs bound needs it
    hidden = of_chains[MOST_ABOUT_CHAINS:]
    shown = [each for each in certificate["warnings"] if each not in hidden]
    return shown + [f"{len(hidden)} more warnings about the chains are in the certificate."] * bool(
        hidden
    )


def _comparison(certificate: Certificate) -> list[str]:
    """Return the lines of the table that sets each predictor's bound beside its train and test
    error."""
    rows = [
        row for row in comparison.predictor_rows(certificate) if row.get("variant") != "weighted"
    ]
    if wording.hold_together(certificate) and len(rows) < 2:
        return []
    parts = ["train", "test"] if any(row["test"] is not None for row in rows) else ["train"]
    lines = ["", f"  {'error rate':<26}{'at most':>12}{''.join(f'{p:>8}' for p in parts)}  status"]
    for row in rows:
        errors = ("none" if row[part] is None else f"{row[part]:.4f}" for part in parts)
        figures = f"{wording.rounded_up(row['value']):>12}{''.join(f'{e:>8}' for e in errors)}"
        lines.append(f"  {row['label']:<26}{figures}  {wording.STATUS_WORDS[row['status']]}")
    return [*lines, "", comparison.among_figures([certificate])]


def _of_run(certificate: Any) -> list[str]:
    """Return the lines on a run's methods, which follow its claims."""
    lines, held_out = [], wording.headline(certificate)["method"] == "holdout"
    if wording.hold_together(certificate):
        rows = f"{held_out_rows(certificate['n']):,} held-out {wording.units_of(certificate)}"
        basis = f"They are computed on {rows}. " if held_out else ""
        lines.append((basis + wording.baseline(certificate)).strip())
    lines += _comparison(certificate)
    remarks = (
        comparison.drawn_networks,
        comparison.tightness_gap,
        comparison.network_in_use,
        comparison.learnt_mean,
    )
    lines += filter(None, (remark(certificate) for remark in remarks))
    if (candidates := certificate["candidates"]) > 1:
        bound = "The annealed bound" if held_out and "delivered" in certificate else "The bound"
        among = f"{candidates:,} candidate settings, such as layers or priors"
        lines.append(f"{bound} is corrected for the choice among {among}.")
    if tries := certificate.get("tries"):
        lines.append(f"This folder has recorded {len(tries)} different runs on these rows.")
    return lines


def summary(certificate: AnyCertificate) -> str:
    """Return the text that the commands print, and that a result shows in Python."""
    notes = [f"Note: {note}" for note in certificate["data"]["notes"]]
    name = wording.model_name(certificate)
    if is_audit(certificate):
        assumed = [f"Assumed: {sentence}" for sentence in certificate["assumptions"]]
        title = [f"Model: {name}"] if name else []
        lines = [*_claims(certificate, MOST_OF_AUDIT), "", *notes, *assumed]
    else:
        rows = numbers.counted(certificate["n"], wording.units_of(certificate))
        terms = f"n = {rows}, δ = {numbers.in_full(certificate['delta'])}"
        title = [f"{name or certificate['experiment']}: {terms}"]
        lines = [*_claims(certificate, MOST_OF_RUN), *_of_run(certificate), *notes]
    lines += [f"Warning: {warning}" for warning in _warnings(certificate)]
    return "\n".join(map(wording.printable, [*title, *_verdict(certificate), *lines]))


def _overview(certificates: Mapping[Path, Certificate]) -> str:
    """Return a line for each experiment, with the figures that each method leads with."""
    marks = {"rigorous": " ", "estimate": "~", "failed_diagnostics": "!", "unpaid_tries": "!"}
    rows = {path: _main_rows(each) for path, each in certificates.items()}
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
        start = f"  {certificate['experiment']:<{width}}{numbers.in_full(certificate['delta']):>7}"
        lines.append(f"{start}{cells}{len(certificate['warnings']):>9}")
    lines += [
        "",
        "~ is an estimate. Do not quote a figure with !: its warnings say why.",
        comparison.among_figures(certificates.values()),
    ]
    if any(find(claims_of(each), "gibbs", variant="drawn") for each in certificates.values()):
        lines.append(
            '"gibbs" is about the networks that were drawn and kept, and "posterior" about the '
            "whole Gibbs posterior."
        )
    for each in certificates.values():
        lines += [f"{each['experiment']}: {line}" for line in verdict_lines(each)]
    lines.append("Details and warnings: each experiment's certificate.json, and the report.")
    return "\n".join(map(wording.printable, lines))


def summaries(outputs: Iterable[Path]) -> str:
    """Summarise the certificates among `outputs`. A combined one stands for its parts."""
    files = {path for path in outputs if path.name == "certificate.json" and path.is_file()}
    chosen = (path for path in files if path.parent.parent / path.name not in files)
    own = sorted(path for path in chosen if not path.is_relative_to("results/sweeps"))
    certificates = {path: read_certificate(path) for path in own}
    if len(certificates) > 1:
        return f"\n{_overview(certificates)}\n"
    return "".join(f"\n{summary(each)}\nDetails: {path}\n" for path, each in certificates.items())
