"""Recompute the bounds of a certificate's claims, with no code of gibbscert.bounds.

A claim is checked by its kind of `bound` and its stored inputs, whatever its measure is. `CHECKS`
has a function for each kind. A kind that it lacks is checked only by making the claim anew.
"""

import math
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

import numpy as np
from scipy.optimize import brentq, minimize_scalar
from scipy.special import betainc, rel_entr
from scipy.stats import binom

from gibbscert.certificate.claims import Claim
from gibbscert.certificate.findings import Findings
from gibbscert.certificate.schema import Certificate, claims_of, model_claims
from gibbscert.certificate.sections import Mean, Tally
from gibbscert.config.methods import SHARES, WITH_NETWORK, shares_in


class Limits(NamedTuple):
    """The upper limits that go into a bound."""

    risk: float
    divergence: float
    rows: int | None = None  # if they are not the certificate's n
    selection_cost: float | None = None


ANY = object()  # matches every value of a claim's field
LimitsOf = Callable[[Claim, Certificate], Limits | None]


def kl_inverse(q: float, budget: float) -> float:
    """Return the largest p with kl(q‖p) ≤ budget, by Brent's method."""

    def excess(p: float) -> float:
        return float(rel_entr(q, p) + rel_entr(1 - q, 1 - p)) - budget

    top = 1 - 1e-15
    return 1.0 if q >= top or excess(top) <= 0 else float(brentq(excess, q, top, xtol=1e-15))


def upper(mean: Mean, alpha: float) -> float:
    return kl_inverse(mean["thinned_mean"], math.log(2 / alpha) / mean["m"])


def lower(mean: Mean, alpha: float) -> float:
    return 1 - kl_inverse(1 - mean["thinned_mean"], math.log(2 / alpha) / mean["m"])


def alphas(claim: Claim, certificate: Certificate) -> dict[str, float]:
    """Return the failure probability of each Monte Carlo limit behind a claim."""
    runs = certificate["provenance"]["config"]["candidates"]
    return {event: share / runs for event, share in claim["delta_split"].items()}


def of_class(claim: Claim, certificate: Certificate, tally: Tally) -> tuple[int, float]:
    """Return the number of rows in the claim's class, and the error on them, which is 1 if there
    are none."""
    k = certificate["data"]["classes"].index(claim["class"])
    rows = tally["rows"][k]
    return rows, tally["errors"][k] / rows if rows else 1.0


def binomial_inverse(errors: int, rows: int, chance: float) -> float:
    """Return the Clopper–Pearson upper limit: the rate at which so few `errors` in so many `rows`
    have the probability `chance`."""

    def excess(p: float) -> float:
        return float(betainc(rows - errors, errors + 1, 1 - p)) - chance

    if errors >= rows:
        return 1.0
    if 0 < chance < 1e-200:  # the tail may underflow there, so the bound is Chernoff's
        return kl_inverse(errors / rows, -math.log(chance) / rows)
    return float(brentq(excess, 0, 1, xtol=1e-15))


def _one_sided_moment(n: int, risk: float, nats: float) -> float:
    """Return the log-moment log ξ of the one-sided kl bound, by iterating down from log(2√n) until
    it stops falling. `nats` is the rest of the bound's numerator."""
    moment = math.log(2 * math.sqrt(n))
    while True:
        value = kl_inverse(risk, max(1e-15, (nats + moment) / n))
        j = np.arange(min(n, int(n * value + 1e-9)) + 1)
        if (smaller := math.log(binom.pmf(j, n, j / n).sum())) >= moment:
            return moment
        moment = smaller


def _largest_mean(rows: np.ndarray, errors: np.ndarray, nats: float) -> float:
    """Return the largest mean of class error rates p with Σ n·kl(k/n‖p) ≤ nats, where a class has k
    errors in n rows. It is found as the minimum of that problem's dual."""
    q, top = errors / rows, 1 - 1e-15

    def best(q: float, price: float) -> float:
        """Return the maximum over p of p - price·kl(q‖p), which is one class's term of the dual."""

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


def _loss_limit(claim: Claim, value: float) -> float:
    """Return the upper limit of a mean loss in [0, 1] that the claim's `value` stands for."""
    if "least" in claim:
        gap = value - claim["least"] if claim["side"] == "at_most" else claim["most"] - value
        return gap / (claim["most"] - claim["least"])
    if claim["measure"] in ("f1", "class_f1"):
        value /= 2 - value  # the share of true positives among the rows of the class or given it
    elif "loss_limit" in claim:
        return claim["loss_limit"]
    share = value / claim.get("clip", 1)
    return 1 - share if claim["side"] == "at_least" else share


def _counts(claim: Claim) -> tuple[int, int, float]:
    """Return a claim's errors, its rows, and the chance that it allows for so few errors."""
    rows = claim["count"] - claim["set_aside"]
    return min(rows, round(claim["sum"])), rows, claim["delta"] * math.exp(-claim["selection_cost"])


class _Checked(NamedTuple):
    """A claim that has a value, in its certificate. A finding calls it `field`."""

    claim: Claim
    value: float
    certificate: Mapping[str, Any]
    findings: Findings
    field: str

    def same(self, key: str, stated: float, found: float, tolerance: float | None = None) -> None:
        self.findings.same(f"{self.field}.{key}", stated, found, tolerance)


def _check_binomial(checked: _Checked) -> None:
    stated = _loss_limit(checked.claim, checked.value)
    checked.same("value", stated, binomial_inverse(*_counts(checked.claim)), 1e-8)


def _check_target(checked: _Checked) -> None:
    errors, rows, chance = _counts(checked.claim)
    tail = binom.cdf(errors, rows, _loss_limit(checked.claim, checked.value))
    shown = tail <= chance * (1 + 1e-9)
    checked.findings.require(shown, f"{checked.field}: its counts do not certify its target")


def _check_betting(checked: _Checked) -> None:
    """Check that a betting bound is not below the mean loss. Its exact value needs each row's loss,
    so it is checked when the certificate is made anew."""
    rows, limit = _counts(checked.claim)[1], _loss_limit(checked.claim, checked.value)
    above = limit * checked.claim["count"] >= checked.claim["sum"] * (1 - 1e-9)
    checked.findings.require(
        above and (rows > 0 or limit == 1), f"{checked.field}.value: it is below the mean loss"
    )


def _check_pairs(checked: _Checked) -> None:
    claim, rows = checked.claim, checked.claim["count"]
    nats = claim["selection_cost"] - math.log(claim["delta"]) if rows else 0.0
    upper = kl_inverse(claim["sum"] / rows, nats / rows) if rows else 1.0
    checked.same("value", _loss_limit(claim, checked.value), upper, 1e-8)


def _sources(checked: _Checked, **labels: object) -> list[Any]:
    """Return the claims that this one is computed from: by default, those of its own subgroup."""
    claim = checked.claim
    same = {key: claim.get(key) for key in ("method", "side", "column", "subgroup")}
    same |= {"measure": claim["derived_from"], **labels}
    kept = {key: value for key, value in same.items() if value is not ANY}
    return [e for e in claims_of(checked.certificate) if all(e.get(k) == kept[k] for k in kept)]


def _check_mean_of_classes(checked: _Checked) -> None:
    values = {each["class"]: each["value"] for each in _sources(checked) if "class" in each}
    parts = [values[name] for name in checked.certificate["data"]["classes"]]
    checked.same("value", checked.value, math.fsum(parts) / len(parts))


def _check_complement(checked: _Checked) -> None:
    other = "at_most" if checked.claim["side"] == "at_least" else "at_least"
    [source] = _sources(checked, side=other)
    checked.same("value", checked.value, 1 - source["value"])


def _check_gap(checked: _Checked) -> None:
    """Check that a gap is the largest difference between one subgroup's upper bound and another's
    lower bound."""
    highs, lows = (
        _sources(checked, side=side, column=checked.claim["between"], subgroup=ANY)
        for side in ("at_most", "at_least")
    )
    names = [sorted(each["subgroup"] for each in side) for side in (highs, lows)]
    checked.findings.require(names[0] == names[1], f"{checked.field}: a subgroup lacks a side")
    pairs = (a["value"] - b["value"] for a in highs for b in lows if a["subgroup"] != b["subgroup"])
    checked.same("value", checked.value, max(pairs))


def _check_joint(checked: _Checked) -> None:
    """Check a joint bound on the balanced error, by maximising the mean of the classes' errors
    within the divergence that they share."""
    section = checked.certificate["methods"][checked.claim["method"]]
    rows, errors = np.array([section["classes"]["rows"], section["classes"]["errors"]])
    present = rows > 0
    nats = section["complexity"] + section["selection_cost"]
    nats += np.log(2 * np.sqrt(rows[present])).sum() - math.log(checked.claim["delta"])
    largest = _largest_mean(rows[present], errors[present], nats)
    checked.same("value", checked.value, np.where(present, largest, 1).mean(), 1e-7)


def _check_pac_bayes(checked: _Checked) -> None:
    """Check a kl or λ bound, by recomputing its confidence term and its value from its empirical
    risk, divergence and selection cost."""
    claim, findings, field = checked.claim, checked.findings, checked.field
    if claim.get("joint"):
        _check_joint(checked)
        return
    n, risk, by_delta = max(1, claim["count"]), claim["risk"], -math.log(claim["delta"])
    nats = claim["divergence"] + claim["selection_cost"] + by_delta
    moment, tolerance = math.log(2 * math.sqrt(n)), 1e-9
    if claim.get("one_sided"):
        moment, tolerance = _one_sided_moment(n, risk, nats), 1e-9 + 1e-12 * n
        if checked.value > 1 - 1e-9:  # rounding then decides whether ξ has its last term, 1
            tolerance = math.log(2)
    checked.same("confidence_term", claim["confidence_term"], moment + by_delta, tolerance)
    budget = (nats + moment) / n
    if claim.get("one_sided"):
        value = kl_inverse(risk, max(1e-15, budget))
    elif not budget > 0:
        findings.add(f"{field}.divergence: it is impossibly low")
        return
    elif claim["bound"] == "kl":
        value = kl_inverse(risk, budget)
    else:
        lam = claim["lambda"]
        findings.require(0 < lam < 2, f"{field}.lambda: it is not between 0 and 2")
        value = min(1.0, (risk + budget / lam) / (1 - lam / 2))
    checked.same("value", _loss_limit(claim, checked.value), value, 1e-8)


CHECKS: dict[str, Callable[[_Checked], None]] = {
    "binomial": _check_binomial,
    "order_statistic": _check_target,
    "tests_in_order": _check_target,
    "betting": _check_betting,
    "mean_of_classes": _check_mean_of_classes,
    "pairs": _check_pairs,
    "complement": _check_complement,
    "gap": _check_gap,
    "kl": _check_pac_bayes,
    "lambda": _check_pac_bayes,
}


def _check_inputs(checked: _Checked, limits: Limits) -> None:
    """Check that a claim's empirical risk, divergence, rows and selection cost are the `limits`
    that its method's section gives."""
    claim = checked.claim
    errors, rows, _ = _counts(claim)
    risk = claim.get("risk", errors / rows if rows else 1.0)
    checked.same("risk", risk, min(1.0, limits.risk), 1e-8)
    checked.same("divergence", claim.get("divergence", 0.0), limits.divergence, 1e-5)
    expected = checked.certificate["n"] if limits.rows is None else limits.rows
    checked.findings.compare(f"{checked.field}.count", rows, expected)
    if limits.selection_cost is not None:
        checked.same("selection_cost", claim["selection_cost"], limits.selection_cost)


def _has_own_inputs(claim: Claim) -> bool:
    """Return whether a method's section holds the limits that a claim is computed from."""
    return claim["bound"] in ("kl", "lambda", "binomial") and not claim.get("joint")


def _delta_of(method: str, certificate: Mapping[str, Any]) -> float:
    """Return the δ of a method's claims: a share, if the better of two networks is taken."""
    shares = shares_in(certificate["provenance"]["config"])
    return float(certificate["delta"]) * shares.get(method, 1.0)


def _check_networks_shares(certificate: Mapping[str, Any], findings: Findings, file: str) -> None:
    """Check that, if the better of two networks is chosen, each has a share of δ and the shares sum
    to at most 1."""
    field = f"{file}: provenance.config.{SHARES}"
    with findings.checking(field):
        if shares := shares_in(certificate["provenance"]["config"]):
            fits = min(shares.values()) > 0 and math.fsum(shares.values()) <= 1 + 1e-9
            findings.require(fits, f"{field}: they do not fit into delta")
            findings.require(shares.keys() == set(WITH_NETWORK), f"{field}: a network has none")


def _check_split(
    claim: Claim, certificate: Mapping[str, Any], findings: Findings, field: str
) -> None:
    """Check that a claim's parts of δ sum to the certificate's, and that its method uses only its
    own share."""
    split, delta = claim["delta_split"], certificate["delta"]
    findings.same(f"{field}.delta_split, whose sum is delta", math.fsum(split.values()), delta, 0)
    findings.same(f"{field}.delta", claim["delta"], split["bound"], 0)
    if (allowed := _delta_of(claim["method"], certificate)) < delta:
        own = split["bound"] + split.get("other_statements", 0)
        findings.same(f"{field}.delta_split.bound", own, allowed, 0)


def _sharing_delta(certificate: Mapping[str, Any]) -> Iterator[list[Claim]]:
    """Yield each list of claims that hold together. If an audit was asked for its error alone,
    that has a δ of its own."""
    if "statements" not in certificate:
        return
    claims = model_claims(certificate)
    yield from [claims] if certificate.get("together", True) else [claims[:1], claims[1:]]


def name_of(claim: Claim) -> str:
    """Return the name by which `verify` reports a claim."""
    interval = None if claim["interval"] == "none" else claim["interval"]
    words = [claim["method"], claim.get("variant"), interval, claim["measure"]]
    if "gap_of" in claim:
        words.append(f"in {claim['gap_of']} by {claim.get('between')!r}")
    if "class" in claim:
        words.append(f"of {claim['class']!r}")
    if "column" in claim:
        words.append(f"where {claim['column']!r} is {claim.get('subgroup')!r}")
    return f"claims[{' '.join(filter(None, words))} {claim['bound']} bound]"


def check_claims(
    certificate: Any, findings: Findings, file: str, limits_of: LimitsOf | None = None
) -> None:
    """Check each claim of a result or an audit against its inputs, and that the shares of δ fit.

    `limits_of` works out a claim's inputs from the section of its method.
    """
    _check_networks_shares(certificate, findings, file)
    for together in filter(None, _sharing_delta(certificate)):
        shares = [each["delta"] for each in together]
        allowed = _delta_of(together[0]["method"], certificate)
        fits = min(shares) >= 0 and math.fsum(shares) <= allowed * (1 + 1e-9)
        findings.require(fits, f"{file}: statements: their shares do not fit into delta")
    for claim in claims_of(certificate):
        field = f"{file}: {name_of(claim)}"
        with findings.checking(field):
            _check_split(claim, certificate, findings, field)
            if claim["value"] is not None and claim["bound"] in CHECKS:
                checked = _Checked(claim, claim["value"], certificate, findings, field)
                limits = limits_of and _has_own_inputs(claim) and limits_of(claim, certificate)
                if limits:
                    _check_inputs(checked, limits)
                CHECKS[claim["bound"]](checked)
