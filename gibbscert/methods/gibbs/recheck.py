"""The Gibbs figures, against the chains that they come from."""

import json
import math
from collections.abc import Sequence

import numpy as np

from gibbscert.base.files import read_json
from gibbscert.certificate import sums
from gibbscert.certificate.entries import Entry
from gibbscert.certificate.schema import Certificate
from gibbscert.config.values import Section
from gibbscert.methods.gibbs.certify import Claims
from gibbscert.methods.gibbs.diagnostics import node_of
from gibbscert.methods.gibbs.keys import Keys
from gibbscert.methods.gibbs.recheck_draws import DrawsRecheck
from gibbscert.methods.gibbs.spec import Certify, Chains, Diagnostics, Forward, Pilot
from gibbscert.methods.shared.spec import Data, Prior
from gibbscert.methods.verification import format_3, format_4, replay
from gibbscert.methods.verification.evidence import Evidence
from gibbscert.sampling.diagnostics import diagnose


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


def _free_energy(entry: Entry, certificate: Certificate) -> float:
    """Return the upper limit of F, at the entry's share of δ."""
    gibbs, alpha = certificate["methods"]["gibbs"], sums.alphas(entry, certificate)["free_energy"]
    works = [math.inf if work is None else work for work in gibbs["drawn"]["works"]]
    return min(certificate["n"] * gibbs["lambda"], (sum(works) + math.log(1 / alpha)) / len(works))


def _of_whole_posterior(entry: Entry, certificate: Certificate) -> sums.Limits:
    found = certificate["methods"]["gibbs"]["range_once"]
    divergence = max(0.0, _free_energy(entry, certificate) - found["potential_lower"])
    selection_cost = math.log(certificate["candidates"])
    return sums.Limits(found["risk_upper"][entry["loss"]], divergence, None, selection_cost)


def _of_drawn(entry: Entry, certificate: Certificate) -> sums.Limits:
    drawn, n = certificate["methods"]["gibbs"]["drawn"], certificate["n"]
    risk = drawn["train"]["cross_entropy"]
    if entry["loss"] == "zero_one":
        risk = sum(drawn["errors"]) / (n * len(drawn["errors"]))
    divergence = max(0.0, _free_energy(entry, certificate) - drawn["potential"])
    return sums.Limits(risk, divergence, selection_cost=math.log(certificate["candidates"]))


def limits_of(entry: Entry, certificate: Certificate) -> sums.Limits | None:
    """None for the variants whose limits only the replay redoes."""
    if entry.get("variant") == "drawn":
        return _of_drawn(entry, certificate)
    if entry.get("variant") == "range_once" and "potential" in entry["delta_split"]:
        return _of_whole_posterior(entry, certificate)
    gibbs, alpha = certificate["methods"]["gibbs"], sums.alphas(entry, certificate)
    nodes, factor = gibbs["nodes"], certificate["n"] * gibbs["lambda"]
    at_one = nodes[-1]["zero_one"] if entry["loss"] == "zero_one" else nodes[-1]["cross_entropy"]
    if entry["interval"] == "sanity":
        mfvi = certificate["methods"]["mfvi"]
        loss = sums.upper(mfvi["estimates"]["cross_entropy"], alpha["mfvi_risk"])
        return sums.Limits(sums.upper(at_one, alpha["risk"]), factor * loss + mfvi["kl"])
    if entry.get("variant") not in (None, "left_sum"):
        return None
    losses = [node["cross_entropy"] for node in nodes]
    weights = _kl_weights([node["beta"] for node in nodes], entry.get("variant"))
    if entry["interval"] == "kl_inverse":
        share = alpha["kl"] / len(losses)
        limits = [*(sums.upper(each, share) for each in losses[:-1]), sums.lower(losses[-1], share)]
        risk, kl = sums.upper(at_one, alpha["risk"]), weights @ limits
    else:
        error = np.linalg.norm(weights * [each["mcse"] for each in losses])
        risk = at_one["mean"] + _cantelli(alpha["risk"]) * at_one["mcse"]
        kl = weights @ [each["mean"] for each in losses] + _cantelli(alpha["kl"]) * error
    return sums.Limits(risk, max(0.0, factor * float(kl)))


def _chains(evidence: Evidence) -> None:
    """diagnostics.json, which the certificate is made of, must summarise the stored draws."""
    evidence.read(Data, "data")
    evidence.read(Prior, "prior")
    config = evidence.certificate["provenance"]["config"]
    stated, limits = read_json(evidence.file(Diagnostics)), config["diagnostics"]
    betas = [node["beta"] for node in stated["nodes"]]
    if config["betas"] != "auto":
        evidence.findings.compare("provenance.config.betas", config["betas"], betas)
    nodes = [node_of(evidence.file(Chains, beta=beta), limits) for beta in betas]
    found = json.loads(json.dumps(diagnose(nodes, limits)))
    if evidence.certificate["format"] <= 3:
        format_3.downgrade_diagnostics(found)
    both = {key: stated[key] for key in found}, found
    evidence.findings.compare("diagnostics.json: ", *map(replay.counting_sentences, both))


def _draws(evidence: Evidence) -> None:
    if evidence.certificate["format"] > 3:
        DrawsRecheck(evidence).check()


def _replay(evidence: Evidence) -> None:
    gibbs = evidence.certificate["methods"]["gibbs"]
    paths = replay.job_of(evidence.certificate, Section()).settings.keys(Keys).free_energy.paths
    files = Certify.Inputs(
        **replay.network_files(evidence),
        data=evidence.file(Data),
        diagnostics=evidence.file(Diagnostics),
        chains=[evidence.file(Chains, beta=node["beta"]) for node in gibbs["nodes"]],
        pilot=[evidence.file(Pilot)],
        forward=[evidence.file(Forward, number=k) for k in range(paths)],
    )
    claims = Claims(replay.job_of(evidence.certificate, files))
    if evidence.certificate["format"] > 3:
        claims.add_stepping_stones()
        claims.add_drawn(claims.networks(), gibbs["drawn"]["errors"])
    if evidence.certificate["format"] == 4:
        entries, claims.section["range_once"] = format_4.range_once_certificates(
            claims.setting, claims.section, claims.thinned_draws()
        )
        claims.entries += entries
    elif evidence.certificate["format"] > 4:
        claims.add_whole_posterior()
    replay.compare_anew(evidence.stated, claims.content(), Certify.name, evidence.findings)


CHECKS = (_chains, _draws, _replay)
