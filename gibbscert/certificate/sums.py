"""The sums behind a certificate's entries, done again with no code of gibbscert.bounds."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import betainc, rel_entr
from scipy.stats import binom

from gibbscert.certificate.entries import Entry
from gibbscert.certificate.findings import Findings
from gibbscert.certificate.schema import Certificate
from gibbscert.certificate.sections import Mean, Tally
from gibbscert.config.methods import WITH_NETWORK


class Limits(NamedTuple):
    """The upper limits that go into a bound."""

    risk: float
    divergence: float
    rows: int | None = None  # if they are not the certificate's n
    selection_cost: float | None = None


LimitsOf = Callable[[Entry, Certificate], Limits | None]


def name_of(entry: Entry) -> str:
    interval = None if entry["interval"] == "none" else entry["interval"]
    variant = f"class {entry['class']!r}" if "class" in entry else entry.get("variant")
    words = entry["method"], variant, interval, entry["loss"], entry["bound"], "bound"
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


def of_class(entry: Entry, certificate: Certificate, tally: Tally) -> tuple[int, float]:
    """Its rows and its error, which is 1 if it has none."""
    k = certificate["data"]["classes"].index(entry["class"])
    rows = tally["rows"][k]
    return rows, tally["errors"][k] / rows if rows else 1.0


def binomial_inverse(errors: int, rows: int, chance: float) -> float:
    def excess(p: float) -> float:
        return float(betainc(rows - errors, errors + 1, 1 - p)) - chance

    if errors >= rows:
        return 1.0
    if 0 < chance < 1e-200:  # the tail may underflow there, so the bound is Chernoff's
        return kl_inverse(errors / rows, -math.log(chance) / rows)
    return float(brentq(excess, 0, 1, xtol=1e-15))


def _one_sided_moment(n: int, risk: float, nats: float) -> float:
    """log ξ where the iteration from above comes to rest; `nats` is the rest of the budget."""
    moment = math.log(2 * math.sqrt(n))
    while True:
        value = kl_inverse(risk, max(1e-15, (nats + moment) / n))
        j = np.arange(min(n, int(n * value + 1e-9)) + 1)
        if (smaller := math.log(binom.pmf(j, n, j / n).sum())) >= moment:
            return moment
        moment = smaller


def _largest_mean(rows: np.ndarray, errors: np.ndarray, nats: float) -> float:
    """Of rates p with Σ n·kl(k/n‖p) ≤ nats, as the least value of that problem's dual."""
    q, top = errors / rows, 1 - 1e-15

    def best(q: float, price: float) -> float:
        def slope(p: float) -> float:
            return p * (1 - p) - price * (p - q)

        low = max(q, 1e-300)
        p = (
            q
            if slope(low) <= 0
            else top
            if slope(top) >= 0
            else brentq(slope, low, top, xtol=1e-15)
        )
        return float(p - price * (rel_entr(q, p) + rel_entr(1 - q, 1 - p)))

    def dual(log_price: float) -> float:
        price = math.exp(log_price)
        return price * nats + sum(map(best, q, price * rows))

    least = minimize_scalar(dual, bounds=(-40, 3), options={"xatol": 1e-9}).fun
    return min(1.0, float(least) / len(rows))


def _check_joint(entry: Entry, certificate: Certificate, findings: Findings, field: str) -> None:
    section = certificate["methods"]["annealed"]
    rows, errors = np.array([section["classes"]["rows"], section["classes"]["errors"]])
    present = rows > 0
    nats = section["complexity"] + section["selection_cost"]
    nats += np.log(2 * np.sqrt(rows[present])).sum() - math.log(entry["delta_split"]["bound"])
    largest = _largest_mean(rows[present], errors[present], nats)
    findings.same(f"{field}.value", entry["value"], np.where(present, largest, 1).mean(), 1e-7)


def _check_mean(entry: Entry, certificate: Certificate, findings: Findings, field: str) -> None:
    own = [e for e in certificate["certificates"] if e["method"] == entry["method"]]
    values = {e["class"]: e["value"] for e in own if "class" in e}
    mean = np.mean([values[name] for name in certificate["data"]["classes"]])
    findings.same(f"{field}.value", entry["value"], float(mean))


def _check_inputs(entry: Entry, limits: Limits, findings: Findings, field: str) -> None:
    findings.same(f"{field}.risk", entry["risk"], min(1.0, limits.risk), 1e-8)
    findings.same(f"{field}.divergence", entry["divergence"], limits.divergence, 1e-5)
    findings.compare(f"{field}.n", entry.get("n"), limits.rows)
    if limits.selection_cost is not None:
        findings.same(f"{field}.selection_cost", entry["selection_cost"], limits.selection_cost)


def _check_value(entry: Entry, n: int, findings: Findings, field: str) -> None:
    risk, by_delta = entry["risk"], -math.log(entry["delta_split"]["bound"])
    nats, tolerance = entry["divergence"] + entry["selection_cost"] + by_delta, 1e-9
    if entry["bound"] == "binomial":
        moment = 0.0
    elif entry.get("one_sided"):
        moment, tolerance = _one_sided_moment(n, risk, nats), 1e-9 + 1e-12 * n
        if entry["value"] > 1 - 1e-9:  # rounding then decides whether ξ has its last term, 1
            tolerance = math.log(2)
    else:
        moment = math.log(2 * math.sqrt(n))
    findings.same(
        f"{field}.confidence_term", entry["confidence_term"], moment + by_delta, tolerance
    )
    budget = (nats + moment) / n
    if entry["bound"] == "binomial":
        value = binomial_inverse(round(risk * n), n, math.exp(-nats))
    elif entry.get("one_sided"):
        value = kl_inverse(risk, max(1e-15, budget))
    elif not budget > 0:
        findings.add(f"{field}.divergence: it is impossibly low")
        return
    elif entry["bound"] == "kl":
        value = kl_inverse(risk, budget)
    else:
        lam = entry["lambda"]
        findings.require(0 < lam < 2, f"{field}.lambda: it is not between 0 and 2")
        value = min(1.0, (risk + budget / lam) / (1 - lam / 2))
    findings.same(f"{field}.value", entry["value"], value, 1e-8)


def check_entry(
    entry: Entry, certificate: Certificate, limits_of: LimitsOf, findings: Findings, field: str
) -> None:
    spent, delta = math.fsum(entry["delta_split"].values()), certificate["delta"]
    findings.same(f"{field}.delta_split, whose sum is delta", spent, delta, 0)
    config = certificate["provenance"]["config"]
    if entry["method"] in WITH_NETWORK and (
        config.get("compared") or config.get("deliver") == "best"
    ):
        own = entry["delta_split"]["bound"] + entry["delta_split"].get("other_statements", 0)
        findings.same(f"{field}.delta_split.bound", own, delta / 2, 0)
    if entry["bound"] == "betting":  # it is a statement's
        return
    if entry.get("variant") == "balanced":
        (_check_joint if entry.get("joint") else _check_mean)(entry, certificate, findings, field)
        return
    if limits := limits_of(entry, certificate):
        _check_inputs(entry, limits, findings, field)
    _check_value(entry, max(1, entry.get("n", certificate["n"])), findings, field)
