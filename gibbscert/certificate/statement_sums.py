"""The sums behind a certificate's statements, done again with no code of gibbscert.bounds."""

import math
from collections.abc import Sequence

from scipy.stats import binom

from gibbscert.certificate.claims import Claim
from gibbscert.certificate.findings import Findings
from gibbscert.certificate.sums import binomial_inverse
from gibbscert.measures.catalogue import measure_in


def _check(statement: Claim, findings: Findings, field: str) -> None:
    if (value := statement["value"]) is None or not statement["delta"]:
        return
    upper = measure_in(statement).loss_at(value)
    chance = statement["delta"] * math.exp(-statement["selection_cost"])
    rows = statement["count"] - statement["set_aside"]
    errors = min(rows, round(statement["sum"]))
    if statement["bound"] == "binomial":
        findings.same(f"{field}.value", upper, binomial_inverse(errors, rows, chance), 1e-8)
    elif statement["bound"] in ("order_statistic", "tests_in_order"):
        shown = binom.cdf(errors, rows, upper) <= chance * (1 + 1e-9)
        findings.require(shown, f"{field}: its counts do not show its target")


def check_shares(statements: Sequence[Claim], delta: float, findings: Findings, file: str) -> None:
    """Check that the stored shares of statements that hold together fit into `delta`."""
    shares = [each["delta"] for each in statements]
    fits = min(shares, default=0) >= 0 and math.fsum(shares) <= delta * (1 + 1e-9)
    findings.require(fits, f"{file}: statements: their shares do not fit into delta")


def check_statements(
    statements: Sequence[Claim], delta: float, together: bool, findings: Findings, file: str
) -> None:
    """Check each statement's sum. Unless they hold `together`, the first has a δ of its own."""
    for part in [statements] if together else [statements[:1], statements[1:]]:
        check_shares(part, delta, findings, file)
    for number, statement in enumerate(statements):
        _check(statement, findings, f"{file}: statements[{number}]")
