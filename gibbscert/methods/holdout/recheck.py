"""The hold-out figures, against the network and the rows that were held out."""

import math
from typing import cast

import numpy as np

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.certificate import Certificate, sections_of
from gibbscert.bounds.entries import Entry
from gibbscert.bounds.totals import from_counts
from gibbscert.methods.holdout.certify import Holdout, Trained
from gibbscert.methods.holdout.spec import Certify, Train
from gibbscert.methods.holdout.split import held_rows
from gibbscert.stages.spec import Data
from gibbscert.verification import replay, sums
from gibbscert.verification.evidence import Evidence
from gibbscert.verification.networks import Delivery


def _section(certificate: Certificate) -> Holdout:
    return cast(Holdout, sections_of(certificate)["holdout"])


def limits_of(entry: Entry, certificate: Certificate) -> sums.Limits:
    tally = _section(certificate)["classes"]
    choices = certificate["provenance"]["config"]["candidates"]
    if entry.get("variant") == "per_class":
        rows, error = sums.of_class(entry, certificate, tally)
        return sums.Limits(error, 0, rows, math.log(choices * len(tally["rows"])))
    rows = sum(tally["rows"])
    return sums.Limits(sum(tally["errors"]) / rows, 0, rows, math.log(choices))


def _network(evidence: Evidence) -> None:
    data, trained = evidence.read(Data, "data"), evidence.read(Train, "trained")
    delivery, n = Delivery(evidence, "holdout", trained.meta), data.meta["n"]
    held = np.isin(np.arange(n), trained["held"])
    by_seed = np.array_equal(
        trained["held"], held_rows(n, evidence.certificate["provenance"]["seed"])
    )
    evidence.findings.require(by_seed, "holdout/trained.h5: its split is not the seed's")
    if not delivery.may_run():
        return
    section, weights = _section(evidence.certificate), delivery.network["weights"]
    x, y = data["train/x"], data["train/y"]
    delivery.check_tally(section["classes"], delivery.rows(weights, x[held], y[held]))
    parts = [("train", section["train"], delivery.rows(weights, x[~held], y[~held]))]
    if "test/y" in data.arrays:
        tested = delivery.rows(weights, data["test/x"], data["test/y"])
        parts.append(("test", section["test"], tested))
    else:
        evidence.findings.compare("methods.holdout.test", section["test"], {})
    for part, stated, rows in parts:
        field, loss = f"methods.holdout.{part}", rows.losses(**delivery.config["loss"]).mean()
        delivery.check_uncertified(field, stated, [rows])
        evidence.findings.same(f"{field}.cross_entropy", stated["cross_entropy"], loss, 1e-5)


def _replay(evidence: Evidence) -> None:
    files = {**replay.network_files(evidence), "prior": evidence.file(Train)}
    inputs = Certify.Inputs(**files, data=evidence.file(Data))
    trained = Trained(replay.job_of(evidence.certificate, inputs))
    stored = hdf5.read(evidence.folder / "holdout" / "network.h5", "network")
    evidence.findings.compare("holdout/network.h5: ", stored.meta, trained.network.meta)
    section = _section(evidence.certificate)
    tally = section["classes"]  # which `_network` has counted again
    made = trained.content(from_counts(tally["rows"], tally["errors"]), tally, section)
    replay.compare_anew(evidence.stated, made, Certify.name, evidence.findings)


CHECKS = (_network, _replay)
