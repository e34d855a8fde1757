"""The sums behind a certificate's statements, done again with no code of gibbscert.bounds."""

import math
from collections.abc import Sequence

from scipy.stats import binom

from gibbscert.bounds.statements import Statement
from gibbscert.verification.findings import Findings
from gibbscert.verification.sums import binomial_inverse


def _check(statement: Statement, findings: Findings, field: str) -> None:
    if (value := statement["value"]) is None or not statement["delta"]:
        return
    upper = 1 - value if statement["side"] == "at_least" else value / statement.get("clip", 1)
    chance = statement["delta"] * math.exp(-statement["selection_cost"])
    rows = statement["count"] - statement["set_aside"]
    errors = min(rows, round(statement["sum"]))
    if statement["bound"] == "binomial":
        findings.same(f"{field}.value", upper, binomial_inverse(errors, rows, chance), 1e-8)
    elif statement["bound"] in ("order_statistic", "tests_in_order"):
        shown = binom.cdf(errors, rows, upper) <= chance * (1 + 1e-9)
        findings.require(shown, f"{field}: its counts do not show its target")


def check_statements(
    statements: Sequence[Statement], delta: float | None, findings: Findings, file: str
) -> None:
    """`delta` is what they must share, if they are said to hold together."""
    spent = math.fsum(each["delta"] for each in statements)
    fits = delta is None or spent <= delta * (1 + 1e-9)
    findings.require(fits, f"{file}: statements: their shares add up to more than delta")
    for number, statement in enumerate(statements):
        _check(statement, findings, f"{file}: statements[{number}]")
