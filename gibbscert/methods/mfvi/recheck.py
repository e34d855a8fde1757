"""Check the mean-field certificate against the posteriors and the draws that it comes from."""

import numpy as np
from scipy.special import ndtri

from gibbscert.certificate import sums
from gibbscert.certificate.claims import Claim, loss_of
from gibbscert.certificate.schema import Certificate
from gibbscert.methods.mfvi import certify
from gibbscert.methods.mfvi.spec import CertifyMfvi, Evaluate, EvaluateWeighted
from gibbscert.methods.shared.spec import Data, PriorStage
from gibbscert.methods.verification import replay
from gibbscert.methods.verification.evidence import Evidence


def limits_of(claim: Claim, certificate: Certificate) -> sums.Limits:
    """Return a mean-field claim's inputs: the upper limit of its training loss, and its KL."""
    section, alpha = certificate["methods"]["mfvi"], sums.alphas(claim, certificate)["risk"]
    fit = section["weighted"] if "variant" in claim else section
    loss = fit["estimates"][loss_of(claim)]
    if claim["interval"] == "kl_inverse":
        return sums.Limits(sums.upper(loss, alpha), fit["kl"])
    return sums.Limits(loss["mean"] + max(0, -ndtri(alpha)) * loss["mcse"], fit["kl"])


def _posteriors(evidence: Evidence) -> None:
    """Check each stated KL against the closed form for its stored Gaussian posterior and prior."""
    evidence.read(Data, "data")
    section, prior = evidence.certificate["methods"]["mfvi"], evidence.read(PriorStage, "prior")
    mean, scale = (0.0, 1.0) if prior.meta.get("structure") else (prior["mean"], prior["scale"])
    for field, fit, stage in (
        ("methods.mfvi.kl", section, Evaluate),
        ("methods.mfvi.weighted.kl", section.get("weighted"), EvaluateWeighted),
    ):
        if fit:
            evidence.read(stage, "evaluation")
            posterior = evidence.read(stage.fit, "posterior")
            ratio = posterior["scale"].astype(float) / scale
            shift = (posterior["mean"].astype(float) - mean) / scale
            kl = float(((ratio**2 + shift**2 - 1) / 2 - np.log(ratio)).sum())
            evidence.findings.same(field, fit["kl"], kl, 1e-6)


def _replay(evidence: Evidence) -> None:
    """Make the certificate anew from the stored losses, and compare it with the stated one."""
    weights = evidence.certificate["provenance"]["config"]["mfvi"].get("kl_weights")
    files = CertifyMfvi.Inputs(
        **replay.network_files(evidence),
        evaluation=evidence.file(Evaluate),
        weighted=[evidence.file(EvaluateWeighted)] if weights else [],
    )
    made = certify.content(replay.job_of(evidence.certificate, files))
    replay.compare_anew(evidence.stated, made, CertifyMfvi.name, evidence.findings)


CHECKS = (_posteriors, _replay)
