"""The Gibbs and mean-field figures, against the chains and the posteriors that they come from."""

import json

import numpy as np

from gibbscert.artifacts.files import read_json
from gibbscert.diagnostics.nodes import diagnose
from gibbscert.stages.diagnostics import node_of
from gibbscert.verify.evidence import Evidence


def check_chains(evidence: Evidence) -> None:
    """diagnostics.json, which the certificate is made of, must summarise the stored draws."""
    config, folder = evidence.stated.fields.provenance.config, evidence.folder
    evidence.read("data")
    evidence.read("prior")
    stated, limits = read_json(folder / "diagnostics.json"), config["diagnostics"]
    betas = [node["beta"] for node in stated["nodes"]]
    if config["betas"] != "auto":
        evidence.findings.compare("provenance.config.betas", config["betas"], betas)
    nodes = [node_of(folder / "chains" / f"beta_{beta}.h5", limits) for beta in betas]
    found = json.loads(json.dumps(diagnose(nodes, limits)))
    evidence.findings.compare("diagnostics.json: ", {key: stated[key] for key in found}, found)


def check_mean_field(evidence: Evidence) -> None:
    section, prior = evidence.stated.fields.methods.mfvi, evidence.read("prior")
    evidence.read("data")
    fits = [
        ("methods.mfvi", section, "mfvi_train", "mfvi_evaluate"),
        (
            "methods.mfvi.weighted",
            section and section.weighted,
            "mfvi_weighted",
            "mfvi_weighted_evaluate",
        ),
    ]
    for field, fit, training, evaluation in fits:
        if fit:
            posterior = evidence.read(training)
            evidence.read(evaluation)
            ratio = posterior["scale"].astype(float) / prior["scale"]
            shift = (posterior["mean"].astype(float) - prior["mean"]) / prior["scale"]
            kl = float(((ratio**2 + shift**2 - 1) / 2 - np.log(ratio)).sum())
            evidence.findings.same(f"{field}.kl", fit.kl, kl, 1e-6)
