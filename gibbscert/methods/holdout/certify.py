"""Write holdout/certificate.json, with the network that it certifies and the held-out rows."""

import math
import warnings
from collections.abc import Sequence
from dataclasses import replace
from statistics import fmean
from typing import Any, NotRequired

import numpy as np
import torch

from gibbscert.auditing import sample as samples
from gibbscert.auditing.assessment import Budget, assess, claim_of, hold_together
from gibbscert.auditing.sample import Sample
from gibbscert.base import hdf5
from gibbscert.base.files import write_text
from gibbscert.certificate.claims import Assessment, Claim, made_by, value_of
from gibbscert.certificate.schema import Certificate, write_certificate
from gibbscert.certificate.sections import Losses, Scores, Tally
from gibbscert.data.numeric_targets import tolerances
from gibbscert.jobs.job import Job
from gibbscert.measures.decisions import Decisions
from gibbscert.measures.errors import BalancedError, ClassError, Error
from gibbscert.measures.measure import Correction, Measure, limit_of_mean
from gibbscert.measures.totals import ERROR, MEAN_ERROR
from gibbscert.methods.holdout.held_out import held_out_csv, held_sample
from gibbscert.methods.holdout.spec import CertifyHoldout, TrainHoldout
from gibbscert.methods.shared.certifying import Certifying
from gibbscert.methods.shared.final_check import (
    network_of,
    past_an_encoder,
    raw_rows,
    tally_of,
    unpredicted,
)
from gibbscert.methods.shared.pac_bayes import Setting
from gibbscert.methods.shared.spec import CertifySettings
from gibbscert.nn.cross_entropy import BoundedLoss
from gibbscert.nn.delivery.network import assemble
from gibbscert.nn.scores import mean_losses
from gibbscert.sampling.precision import repeatable_arithmetic


class Holdout(Scores):
    """The certificate's section `methods.holdout`. `train` is measured on the rows that trained the
    network, and `classes` on the held-out rows."""

    classes: NotRequired[Tally]
    model: dict[str, Any]
    parameters: int
    trained_on: int
    trials: list[dict[str, Any]]
    network_digest: str
    outcomes_digest: str | None


def error_claims(setting: Setting, rows: Sequence[int], errors: Sequence[int]) -> list[Claim]:
    """Return the bounds of a network of which only the errors were asked for, from each class's
    counts. The error holds at the network's δ on its own, and so do all the classes together."""
    split, cost = setting.network_split("holdout"), math.log(setting.candidates)

    def claim(measure: Measure, count: int, wrong: int, nats: float, **about: str) -> Claim:
        limit = limit_of_mean(np.arange(count) < wrong, split["bound"], Correction(nats))
        return claim_of(measure, limit, split["bound"], nats, **about)

    classes = [
        claim(ClassError(), count, wrong, cost + math.log(len(rows)), **{"class": name})
        for name, count, wrong in zip(setting.class_rows, rows, errors, strict=True)
    ]
    # The entry in `certificates` sums them exactly, and this must agree with it to the last digit.
    mean = BalancedError.mean_of(classes)._replace(upper=fmean(map(value_of, classes)))
    balanced = claim_of(BalancedError(), mean, split["bound"], 0.0)
    claims = [claim(Error(), sum(rows), sum(errors), cost), *classes, balanced]
    return made_by("holdout", ({**each, "delta_split": split} for each in claims), split)


class Trained:
    """The trained hold-out network with its rows, from which its certificate is made."""

    def __init__(self, job: Job[CertifyHoldout.Inputs, CertifySettings]) -> None:
        self.certifying = certifying = Certifying(job, TrainHoldout.name)
        trained = certifying.prior
        certifying.require_same_inputs(trained.meta, job.inputs.prior)
        self.raw, self.held = raw_rows(certifying, job.inputs.data), trained["held"]
        self.network = network_of(certifying, self.raw, trained["mean"])
        self.sample: Sample | None = None
        self.assessment: Assessment | None = None

    def assess(self, sample: Sample, stored: Sequence[Claim] = ()) -> None:
        """Make the statements and the network's rule, if more than the errors was asked for."""
        self.sample, setting = sample, self.certifying.setting
        if hold_together(sample, asked := self.certifying.job.settings.asked):
            budget = Budget(setting.network_split("holdout")["bound"], setting.candidates)
            self.assessment = assess(sample, asked, budget, stored)
            meta = {**self.network.meta, "rule": self.assessment["rule"]}
            self.network = replace(self.network, meta=meta)

    @torch.no_grad()
    def scores(self) -> Scores:
        """Return the network's losses on its training rows and on the test rows. They are shown for
        comparison, and enter no bound."""
        stored, raw = past_an_encoder(self.certifying, self.network, self.raw)
        network, classes = assemble(stored, self.certifying.job.module), stored.meta["classes"]
        loss = BoundedLoss(**self.certifying.config["loss"])

        def losses(x: np.ndarray, y: np.ndarray) -> Losses:
            """Return a classifier's mean losses on these rows, or a regression's mean error and its
            share of rows outside the tolerance."""
            with warnings.catch_warnings(action="ignore"):
                made = torch.cat([network(block) for block in torch.from_numpy(x).split(1000)])
            if classes:
                means = mean_losses(made[:, : len(classes)].double().T, torch.from_numpy(y), loss)
                return {name: float(mean) for name, mean in means.items()}
            distance, tolerance = np.abs(made.numpy() - y), stored.meta["target"]["tolerance"]
            off = (
                {ERROR: float((~(distance <= tolerances(y, tolerance))).mean())}
                if tolerance
                else {}
            )
            return {
                **off,
                MEAN_ERROR: float(np.nan_to_num(distance.mean(), nan=np.inf).clip(0, 1e308)),
            }

        own = (np.delete(raw[f"train/{name}"], self.held, 0) for name in "xy")
        test = losses(raw["test/x"], raw["test/y"]) if "test/y" in raw.arrays else {}
        return {"train": losses(*own), "test": test}

    def content(self, tally: Tally | None, scores: Scores) -> Certificate:
        """Return the certificate. `tally` has the held-out counts by class, which a regression
        lacks."""
        setting, meta = self.certifying.setting, self.certifying.prior.meta
        section: Holdout = {
            "train": scores["train"],
            "test": scores["test"],
            "model": meta["model"],
            "trained_on": meta["trained_on"],
            "parameters": meta["parameters"],
            "trials": meta["trials"],
            "network_digest": hdf5.content_digest(self.network.arrays, self.network.meta),
            "outcomes_digest": self.sample.digest() if self.sample else None,
        }
        cautions = []
        if tally:
            section["classes"], names = tally, list(setting.class_rows)
            cautions = unpredicted("hold-out network", names, tally, setting.balance)
        if self.assessment:
            split = setting.network_split("holdout")
            claims = made_by("holdout", self.assessment["statements"], split)
        else:
            assert tally is not None
            claims = error_claims(setting, tally["rows"], tally["errors"])
        return self.certifying.content("holdout", claims, section, {}, cautions, self.assessment)


@repeatable_arithmetic()
def run(job: Job[CertifyHoldout.Inputs, CertifySettings]) -> None:
    """Run the stored network on the held-out rows, choose its decision rule, and bound its measures
    there. Write the certificate, the network, its outcome on each of those rows, and held_out.csv,
    which lists them."""
    trained, (_, network_file, outcomes_file, rows_file) = Trained(job), job.outputs
    sample, logits = held_sample(trained.certifying, trained.network, trained.raw)
    trained.assess(sample)
    network, stored = trained.network, sample.as_artifact()
    decisions = Decisions(sample.outputs, network.meta.get("rule", {}))
    tally = tally_of(decisions, logits) if sample.classes else None
    hdf5.write(network_file, "network", network.arrays, network.meta)
    hdf5.write(outcomes_file, samples.KIND, stored.arrays, stored.meta)
    write_text(rows_file, held_out_csv(trained.raw, trained.held))
    write_certificate(job.output, trained.content(tally, trained.scores()))
