"""The stages that all methods share, and the bases of each method's own."""

from pathlib import Path
from typing import Any, ClassVar

from gibbscert.config import schema
from gibbscert.config.designs import Design, designs
from gibbscert.config.methods import METHODS, keys_of
from gibbscert.config.resolve import Keys, Run
from gibbscert.config.values import Lambda, Section
from gibbscert.models.factories import factory_digest, factory_folder
from gibbscert.runtime.file_digests import file_digests
from gibbscert.runtime.sizes import Size
from gibbscert.runtime.stage import Cost, Stage

FINALISTS = 6  # of a search's designs, which get a Langevin path
FINAL_LENGTH = 2  # of that path, in units of `search.steps`


class OnRows(Section):
    rows: Path  # data.h5, or features.h5 in its place


class OnNetwork(OnRows):
    prior: Path


class Scored(Section):
    seed: int
    loss: schema.Loss


class Tempered(Scored):
    lam: Lambda


class Annealed(Tempered):
    balance: bool


class Data(Stage):
    name = "data"
    outputs = ("data.h5",)

    class Settings(Section):
        seed: int
        data: schema.Data
        as_given: bool  # to a user's module
        files: list[list[str]]  # their digests

    @property
    def script(self) -> str:
        own = self.run.experiment.data.train
        return "gibbscert.stages.own_data" if own else "gibbscert.stages.data"

    def inputs(self) -> Section:
        return Section()

    def settings(self) -> Settings:
        data, model = self.run.experiment.data, self.run.experiment.model
        named = {"data.train": data.train, "data.test": data.test}
        files = [file_digests(key, name) for key, name in named.items() if name]
        as_given = bool(files and model.factory)
        return self.Settings(seed=self.run.seed, data=data, as_given=as_given, files=files)

    def cost(self, size: Size) -> Cost:
        return Cost(bytes=size.rows * size.inputs * (1.2 if self.run.experiment.data.source else 8))


class Features(Stage):
    name = "features"
    script = "gibbscert.stages.features"
    outputs = ("features.h5",)

    class Settings(Section):
        features: schema.Features

    def inputs(self) -> OnRows:
        return OnRows(rows=Data.at())

    def settings(self) -> Settings:
        return self.Settings(features=self.run.experiment.features or schema.Features())

    def cost(self, size: Size) -> Cost:
        return Cost(bytes=4 * size.rows * size.inputs)


class AfterPrior(Stage):
    def inputs(self) -> OnNetwork:
        return OnNetwork(rows=rows_of(self), prior=Prior.at())


def rows_of(stage: Stage) -> Path:
    return Features.at() if stage.run.experiment.features else Data.at()


class Prior(Stage):
    name = "prior"
    outputs = ("prior.h5",)

    class Settings(Section):
        seed: int
        designs: list[Design]
        constants: list[str]
        files: list[str | None]  # the digests of a factory and of what it reads

    class SearchSettings(Settings, Annealed):
        anneal: schema.ShortAnneal

    @property
    def script(self) -> str:
        searches = len(designs(self.run.experiment)) > 1
        return "gibbscert.stages.search" if searches else "gibbscert.stages.prior"

    def inputs(self) -> OnRows:
        return OnRows(rows=rows_of(self))

    def settings(self) -> Settings:
        experiment = self.run.experiment
        fixed = prior_settings(self.run, designs(experiment))
        if len(fixed.designs) == 1:
            return fixed
        anneal = experiment.anneal.model_copy(update={"pilot_steps": experiment.search.steps})
        return self.SearchSettings(
            **(dict(fixed) | dict(annealed_settings(self.run))), anneal=anneal
        )

    def cost(self, size: Size) -> Cost:
        experiment = self.run.experiment
        count, steps = len(designs(experiment)), experiment.search.steps
        if count > FINALISTS:
            steps = (count + FINALISTS) * first_round(steps) + FINALISTS * FINAL_LENGTH * steps
        else:
            steps = count * steps if count > 1 else 0
        apart = 1 if experiment.model.factory else count
        gradients = steps * experiment.anneal.leapfrog_steps
        return Cost(gradients, 8 * size.parameters, parts=apart)


def first_round(steps: int) -> int:
    """Of a search with more designs than `FINALISTS`."""
    return max(8, steps // 3)


def prior_settings(run: Run, among: list[Design]) -> Prior.Settings:
    model = run.experiment.model
    files = [factory_digest(model.factory)] if model.factory else []
    for name in model.files:
        files += file_digests("model.files", str(Path(factory_folder(), name)))
    return Prior.Settings(
        seed=run.seed, designs=among, constants=run.experiment.constants, files=files
    )


def annealed_settings(run: Run) -> Annealed:
    experiment = run.experiment
    return Annealed(
        seed=run.seed, loss=experiment.loss, lam=experiment.lam, balance=experiment.balance
    )


class Claim(Section):
    """The settings of a certificate. `config` is the resolved experiment, which it records."""

    experiment: str
    seed: int
    delta: float
    config: dict[str, Any]

    def keys(self, of_method: type[Keys]) -> Keys:
        own = {key: value for key, value in self.config.items() if key in of_method.model_fields}
        return of_method.model_validate(own)


def _claim(stage: Stage, without: set[str]) -> Claim:
    run = stage.run
    config = {key: value for key, value in run.experiment.as_json().items() if key not in without}
    return Claim(experiment=stage.experiment, seed=run.seed, delta=run.delta, config=config)


class Certify(AfterPrior):
    """A method's last stage. Its certificate leaves out the other methods' keys."""

    method: ClassVar[str]

    def settings(self) -> Claim:
        others = (keys_of(method) for method in METHODS if method != self.method)
        return _claim(self, {"methods", *(key for keys in others for key in keys.model_fields)})


class Combine(Stage):
    name = "combine"
    script = "gibbscert.stages.combine"
    outputs = ("certificate.json",)

    class Inputs(Section):
        certificates: list[Path]

    def inputs(self) -> Inputs:
        methods = dict.fromkeys(self.run.experiment.methods)
        return self.Inputs(certificates=[Path(method, "certificate.json") for method in methods])

    def settings(self) -> Claim:
        return _claim(self, set())


STAGES = (Data, Features, Prior, Combine)
