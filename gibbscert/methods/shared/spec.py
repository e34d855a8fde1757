"""Declare the stages that all methods share, and the base classes of each method's own stages."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from gibbscert.config import schema
from gibbscert.config.designs import Design, architectures, batches_of, designs
from gibbscert.config.guarantees import Asked
from gibbscert.config.methods import METHODS, keys_of, with_shares
from gibbscert.config.resolve import Keys, Run
from gibbscert.config.task import Task
from gibbscert.config.values import Lambda, Section
from gibbscert.jobs.file_digests import factory_digest, file_digests
from gibbscert.jobs.sizes import Size
from gibbscert.jobs.stage import Cost, Stage
from gibbscert.nn.features.encoder_files import encoder_digest

CHECK_VARIANCE = 0.01  # of the random weights at which a user's module is checked
FEW_DESIGNS = 6  # a search among at most this many designs has one round
FINAL_BATCHES = 2  # how many batches of designs may go on to Langevin paths
FINAL_LENGTH = 2  # the greatest length of a finalist's path, in units of `search.steps`


class OnRows(Section):
    rows: Path  # data.h5, or features.h5 in its place


class OnNetwork(OnRows):
    prior: Path


class Scored(Section):
    seed: int
    loss: schema.Loss


class Tempered(Scored):
    lam: Lambda


class AnnealedSettings(Tempered):
    balance: bool


class Data(Stage):
    name = "data"
    outputs = ("data.h5",)

    class Parts(Section):
        seed: int
        learn: float | None  # the share of the rows that a prior is learnt from

    class Settings(Parts):
        data: schema.DataKeys
        task: Task
        as_given: bool  # whether the rows go to a user's module as they are
        files: list[list[str]]  # the digests of the training and the test files

    @property
    def script(self) -> str:
        own = self.run.experiment.data.train
        return "gibbscert.methods.shared.own_data" if own else "gibbscert.methods.shared.data"

    def inputs(self) -> Section:
        return Section()

    def settings(self) -> Settings:
        data, as_given = self.run.experiment.data, self.run.experiment.rows_as_given
        named = {"data.train": data.train, "data.test": data.test}
        files = [file_digests(key, name) for key, name in named.items() if name]
        parts = self.Parts(seed=self.run.seed, learn=self.run.experiment.prior.learn)
        task = self.run.experiment.task
        return self.Settings(**dict(parts), data=data, task=task, as_given=as_given, files=files)

    def cost(self, size: Size) -> Cost:
        return Cost(bytes=size.rows * size.inputs * (1.2 if self.run.experiment.data.source else 8))


class Features(Stage):
    name = "features"
    script = "gibbscert.methods.shared.features"
    outputs = ("features.h5",)

    class Settings(Section):
        features: schema.FeatureKeys
        files: str | None  # the digest of an encoder in a local folder

    def inputs(self) -> OnRows:
        return OnRows(rows=Data.at())

    def settings(self) -> Settings:
        features = self.run.experiment.features or schema.FeatureKeys()
        local = features.name is not None and Path(features.name).is_dir()
        files = encoder_digest(Path(str(features.name))) if local else None
        return self.Settings(features=features, files=files)

    def cost(self, size: Size) -> Cost:
        experiment, stored = self.run.experiment, 4 * size.rows * size.inputs
        if not experiment.encoded:
            return Cost(bytes=stored)
        per_row = 0.02 if experiment.data.text else 0.3
        return Cost(bytes=stored, parts=4, seconds=per_row * size.rows)


class AfterPrior(Stage):
    def inputs(self) -> OnNetwork:
        return OnNetwork(rows=rows_of(self), prior=PriorStage.at())


def rows_of(stage: Stage) -> Path:
    return Features.at() if stage.run.experiment.features else Data.at()


class PriorStage(Stage):
    name = "prior"
    outputs = ("prior.h5",)

    class Inputs(OnRows):
        learnt: list[Path]  # learnt.h5, if the prior is learnt

    class Settings(Section):
        seed: int
        designs: list[Design]
        constants: list[str]
        files: list[str | None]  # the digests of a factory and of what it reads

    class SearchSettings(Settings, AnnealedSettings):
        anneal: schema.ShortAnneal
        periodic: int  # the most inputs at which a hidden network gets periodic features

    @property
    def script(self) -> str:
        searches = len(designs(self.run.experiment)) > 1
        return "gibbscert.methods.shared.search" if searches else "gibbscert.methods.shared.prior"

    def inputs(self) -> Inputs:
        learnt = [Learn.at()] if self.run.experiment.prior.learn else []
        return self.Inputs(rows=rows_of(self), learnt=learnt)

    def settings(self) -> Settings:
        experiment = self.run.experiment
        fixed = prior_settings(self.run, designs(experiment))
        if len(fixed.designs) == 1:
            return fixed
        anneal = experiment.anneal.model_copy(update={"pilot_steps": experiment.search.steps})
        is_open = experiment.model.is_open and not experiment.model.periodic
        periodic = experiment.search.periodic if is_open and not experiment.prior.learn else 0
        return self.SearchSettings(
            **(dict(fixed) | dict(annealed_settings(self.run))), anneal=anneal, periodic=periodic
        )

    def cost(self, size: Size) -> Cost:
        experiment = self.run.experiment
        count, steps = len(designs(experiment)), experiment.search.steps
        batches = batches_of(designs(experiment))
        if count > FEW_DESIGNS:
            finalists = FINAL_BATCHES * len(batches[0])
            steps = (count + finalists) * first_round(steps) + finalists * FINAL_LENGTH * steps
        else:
            steps = count * steps if count > 1 else 0
        apart = 1 if experiment.model.factory else len(batches)
        gradients = steps * experiment.anneal.leapfrog_steps
        return Cost(gradients, 8 * size.parameters, len(batches[0]), parts=apart)


class Fit(Stage):
    """A stage that chooses and trains a network on some of the rows."""

    class Settings(PriorStage.Settings):
        training: schema.Training
        balance: bool

    @abstractmethod
    def training(self) -> schema.Training: ...

    def inputs(self) -> OnRows:
        return OnRows(rows=rows_of(self))

    def settings(self) -> Settings:
        experiment, training = self.run.experiment, self.training()
        pretrained = experiment.prior.mean == "pretrained"
        among = [
            Design(
                model=model, variance=CHECK_VARIANCE, mean="pretrained" if pretrained else "fresh"
            )
            for model in architectures(experiment.model, training.hidden)
        ]
        shared = dict(prior_settings(self.run, among))
        return Fit.Settings(**shared, training=training, balance=experiment.balance)

    def cost(self, size: Size) -> Cost:
        training = self.training()
        trials = len(self.settings().designs) * len(training.penalty)
        fits = 1 + trials / 3 if trials > 1 else 1
        epochs = (
            training.steps * (training.batch_size or 512) / size.rows if training.steps else 100
        )
        return Cost(epochs * fits, 12 * size.parameters + 4 * size.rows)


class Learn(Fit):
    name = "learnt"
    script = "gibbscert.methods.shared.learn_prior"
    outputs = ("learnt.h5",)

    def training(self) -> schema.Training:
        return self.run.experiment.prior.training


def first_round(steps: int) -> int:
    """Return the anneals' length in the first round of a search among more than `FEW_DESIGNS`
    designs."""
    return max(8, steps // 3)


def prior_settings(run: Run, among: list[Design]) -> PriorStage.Settings:
    """Return the settings for building the designs `among`. They include the digests of the user's
    own code and files, so that editing those runs the stage again."""
    model = run.experiment.model
    files = [factory_digest(model.factory)] if model.factory else []
    for name in model.files:
        files += file_digests("model.files", name)
    constants = run.experiment.constants
    if (own_map := run.experiment.prior.map) and all(design.structure for design in among):
        files.append(factory_digest(own_map))
    elif own_map:  # these are trained without it
        constants = [name for name in constants if name.partition(".")[0] != "map"]
    return PriorStage.Settings(seed=run.seed, designs=among, constants=constants, files=files)


def tempered_settings(run: Run) -> Tempered:
    return Tempered(seed=run.seed, loss=run.experiment.loss, lam=run.experiment.lam)


def annealed_settings(run: Run) -> AnnealedSettings:
    return AnnealedSettings(**dict(tempered_settings(run)), balance=run.experiment.balance)


class CertifySettings(Section):
    """The settings of a certificate. `config` is the resolved experiment, which it records."""

    experiment: str
    seed: int
    delta: float
    config: dict[str, Any]

    @property
    def asked(self) -> Asked:
        return Asked.among(self.config)

    def keys(self, of_method: type[Keys]) -> Keys:
        own = {key: value for key, value in self.config.items() if key in of_method.model_fields}
        return of_method.model_validate(own)


def _certify_settings(stage: Stage, without: set[str]) -> CertifySettings:
    """Return the settings that a certificate records: the whole config but the keys `without`."""
    run = stage.run
    config = {key: value for key, value in run.experiment.as_json().items() if key not in without}
    return CertifySettings(
        experiment=stage.experiment, seed=run.seed, delta=run.delta, config=with_shares(config)
    )


class CertifyStage(AfterPrior):
    """A method's last stage. Its certificate leaves out the other methods' keys."""

    method: ClassVar[str]

    def settings(self) -> CertifySettings:
        others = (keys_of(method) for method in METHODS if method != self.method)
        return _certify_settings(
            self, {"methods", *(key for keys in others for key in keys.model_fields)}
        )


class Combine(Stage):
    name = "combine"
    script = "gibbscert.methods.shared.combine"
    outputs = ("certificate.json",)

    class Inputs(Section):
        certificates: list[Path]

    def inputs(self) -> Inputs:
        methods = dict.fromkeys(self.run.experiment.methods)
        return self.Inputs(certificates=[Path(method, "certificate.json") for method in methods])

    def settings(self) -> CertifySettings:
        return _certify_settings(self, set())


STAGES = (Data, Features, Learn, PriorStage, Combine)
