"""Check a learnt prior's mean against learnt.h5, and its errors against the certified rows."""

import numpy as np

from gibbscert.base import hdf5
from gibbscert.methods.shared.spec import Data, Learn, PriorStage
from gibbscert.methods.verification import replay
from gibbscert.methods.verification.evidence import Evidence
from gibbscert.methods.verification.networks import RowOutcomes
from gibbscert.nn.delivery.network import assemble


def check_learnt(evidence: Evidence) -> None:
    """Check that a learnt prior's mean is the trained one, and makes no more errors than is
    stated."""
    certificate, findings = evidence.certificate, evidence.findings
    if not (stated := certificate["prior"].get("learnt")):
        return
    config = certificate["provenance"]["config"]
    raw = evidence.read(Data, "data")
    rows = hdf5.read(replay.network_files(evidence)["rows"], "data", only=[])
    learnt, prior = evidence.read(Learn, "learnt"), evidence.read(PriorStage, "prior")
    same_rows = learnt.meta["inputs"]["data"] == rows.meta["provenance"]["digest"]
    findings.require(same_rows, "learnt.h5: it was made from another split of the rows")
    findings.require(
        np.array_equal(learnt["mean"], prior["mean"]), "prior.h5: its mean is not the learnt one"
    )
    model = prior.meta["model"]
    trusted = evidence.intact and model["factory"] == config["model"]["factory"]
    if model["factory"] and not (trusted or evidence.factory or evidence.model is not None):
        return  # importing it would run code; the files' disagreement is a finding already
    model = {**model, "factory": evidence.factory or model["factory"]}
    network = hdf5.Artifact(
        {**prior.arrays, "weights": prior["mean"]}, {**rows.meta, "model": model}
    )
    counted = RowOutcomes(assemble(network, evidence.model), raw["train/x"], raw["train/y"])
    if stated["errors"] < (errors := int(counted.wrong.sum(1).max())):  # near ties may add some
        findings.differs("prior.learnt.errors", stated["errors"], errors)
