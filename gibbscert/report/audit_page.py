"""An audit as a page, and as the lines that the command prints."""

from gibbscert.certificate.claims import Claim, overall
from gibbscert.certificate.schema import AuditCertificate
from gibbscert.report import statements, verdicts
from gibbscert.report.frame import filled
from gibbscert.report.wording import printable

TITLE = "<title>Risk audit:"
MOST_LINES = 30  # for the classes, or for the subgroups of a column


def _of_class(own: Claim) -> str:
    seen = f"{statements.seen_in(own)} rows wrong" if own["count"] else "no row has that label"
    return f"  {statements.figure_of(own):>7}  at most, in class {own['class']!r} ({seen})"


def _error_alone(certificate: AuditCertificate) -> list[str]:
    sure, each, n = statements.chance(certificate), certificate["statements"], certificate["n"]
    [error], figure = overall(each, "error"), statements.figure_of
    claim = f"{sure}, the true error of the model is at most {figure(error)}."
    seen = f"It errs on {round(error['sum']):,} of {n:,} rows."
    if not certificate["data"]["classes"]:
        return [claim, seen]
    [balanced] = overall(each, "balanced_error")
    guessed = round(certificate["data"]["majority_error"] * n)
    return [
        claim,
        f"{seen} Always guessing the majority class errs on {guessed:,}.",
        "",
        f"{sure}, all of these hold at once:",
        *map(_of_class, overall(each, "class_error")),
        f"  {figure(balanced):>7}  at most, averaged over the classes (balanced error)",
    ]


def summary(certificate: AuditCertificate) -> str:
    together = certificate["together"]
    lines = [
        *(statements.lines(certificate, MOST_LINES) if together else _error_alone(certificate)),
        "",
        *(f"Note: {sentence}" for sentence in certificate["data"]["notes"]),
        *(f"Assumed: {sentence}" for sentence in certificate["assumptions"]),
        *(f"Warning: {sentence}" for sentence in certificate["warnings"]),
        *verdicts.lines(certificate),
    ]
    return "\n".join(map(printable, lines))


def render(certificate: AuditCertificate) -> str:
    return filled("audit_page.html", c=certificate)
