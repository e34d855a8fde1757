"""holdout/certificate.json, and holdout/network.h5: the network that it certifies."""

import warnings
from typing import Any

import numpy as np
import torch

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.certificate import Certificate, write_certificate
from gibbscert.base.precision import repeatable_arithmetic
from gibbscert.bounds.sections import Losses, Scores, Tally
from gibbscert.bounds.totals import Totals
from gibbscert.delivery.network import assemble
from gibbscert.losses.cross_entropy import BoundedLoss
from gibbscert.losses.scores import mean_losses
from gibbscert.methods.holdout.entries import holdout_certificates
from gibbscert.methods.holdout.spec import Certify, Train
from gibbscert.runtime.job import Job
from gibbscert.stages.certifying import Certifying
from gibbscert.stages.final_check import deliver, network_of, past_an_encoder, raw_rows, unpredicted
from gibbscert.stages.spec import Claim


class Holdout(Scores):
    """`train` is on the rows that trained the network; `totals` and `classes` on the others."""

    totals: Totals
    classes: Tally
    parameters: int
    trained_on: int
    trials: list[dict[str, Any]]
    network_digest: str


class Trained:
    def __init__(self, job: Job[Certify.Inputs, Claim]) -> None:
        self.certifying = certifying = Certifying(job, Train.name)
        trained = certifying.prior
        certifying.require_same_inputs(trained.meta, job.inputs.prior)
        self.raw, self.held = raw_rows(certifying, job.inputs.data), trained["held"]
        self.network = network_of(certifying, self.raw, trained["mean"])

    @torch.no_grad()
    def scores(self) -> Scores:
        """For comparison; they enter no certificate."""
        stored, raw = past_an_encoder(self.certifying, self.network, self.raw)
        network = assemble(stored, self.certifying.job.module)
        loss = BoundedLoss(**self.certifying.config["loss"])

        def losses(x: np.ndarray, y: np.ndarray) -> Losses:
            with warnings.catch_warnings(action="ignore"):
                logits = torch.cat([network(block) for block in torch.from_numpy(x).split(1000)])
            means = mean_losses(logits.double().T, torch.from_numpy(y), loss)
            return {name: float(mean) for name, mean in means.items()}

        own = (np.delete(raw[f"train/{name}"], self.held, 0) for name in "xy")
        test = losses(raw["test/x"], raw["test/y"]) if "test/y" in raw.arrays else {}
        return {"train": losses(*own), "test": test}

    def content(self, totals: Totals, tally: Tally, scores: Scores) -> Certificate:
        setting, meta = self.certifying.setting, self.certifying.prior.meta
        section: Holdout = {
            "train": scores["train"],
            "test": scores["test"],
            "totals": totals,
            "classes": tally,
            "trained_on": meta["trained_on"],
            "parameters": meta["parameters"],
            "trials": meta["trials"],
            "network_digest": hdf5.content_digest(self.network.arrays, self.network.meta),
        }
        cautions = unpredicted("hold-out network", list(setting.class_rows), tally, setting.balance)
        entries = holdout_certificates(setting, totals)
        return self.certifying.content("holdout", entries, section, {}, cautions)


@repeatable_arithmetic()
def run(job: Job[Certify.Inputs, Claim]) -> None:
    trained = Trained(job)
    network = trained.network
    held = deliver(trained.certifying, network, trained.raw, in_float64=True).on(trained.held)
    hdf5.write(job.outputs[1], "network", network.arrays, network.meta)
    write_certificate(job.output, trained.content(held.totals(), held.tally(), trained.scores()))
