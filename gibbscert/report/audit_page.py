"""An audit as a page, and as the lines that the command prints."""

from gibbscert.artifacts.audit import AuditCertificate
from gibbscert.bounds.statements import overall
from gibbscert.report import statements
from gibbscert.report.frame import filled
from gibbscert.report.wording import confidence, printable

TITLE = "<title>Risk audit:"
MOST_LINES = 30  # for the classes, or for the subgroups of a column


def _error_alone(certificate: AuditCertificate) -> list[str]:
    sure, each = (
        f"With probability at least {confidence(certificate['delta'])}",
        certificate["statements"],
    )
    [error], [balanced] = overall(each, "error"), overall(each, "balanced_error")
    n, figure = certificate["n"], statements.figure_of
    return [
        f"{sure}, the true error of the model is at most {figure(error)}.",
        f"It errs on {round(error['sum']):,} of {n:,} rows. Always guessing the majority class "
        f"errs on {round(certificate['data']['majority_error'] * n):,}.",
        "",
        f"{sure}, all of these hold at once:",
        *(
            f"  {figure(own):>7}  at most, in class {own['class']!r} "
            f"({statements.seen_in(own)} rows wrong)"
            for own in overall(each, "class_error")
        ),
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
    ]
    return "\n".join(map(printable, lines))


def render(certificate: AuditCertificate) -> str:
    return filled("audit_page.html", c=certificate)
