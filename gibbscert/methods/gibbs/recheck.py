"""Check the Gibbs certificate against the chains that it comes from."""

import json
import math
from collections.abc import Sequence

import numpy as np

from gibbscert.base.files import read_json
from gibbscert.bounds import betting, integration
from gibbscert.certificate import older, sums
from gibbscert.certificate.claims import Claim, loss_of
from gibbscert.certificate.schema import Certificate
from gibbscert.certificate.sections import Gibbs, RangeOnce
from gibbscert.config.values import Section
from gibbscert.measures.totals import CROSS_ENTROPY
from gibbscert.methods.gibbs import integrated, whole_posterior
from gibbscert.methods.gibbs.certify import GibbsCertificate
from gibbscert.methods.gibbs.diagnostics import node_of
from gibbscert.methods.gibbs.keys import GibbsKeys
from gibbscert.methods.gibbs.recheck_draws import DrawsRecheck
from gibbscert.methods.gibbs.spec import CertifyGibbs, Chains, Diagnostics, Forward, GibbsPilot
from gibbscert.methods.shared.pac_bayes import Setting
from gibbscert.methods.shared.spec import Data, PriorStage
from gibbscert.methods.verification import replay
from gibbscert.methods.verification.evidence import Evidence
from gibbscert.sampling.diagnostics import diagnose


def _cantelli(alpha: float) -> float:
    return 1.01 * math.sqrt(1 / alpha - 1)


def _kl_weights(betas: Sequence[float], variant: str | None) -> np.ndarray:
    """Return the quadrature weight of each g(β) in KL = ∫g - g(1)."""
    widths, weights = np.diff(betas), np.zeros(len(betas))
    on_the_left = 1.0 if variant == "left_sum" else 0.5
    weights[:-1] += on_the_left * widths
    weights[1:] += (1 - on_the_left) * widths
    weights[-1] -= 1
    return weights


def _free_energy(claim: Claim, certificate: Certificate) -> float:
    """Return the upper limit of F, at the claim's share of δ."""
    gibbs, alpha = certificate["methods"]["gibbs"], sums.alphas(claim, certificate)["free_energy"]
    works = [math.inf if work is None else work for work in gibbs["drawn"]["works"]]
    return min(certificate["n"] * gibbs["lambda"], (sum(works) + math.log(1 / alpha)) / len(works))


def _of_whole_posterior(claim: Claim, certificate: Certificate) -> sums.Limits:
    found = certificate["methods"]["gibbs"]["range_once"]
    divergence = max(0.0, _free_energy(claim, certificate) - found["potential_lower"])
    selection_cost = math.log(certificate["candidates"])
    return sums.Limits(found["risk_upper"][loss_of(claim)], divergence, None, selection_cost)


def _of_drawn(claim: Claim, certificate: Certificate) -> sums.Limits:
    """Return the training loss, divergence and selection cost of a claim on the drawn networks."""
    drawn, n = certificate["methods"]["gibbs"]["drawn"], certificate["n"]
    risk = drawn["train"]["cross_entropy"]
    if claim["measure"] == "error":
        risk = sum(drawn["errors"]) / (n * len(drawn["errors"]))
    divergence = max(0.0, _free_energy(claim, certificate) - drawn["potential"])
    return sums.Limits(risk, divergence, selection_cost=math.log(certificate["candidates"]))


def limits_of(claim: Claim, certificate: Certificate) -> sums.Limits | None:
    """Return the inputs of a Gibbs claim, recomputed from the certificate's section. Return None
    for the variants that are checked only by making the certificate anew."""
    if claim.get("variant") == "drawn":
        return _of_drawn(claim, certificate)
    if claim.get("variant") == "range_once" and "potential" in claim["delta_split"]:
        return _of_whole_posterior(claim, certificate)
    gibbs, alpha = certificate["methods"]["gibbs"], sums.alphas(claim, certificate)
    nodes, factor = gibbs["nodes"], certificate["n"] * gibbs["lambda"]
    at_one = nodes[-1]["zero_one"] if claim["measure"] == "error" else nodes[-1]["cross_entropy"]
    if claim["interval"] == "sanity":
        mfvi = certificate["methods"]["mfvi"]
        loss = sums.upper(mfvi["estimates"]["cross_entropy"], alpha["mfvi_risk"])
        return sums.Limits(sums.upper(at_one, alpha["risk"]), factor * loss + mfvi["kl"])
    if claim.get("variant") not in (None, "left_sum"):
        return None
    losses = [node["cross_entropy"] for node in nodes]
    weights = _kl_weights([node["beta"] for node in nodes], claim.get("variant"))
    if claim["interval"] == "kl_inverse":
        share = alpha["kl"] / len(losses)
        limits = [*(sums.upper(each, share) for each in losses[:-1]), sums.lower(losses[-1], share)]
        risk, kl = sums.upper(at_one, alpha["risk"]), weights @ limits
    else:
        error = np.linalg.norm(weights * [each["mcse"] for each in losses])
        risk = at_one["mean"] + _cantelli(alpha["risk"]) * at_one["mcse"]
        kl = weights @ [each["mean"] for each in losses] + _cantelli(alpha["kl"]) * error
    return sums.Limits(risk, max(0.0, factor * float(kl)))


def _chains(evidence: Evidence) -> None:
    """Check that diagnostics.json, from which the certificate is made, summarises the stored
    draws."""
    evidence.read(Data, "data")
    evidence.read(PriorStage, "prior")
    config = evidence.certificate["provenance"]["config"]
    stated, limits = read_json(evidence.file(Diagnostics)), config["diagnostics"]
    betas = [node["beta"] for node in stated["nodes"]]
    if config["betas"] != "auto":
        evidence.findings.compare("provenance.config.betas", config["betas"], betas)
    nodes = [node_of(evidence.file(Chains, beta=beta), limits) for beta in betas]
    found = json.loads(json.dumps(diagnose(nodes, limits)))
    if not older.traits_of(evidence.certificate).explains_failures:
        for node in found["nodes"]:
            del node["drift"], node["cause"]
    both = {key: stated[key] for key in found}, found
    evidence.findings.compare("diagnostics.json: ", *map(replay.counting_sentences, both))


def _draws(evidence: Evidence) -> None:
    if older.traits_of(evidence.certificate).draws_networks:
        DrawsRecheck(evidence).check()


def _by_left_sum(
    setting: Setting, section: Gibbs, thinned: Sequence[whole_posterior.Thinned]
) -> tuple[list[Claim], RangeOnce]:
    """Return `range_once` as it was first made, with its KL from the left sum over all βs."""
    alpha = setting.per_run(setting.split(integrated.SHARES))
    weights = integration.kl_weights([node["beta"] for node in section["nodes"]], "left_sum")
    terms = list(map(whole_posterior.term_of, weights, (at[CROSS_ENTROPY] for at in thinned)))
    found: RangeOnce = {
        "kl_upper": setting.n * setting.lam * max(0.0, betting.upper_limit(terms, alpha["kl"])),
        "risk_upper": whole_posterior.risk_limits(thinned[-1], alpha["risk"]),
    }
    failed = bool(section["failed_betas"])
    return whole_posterior.claims(setting, found, integrated.SHARES, "converged", failed), found


def _replay(evidence: Evidence) -> None:
    """Make the certificate anew from the stored chains and paths, and compare it with the stated
    one."""
    gibbs = evidence.certificate["methods"]["gibbs"]
    paths = (
        replay.job_of(evidence.certificate, Section()).settings.keys(GibbsKeys).free_energy.paths
    )
    files = CertifyGibbs.Inputs(
        **replay.network_files(evidence),
        data=evidence.file(Data),
        diagnostics=evidence.file(Diagnostics),
        chains=[evidence.file(Chains, beta=node["beta"]) for node in gibbs["nodes"]],
        pilot=[evidence.file(GibbsPilot)],
        forward=[evidence.file(Forward, number=k) for k in range(paths)],
    )
    made = GibbsCertificate(replay.job_of(evidence.certificate, files))
    traits = older.traits_of(evidence.certificate)
    if traits.draws_networks:
        made.add_stepping_stones()
        made.add_drawn(made.networks(), gibbs["drawn"]["errors"])
        if traits.bounds_kl_by_paths:
            made.add_whole_posterior()
        else:
            thinned = made.thinned_draws()
            own, made.section["range_once"] = _by_left_sum(made.setting, made.section, thinned)
            made.claims += own
    replay.compare_anew(evidence.stated, made.content(), CertifyGibbs.name, evidence.findings)


CHECKS = (_chains, _draws, _replay)
