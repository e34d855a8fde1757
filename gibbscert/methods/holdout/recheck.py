"""Check the hold-out certificate against the stored network and the held-out rows."""

import math
from typing import cast

import numpy as np

from gibbscert.auditing import sample as samples
from gibbscert.auditing.sample import Sample
from gibbscert.base import hdf5
from gibbscert.base.held_out import held_rows
from gibbscert.certificate import older, sums
from gibbscert.certificate.claims import Claim
from gibbscert.certificate.schema import Certificate, model_claims, sections_of
from gibbscert.config.guarantees import Asked
from gibbscert.data.numeric_targets import tolerances
from gibbscert.measures.decisions import Decisions
from gibbscert.measures.totals import CROSS_ENTROPY
from gibbscert.methods.holdout import held_out
from gibbscert.methods.holdout.certify import Holdout, Trained
from gibbscert.methods.holdout.spec import HELD_OUT, CertifyHoldout, TrainHoldout
from gibbscert.methods.shared.spec import Data
from gibbscert.methods.verification import replay
from gibbscert.methods.verification.evidence import Evidence
from gibbscert.methods.verification.networks import StoredNetwork


def _section(certificate: Certificate) -> Holdout:
    return cast(Holdout, sections_of(certificate)["holdout"])


def limits_of(claim: Claim, certificate: Certificate) -> sums.Limits | None:
    """Return the inputs of a claim on the error or on a class's error, from the stated counts.
    Return None for a claim that is checked from outcomes.h5."""
    if "other_statements" in claim["delta_split"]:  # it follows from outcomes.h5, not the tally
        return None
    tally = _section(certificate)["classes"]
    choices = certificate["provenance"]["config"]["candidates"]
    if "class" in claim:
        rows, error = sums.of_class(claim, certificate, tally)
        return sums.Limits(error, 0, rows, math.log(choices * len(tally["rows"])))
    rows = sum(tally["rows"])
    return sums.Limits(sum(tally["errors"]) / rows, 0, rows, math.log(choices))


def _stored_sample(evidence: Evidence) -> Sample | None:
    """Return the held-out outcomes in outcomes.h5 after checking their digest, or None for an older
    format that has no such file."""
    if not older.traits_of(evidence.certificate).keeps_outcomes:
        return None
    file = evidence.folder / "holdout" / samples.FILE
    sample, stated = Sample.of(hdf5.read(file, samples.KIND)), _section(evidence.certificate)
    field = "methods.holdout.outcomes_digest"
    evidence.require_digest(file, sample.digest(), str(stated["outcomes_digest"]), field)
    return sample


def _check_sample(
    checked: StoredNetwork, sample: Sample, data: hdf5.Artifact, held: np.ndarray
) -> None:
    """Check the stored outcomes against the held-out rows and the network. Another machine rounds
    differently, so the network need only keep within what is stored."""
    require, rule = checked.findings.require, checked.network.meta.get("rule", {})
    parts = [("train", held, sample.outputs)]
    if data.meta["group"]:
        own, group_of = held_out.companions_of(data, held)
        require(
            np.array_equal(group_of, np.asarray(sample.group_of)), f"{samples.FILE}: other groups"
        )
        parts += [("companions", own, sample.companions)] if sample.companions and len(own) else []
    tolerance = (data.meta["target"] or {}).get("tolerance")
    ranked = Asked.among(checked.config).ranks_scores  # an AUC rests on every score
    for part, rows, outputs in parts:
        y = data[f"{part}/y"][rows]
        same = np.array_equal(y, outputs.y)
        same &= not tolerance or np.array_equal(
            tolerances(y, tolerance), np.asarray(outputs.tolerance)
        )
        require(same, f"{samples.FILE}: its labels are not those of the held-out rows")
        if not same:
            continue
        x, certified = data[f"{part}/x"][rows], Decisions(outputs, rule)
        if off := checked.departures(x, certified):
            checked.findings.add(f"{samples.FILE}: the network answers otherwise on {off} rows")
        if ranked and (off := checked.stray_scores(x, certified)):
            checked.findings.add(f"{samples.FILE}: the network has other scores on {off} rows")
    subgroups = [
        {column: (each.names, each.of_row.tolist()) for column, each in found.items()}
        for found in (sample.subgroups, held_out.subgroups_of(data, held))
    ]
    require(subgroups[0] == subgroups[1], f"{samples.FILE}: its subgroups are not the rows'")
    other = np.asarray(sample.outputs.against), np.asarray(held_out.other_errors(data, held))
    require(np.array_equal(*other), f"{samples.FILE}: the other model's errors are not the rows'")
    listing, evidence = held_out.held_out_csv(data, held), checked.evidence
    for file in (evidence.folder / "holdout" / HELD_OUT, evidence.top / HELD_OUT):
        if file.is_file():
            named = file.read_text("utf-8", "replace") == listing
            require(named, f"{file}: these are not the rows that were held out")


def _network(evidence: Evidence) -> None:
    """Check that the split follows from the seed, and that the stored network has the stated
    errors."""
    data, trained = evidence.read(Data, "data"), evidence.read(TrainHoldout, "trained")
    checked, n = StoredNetwork(evidence, "holdout", trained.meta), data.meta["n"]
    held, sample = np.isin(np.arange(n), trained["held"]), _stored_sample(evidence)
    by_seed = np.array_equal(
        trained["held"], held_rows(n, evidence.certificate["provenance"]["seed"])
    )
    evidence.findings.require(by_seed, "holdout/trained.h5: its split is not the seed's")
    if not checked.may_run():
        return
    section, weights = _section(evidence.certificate), checked.network["weights"]
    x, y = data["train/x"], data["train/y"]
    if sample:
        _check_sample(checked, sample, data, trained["held"])
    if data.meta["classes"]:
        checked.check_tally(section["classes"], checked.rows(weights, x[held], y[held]))
    parts = [("train", section["train"], checked.rows(weights, x[~held], y[~held]))]
    if "test/y" in data.arrays:
        tested = checked.rows(weights, data["test/x"], data["test/y"])
        parts.append(("test", section["test"], tested))
    else:
        evidence.findings.compare("methods.holdout.test", section["test"], {})
    for part, stated, rows in parts:
        field = f"methods.holdout.{part}"
        checked.check_uncertified(field, stated, [rows])
        if data.meta["classes"]:
            loss = rows.losses(**checked.config["loss"]).mean()
            evidence.findings.same(f"{field}.{CROSS_ENTROPY}", stated[CROSS_ENTROPY], loss, 1e-5)


def _replay(evidence: Evidence) -> None:
    """Make the certificate anew from the stored outcomes, and compare it with the stated one."""
    files = {**replay.network_files(evidence), "prior": evidence.file(TrainHoldout)}
    inputs = CertifyHoldout.Inputs(**files, data=evidence.file(Data))
    trained = Trained(replay.job_of(evidence.certificate, inputs))
    if sample := _stored_sample(evidence):
        asked, classes = trained.certifying.job.settings.asked, trained.raw.meta["classes"]
        rule = held_out.fixed_rule(asked, classes)
        if not older.traits_of(evidence.certificate).rounds_thresholds:
            rule.pop("digits", None)
        fixed = {"rule": rule, "classes": classes, "abstains": False}
        stated = {key: getattr(sample, key) for key in fixed}
        evidence.findings.compare(f"{samples.FILE}: ", stated, fixed)
        trained.assess(sample, model_claims(evidence.certificate))
    stored = hdf5.read(evidence.folder / "holdout" / "network.h5", "network")
    evidence.findings.compare("holdout/network.h5: ", stored.meta, trained.network.meta)
    section = _section(evidence.certificate)
    made = trained.content(section.get("classes"), section)  # which `_network` has counted again
    replay.compare_anew(evidence.stated, made, CertifyHoldout.name, evidence.findings)


CHECKS = (_network, _replay)
