"""The sums behind a certificate's entries, done again with no code of gibbscert.bounds."""

import math
from collections.abc import Callable
from typing import NamedTuple

from scipy.optimize import brentq
from scipy.special import rel_entr

from gibbscert.artifacts.certificate import Certificate
from gibbscert.bounds.entries import Entry
from gibbscert.bounds.sections import Mean
from gibbscert.checking.findings import Findings


class Limits(NamedTuple):
    """The upper limits that go into a bound."""

    risk: float
    divergence: float


LimitsOf = Callable[[Entry, Certificate], Limits | None]


def name_of(entry: Entry) -> str:
    interval = None if entry["interval"] == "none" else entry["interval"]
    words = entry["method"], entry.get("variant"), interval, entry["loss"], entry["bound"], "bound"
    return f"certificates[{' '.join(filter(None, words))}]"


def kl_inverse(q: float, budget: float) -> float:
    def excess(p: float) -> float:
        return float(rel_entr(q, p) + rel_entr(1 - q, 1 - p)) - budget

    top = 1 - 1e-15
    return 1.0 if q >= top or excess(top) <= 0 else float(brentq(excess, q, top, xtol=1e-15))


def upper(mean: Mean, alpha: float) -> float:
    return kl_inverse(mean["thinned_mean"], math.log(2 / alpha) / mean["m"])


def lower(mean: Mean, alpha: float) -> float:
    return 1 - kl_inverse(1 - mean["thinned_mean"], math.log(2 / alpha) / mean["m"])


def alphas(entry: Entry, certificate: Certificate) -> dict[str, float]:
    """Each Monte Carlo event's chance of failing."""
    runs = certificate["provenance"]["config"]["candidates"]
    return {event: share / runs for event, share in entry["delta_split"].items()}


def check_entry(
    entry: Entry, certificate: Certificate, limits_of: LimitsOf, findings: Findings, field: str
) -> None:
    n, risk, split = certificate["n"], entry["risk"], entry["delta_split"]
    spent = math.fsum(split.values())
    findings.same(f"{field}.delta_split, whose sum is delta", spent, certificate["delta"], 0)
    if limits := limits_of(entry, certificate):
        findings.same(f"{field}.risk", risk, min(1.0, limits.risk), 1e-8)
        findings.same(f"{field}.divergence", entry["divergence"], limits.divergence, 1e-5)
    confidence = math.log(2 * math.sqrt(n)) - math.log(split["bound"])
    findings.same(f"{field}.confidence_term", entry["confidence_term"], confidence)
    budget = (entry["divergence"] + confidence + entry["selection_cost"]) / n
    if not budget > 0:
        findings.add(f"{field}.divergence: it is impossibly low")
    elif entry["bound"] == "kl":
        findings.same(f"{field}.value", entry["value"], kl_inverse(risk, budget), 1e-8)
    else:
        lam = entry["lambda"]
        findings.require(0 < lam < 2, f"{field}.lambda: it is not between 0 and 2")
        value = (risk + budget / lam) / (1 - lam / 2)
        findings.same(f"{field}.value", entry["value"], min(1.0, value), 1e-8)
