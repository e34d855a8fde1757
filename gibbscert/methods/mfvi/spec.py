"""Declare the stages of the mean-field method: their files, settings and costs."""

from pathlib import Path
from typing import ClassVar

from gibbscert.jobs.sizes import Size
from gibbscert.jobs.stage import FORWARD, Cost, Stage
from gibbscert.methods.mfvi.keys import MfviKeys, PlainFitting, WeightedFitting
from gibbscert.methods.shared import spec
from gibbscert.methods.shared.spec import AfterPrior, OnNetwork, Scored, Tempered

EPOCH = 5  # gradients; the batches are small, and the optimiser has work of its own


class TrainMfvi(AfterPrior):
    name = "mfvi_train"
    script = "gibbscert.methods.mfvi.train"
    outputs = ("mfvi/posterior.h5",)

    class Settings(Tempered):
        mfvi: PlainFitting

    def settings(self) -> Settings:
        run, mfvi = self.run, self.run.keys(MfviKeys).mfvi
        return self.Settings(**dict(spec.tempered_settings(run)), mfvi=mfvi)

    def cost(self, size: Size) -> Cost:
        return Cost(EPOCH * self.run.keys(MfviKeys).mfvi.epochs, 8 * size.parameters)


class TrainWeighted(AfterPrior):
    name = "mfvi_weighted"
    script = "gibbscert.methods.mfvi.weighted"
    outputs = ("mfvi/weighted/posterior.h5",)

    class Settings(Scored):
        mfvi: WeightedFitting

    def settings(self) -> Settings:
        run = self.run
        return self.Settings(seed=run.seed, loss=run.experiment.loss, mfvi=run.keys(MfviKeys).mfvi)

    def cost(self, size: Size) -> Cost:
        mfvi = self.run.keys(MfviKeys).mfvi
        return Cost(EPOCH * mfvi.epochs * (1 + len(mfvi.kl_weights) / 5), 8 * size.parameters)


class Evaluate(AfterPrior):
    name = "mfvi_evaluate"
    script = "gibbscert.methods.mfvi.evaluate"
    outputs = ("mfvi/evaluation.h5",)
    fit: ClassVar[type[Stage]] = TrainMfvi

    class Inputs(OnNetwork):
        posterior: Path

    class Settings(Scored):
        draws: int

    def inputs(self) -> Inputs:
        return self.Inputs(**dict(super().inputs()), posterior=self.fit.at())

    def settings(self) -> Settings:
        run = self.run
        return self.Settings(
            seed=run.seed, loss=run.experiment.loss, draws=run.keys(MfviKeys).mfvi.draws
        )

    def cost(self, size: Size) -> Cost:
        draws = self.run.keys(MfviKeys).mfvi.draws
        return Cost(FORWARD * draws, 32 * draws, batch=4)


class EvaluateWeighted(Evaluate):
    name = "mfvi_weighted_evaluate"
    outputs = ("mfvi/weighted/evaluation.h5",)
    fit = TrainWeighted


class CertifyMfvi(spec.CertifyStage):
    method = "mfvi"
    name = "certify_mfvi"
    script = "gibbscert.methods.mfvi.certify"
    outputs = ("mfvi/certificate.json",)

    class Inputs(OnNetwork):
        evaluation: Path
        weighted: list[Path]  # one, or none without `kl_weights`

    def inputs(self) -> Inputs:
        weighted = [EvaluateWeighted.at()] if self.run.keys(MfviKeys).mfvi.kl_weights else []
        return self.Inputs(**dict(super().inputs()), evaluation=Evaluate.at(), weighted=weighted)


STAGES = (TrainMfvi, TrainWeighted, Evaluate, EvaluateWeighted, CertifyMfvi)
