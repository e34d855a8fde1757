"""The sums behind a certificate's entries, done again. Nothing here comes from gibbscert.bounds."""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri, rel_entr

from gibbscert.artifacts.certificate import Certificate, Entry, Estimate, Gibbs, MeanField
from gibbscert.verify.findings import Findings


class Inputs(NamedTuple):
    """The upper limits that go into a bound."""

    risk: float
    divergence: float


def _kl_inverse(q: float, budget: float) -> float:
    def excess(p: float) -> float:
        return float(rel_entr(q, p) + rel_entr(1 - q, 1 - p)) - budget

    top = 1 - 1e-15
    return 1.0 if q >= top or excess(top) <= 0 else float(brentq(excess, q, top, xtol=1e-15))


def _upper(estimate: Estimate, alpha: float) -> float:
    return _kl_inverse(estimate.thinned_mean, math.log(2 / alpha) / estimate.m)


def _lower(estimate: Estimate, alpha: float) -> float:
    return 1 - _kl_inverse(1 - estimate.thinned_mean, math.log(2 / alpha) / estimate.m)


def _cantelli(alpha: float) -> float:
    return 1.01 * math.sqrt(1 / alpha - 1)


def _kl_weights(betas: Sequence[float], variant: str | None) -> np.ndarray:
    """Of each g(β) in ∫g - g(1)."""
    widths, weights = np.diff(betas), np.zeros(len(betas))
    on_the_left = 1.0 if variant == "left_sum" else 0.5
    weights[:-1] += on_the_left * widths
    weights[1:] += (1 - on_the_left) * widths
    weights[-1] -= 1
    return weights


def _gibbs(entry: Entry, gibbs: Gibbs, n: int, alpha: Mapping[str, float]) -> Inputs:
    at_one: Estimate = getattr(gibbs.nodes[-1], entry.loss)
    losses = [node.cross_entropy for node in gibbs.nodes]
    weights = _kl_weights([node.beta for node in gibbs.nodes], entry.variant)
    if entry.interval == "kl_inverse":
        share = alpha["kl"] / len(losses)
        limits = [*(_upper(loss, share) for loss in losses[:-1]), _lower(losses[-1], share)]
        risk, kl = _upper(at_one, alpha["risk"]), weights @ limits
    else:
        error = np.linalg.norm(weights * [loss.mcse for loss in losses])
        risk = at_one.mean + _cantelli(alpha["risk"]) * at_one.mcse
        kl = weights @ [loss.mean for loss in losses] + _cantelli(alpha["kl"]) * error
    return Inputs(risk, max(0.0, n * gibbs.lam * float(kl)))


def _mean_field(entry: Entry, mfvi: MeanField, alpha: Mapping[str, float]) -> Inputs:
    estimate = mfvi.estimates[entry.loss]
    if entry.interval == "kl_inverse":
        return Inputs(_upper(estimate, alpha["risk"]), mfvi.kl)
    return Inputs(estimate.mean + max(0, -ndtri(alpha["risk"])) * estimate.mcse, mfvi.kl)


def _inputs(entry: Entry, certificate: Certificate) -> Inputs | None:
    """None for the corrected integral and the thesis's arithmetic, which only `replay` redoes."""
    methods, runs = certificate.methods, certificate.provenance.config["candidates"]
    gibbs, mfvi, annealed = methods.gibbs, methods.mfvi, methods.annealed
    alpha = {event: share / runs for event, share in entry.delta_split.items()}
    if entry.method == "annealed" and annealed:
        predictor = getattr(annealed, entry.variant) if entry.variant else annealed
        return Inputs(predictor.train[entry.loss], predictor.complexity)
    if entry.method == "mfvi" and mfvi:
        return _mean_field(entry, getattr(mfvi, entry.variant) if entry.variant else mfvi, alpha)
    if entry.interval == "sanity" and gibbs and mfvi:
        loss = _upper(mfvi.estimates["cross_entropy"], alpha["mfvi_risk"])
        divergence = certificate.n * gibbs.lam * loss + mfvi.kl
        return Inputs(_upper(gibbs.nodes[-1].zero_one, alpha["risk"]), divergence)
    if gibbs and entry.variant in (None, "left_sum"):
        return _gibbs(entry, gibbs, certificate.n, alpha)
    return None


def check_entry(entry: Entry, certificate: Certificate, findings: Findings, field: str) -> None:
    n, spent = certificate.n, math.fsum(entry.delta_split.values())
    findings.same(f"{field}.delta_split, whose sum is delta", spent, certificate.delta, 0)
    if inputs := _inputs(entry, certificate):
        findings.same(f"{field}.risk", entry.risk, min(1.0, inputs.risk), 1e-8)
        findings.same(f"{field}.divergence", entry.divergence, inputs.divergence, 1e-5)
    confidence = math.log(2 * math.sqrt(n)) - math.log(entry.delta_split["bound"])
    findings.same(f"{field}.confidence_term", entry.confidence_term, confidence)
    budget = (entry.divergence + confidence + entry.selection_cost) / n
    if not budget > 0:
        findings.add(f"{field}.divergence: it is impossibly low")
    elif entry.lam is None:
        findings.same(f"{field}.value", entry.value, _kl_inverse(entry.risk, budget), 1e-8)
    else:
        value = (entry.risk + budget / entry.lam) / (1 - entry.lam / 2)
        findings.same(f"{field}.value", entry.value, min(1.0, value), 1e-8)
