"""The stages of the hold-out method. Neither reads prior.h5, whose search saw every row."""

from pathlib import Path

from gibbscert.config.designs import Design, architectures
from gibbscert.methods.holdout.keys import Keys
from gibbscert.runtime.sizes import Size
from gibbscert.runtime.stage import Cost, Stage
from gibbscert.stages import spec
from gibbscert.stages.spec import OnNetwork, OnRows, prior_settings, rows_of

CHECK_VARIANCE = 0.01  # of the random weights at which a user's module is checked


class Train(Stage):
    name = "trained"
    script = "gibbscert.methods.holdout.train"
    outputs = ("holdout/trained.h5",)

    class Settings(spec.Prior.Settings):
        penalty: list[float]
        steps: int | None
        balance: bool

    def inputs(self) -> OnRows:
        return OnRows(rows=rows_of(self))

    def settings(self) -> Settings:
        experiment, own = self.run.experiment, self.run.keys(Keys).holdout
        pretrained = experiment.prior.mean == "pretrained"
        designs = [
            Design(
                model=model, variance=CHECK_VARIANCE, mean="pretrained" if pretrained else "fresh"
            )
            for model in architectures(experiment.model, own.hidden)
        ]
        shared = dict(prior_settings(self.run, designs))
        return self.Settings(
            **shared, penalty=own.penalty, steps=own.steps, balance=experiment.balance
        )

    def cost(self, size: Size) -> Cost:
        settings = self.settings()
        fits = 1 + len(settings.designs) * len(settings.penalty) / 3
        return Cost(100 * fits, 12 * size.parameters + 4 * size.rows)


class Certify(spec.Certify):
    method = "holdout"
    name = "certify_holdout"
    script = "gibbscert.methods.holdout.certify"
    outputs = ("holdout/certificate.json", "holdout/network.h5")

    class Inputs(OnNetwork):
        data: Path  # the raw rows, on which the delivered network is tried

    def inputs(self) -> Inputs:
        return self.Inputs(rows=rows_of(self), prior=Train.at(), data=spec.Data.at())


STAGES = (Train, Certify)
