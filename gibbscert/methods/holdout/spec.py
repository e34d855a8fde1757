"""Declare the stages of the hold-out method. Neither reads prior.h5, whose search saw every row."""

from pathlib import Path

from gibbscert.config.schema import Model, Training
from gibbscert.methods.holdout.keys import HoldoutKeys
from gibbscert.methods.shared import spec
from gibbscert.methods.shared.spec import OnNetwork, rows_of

HELD_OUT = "held_out.csv"


class TrainHoldout(spec.Fit):
    name = "trained"
    script = "gibbscert.methods.holdout.train"
    outputs = ("holdout/trained.h5",)

    class Settings(spec.Fit.Settings):
        committee: bool  # whether the config leaves the network and its training open
        coverage: float | None  # of intervals whose widths are fitted: not for a user's module

    def settings(self) -> Settings:
        experiment = self.run.experiment
        usual = experiment.model == Model() and self.training() == Training()
        fits_widths = experiment.regression and not experiment.model.factory
        return self.Settings(
            **dict(super().settings()),
            committee=usual and not experiment.features,
            coverage=experiment.coverage if fits_widths else None,
        )

    def training(self) -> Training:
        return self.run.keys(HoldoutKeys).holdout


class CertifyHoldout(spec.CertifyStage):
    method = "holdout"
    name = "certify_holdout"
    script = "gibbscert.methods.holdout.certify"
    outputs = tuple(
        f"holdout/{file}" for file in ("certificate.json", "network.h5", "outcomes.h5", HELD_OUT)
    )

    class Inputs(OnNetwork):
        data: Path  # the raw rows, on which the stored network's errors are counted

    def inputs(self) -> Inputs:
        return self.Inputs(rows=rows_of(self), prior=TrainHoldout.at(), data=spec.Data.at())


STAGES = (TrainHoldout, CertifyHoldout)
HOLDS_OUT = TrainHoldout  # its file lists the rows that the certificate rests on, as `held`
