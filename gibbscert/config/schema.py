"""Every config key, with its type, range and default."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, field_validator, model_validator

from gibbscert import limits


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str | int | float) else value


def _no_flag(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError("should be a number, not true or false")
    return value


_Number = BeforeValidator(_no_flag)
Count = Annotated[int, Field(ge=1, le=limits.MOST_STEPS), _Number]
Few = Annotated[int, Field(ge=1, le=limits.MOST_COPIES), _Number]
_SHORT = Field(max_length=limits.MOST_COPIES)
Widths = Annotated[list[Count], _SHORT]
Names = Annotated[list[str], BeforeValidator(_as_list)]
Positive = Annotated[float, Field(gt=0), _Number]
Probability = Annotated[float, Field(gt=0, lt=1), _Number]
Share = Annotated[float, Field(ge=0, lt=1), _Number]
Beta = Annotated[float, Field(ge=0, le=1), _Number]
Draws = Annotated[int, Field(ge=4, le=limits.MOST_STEPS)]
Name = Annotated[str, Field(pattern=r"^\w[\w.-]*$")]
Method = Literal["gibbs", "mfvi", "annealed"]
Variance = Positive | Annotated[list[Positive], Field(min_length=1)]
THESIS = ["binary_half", "binary", "mnist14_half", "mnist14", "mnist_half", "mnist"]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, coerce_numbers_to_str=True)


class Data(Section):
    source: Literal["mnist", "fashion-mnist", "digits"] | None = None
    train_size: Annotated[int, Field(ge=8)] | None = None
    binary: bool = False
    stride: Count = 1
    pixels: Literal["customary", "unit"] = "customary"
    train: str | None = None
    test: str | None = None
    label: str | None = None
    drop: Names = []
    categorical: Names = []
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: bool | None = None
    classes: (
        Annotated[
            list[Annotated[str, BeforeValidator(str)]],
            Field(min_length=2),
            _SHORT,
            BeforeValidator(_as_list),
        ]
        | None
    ) = None
    scale: Literal["auto", "none"] = "auto"

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        if (self.source is None) == (self.train is None):
            raise ValueError("give either source (a built-in data set) or train (your own file)")
        foreign = {"binary", "stride", "pixels"}
        if self.source:
            foreign = {"test", "label", "drop", "categorical", "decimal", "encoding", "scale"}
            foreign |= {"sheet", "header", "classes"}
        for key in sorted(foreign):
            if getattr(self, key) != Data.model_fields[key].default:
                raise ValueError(f"{key} does not go with {'source' if self.source else 'train'}")
        return self


class Features(Section):
    kind: Literal["orientations"] = "orientations"
    deskew: bool = False
    bins: Annotated[Few, Field(ge=2)] = 12
    grid: Few = 7
    pooling: Positive = 1.6
    power: Positive = 0.5
    signed: bool = True
    intensity: bool = False

    @property
    def size(self) -> int:
        """For an image of one channel."""
        return (self.bins + self.intensity) * self.grid**2


class Conv(Section):
    filters: Count = 16
    kernel: Count = 7
    stride: Count = 3
    pool: Count = 2


class Model(Section):
    hidden: Annotated[Widths, BeforeValidator(_as_list)] | None = None
    activation: Literal["relu", "tanh", "sigmoid", "gelu", "silu"] = "relu"
    conv: Conv | None = None
    files: Names = []
    factory: Annotated[str, Field(pattern=r"^[\w.]+:\w+$")] | None = None

    @model_validator(mode="after")
    def _one_architecture(self) -> Self:
        if self.files and not self.factory:
            raise ValueError("files are those that a factory reads: add factory, or remove files")
        if self.factory and (self.hidden or self.conv):
            raise ValueError("factory builds the whole network: remove hidden and conv")
        return self


class Prior(Section):
    variance: Variance | None = None
    mean: Literal["fresh", "zero", "pretrained"] = "fresh"


class Search(Section):
    hidden: Annotated[list[Widths], Field(min_length=1), _SHORT] = [[], [16], [64]]
    variance: Annotated[list[Variance], Field(min_length=1), _SHORT] | None = None
    steps: Annotated[int, Field(ge=8, le=limits.MOST_PILOT_STEPS)] = 150


class Loss(Section):
    p_min: Probability = 1e-4
    floor: Literal["hard", "soft"] = "hard"


class Hmc(Section):
    chains: Few = 4
    draws: Draws | dict[Literal["default"] | Beta, Draws] = 200
    prior_draws: Draws = 250
    warmup: Annotated[int, Field(ge=0, le=limits.MOST_STEPS)] = 100
    warmup_annealing: Share = 0.85
    sampler: Literal["split", "leapfrog"] = "split"
    steps: Annotated[Count, Field(le=limits.MOST_PILOT_STEPS)] | None = None
    trajectory: Positive | None = None
    step_size: Positive | Annotated[list[Positive], Field(min_length=1)] | None = None
    search_draws: Count = 100
    target_acceptance: Probability = 0.8
    persistence: Share = 0.3
    jitter: Share = 0.2
    keep_every: Count | None = None

    @field_validator("draws")
    @classmethod
    def _has_default(cls, draws: Any) -> Any:
        if isinstance(draws, dict) and "default" not in draws:
            raise ValueError("needs a default for the other βs, as in {default: 200, 1.0: 800}")
        return draws

    def draws_at(self, beta: float) -> int:
        if beta == 0:
            return self.prior_draws
        if isinstance(self.draws, dict):
            return self.draws.get(beta, self.draws["default"])
        return self.draws


class Diagnostics(Section):
    max_rhat: Annotated[float, Field(gt=1)] = 1.1
    min_ess: Positive = 30
    min_acceptance: Share = 0.1
    max_divergent: Share = 0.02


class Mfvi(Section):
    optimizer: Literal["adam", "sgd"] = "adam"
    learning_rate: Positive | None = None
    momentum: Share = 0.95
    lambda_rate: Annotated[float, Field(ge=0)] = 5e-5
    epochs: Count = 150
    batch_size: Annotated[int, Field(ge=1, le=limits.MOST_ROWS), _Number] = 250
    draws: Annotated[Count, Field(ge=2)] = 1000
    kl_weights: Annotated[list[Positive], _SHORT, BeforeValidator(_as_list)] = [
        1,
        0.5,
        0.25,
        0.125,
        0.0625,
    ]

    @model_validator(mode="after")
    def _default_rate(self) -> Self:
        self.learning_rate = self.learning_rate or {"adam": 0.02, "sgd": 0.005}[self.optimizer]
        return self


class Anneal(Section):
    sampler: Literal["langevin", "hmc"] = "langevin"
    steps: Annotated[Count, Field(ge=2)] = 2000
    paths: Few = 1
    beta_max: Annotated[float, Field(ge=1, le=1e9)] = 16.0
    checkpoints: Annotated[Few, Field(ge=2)] = 24
    pilot_steps: Annotated[int, Field(ge=4, le=limits.MOST_PILOT_STEPS)] = 150
    leapfrog_steps: Few = 5
    persistence: Share = 0.6
    target_acceptance: Probability = 0.85
    step_scale: Positive = 0.6
    friction: Annotated[float, Field(ge=0), _Number] = 0.2

    @model_validator(mode="after")
    def _within_the_limit(self) -> Self:
        if self.steps * self.leapfrog_steps > (most := 5 * limits.MOST_STEPS):
            raise ValueError(f"steps × leapfrog_steps should be at most {most:,}")
        return self


class Experiment(Section):
    data: Data
    features: Features | None = None
    model: Model = Model()
    prior: Prior = Prior()
    search: Search = Search()
    constants: Names = []
    candidates: Annotated[int, Field(ge=1, le=10**100), _Number] = 1
    loss: Loss = Loss()
    lam: Annotated[float, Field(gt=0, lt=2, alias="lambda")] = 1.0
    methods: Annotated[list[Method], Field(min_length=1), BeforeValidator(_as_list)] = ["annealed"]
    betas: Literal["auto"] | Annotated[list[Beta], _SHORT] = [
        0.001,
        0.004,
        0.012,
        0.03,
        0.07,
        0.15,
        0.3,
        0.55,
        1.0,
    ]
    auto_nodes: Annotated[Few, Field(ge=2)] = 10
    thesis_arithmetic: bool = False
    hmc: Hmc = Hmc()
    diagnostics: Diagnostics = Diagnostics()
    mfvi: Mfvi = Mfvi()
    anneal: Anneal = Anneal()

    @field_validator("betas")
    @classmethod
    def _with_both_ends(cls, betas: Any) -> Any:
        return betas if betas == "auto" else sorted({0.0, *betas, 1.0})

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        if self.features and self.data.source and self.data.pixels != "unit":
            raise ValueError("features need a black background at 0: set data.pixels to unit")
        if self.prior.mean == "pretrained" and not self.model.factory:
            raise ValueError("prior.mean: pretrained needs a model.factory that loads the weights")
        if self.constants and not self.model.factory:
            raise ValueError("constants are those of your own module: add model.factory")
        return self


class Sweep(Section):
    experiment: Name
    key: str
    values: Annotated[list[Any], Field(min_length=1), _SHORT]
    measure: Literal["chains", "certificate"] = "certificate"
    overrides: dict[str, Any] = {}


class Study(Section):
    """The top level. `defaults` and `experiments` are checked once they are merged."""

    seed: Annotated[int, Field(ge=0), _Number] = 0
    run: Annotated[list[Name], Field(min_length=1), BeforeValidator(_as_list)] = THESIS
    delta: Probability = 0.05
    device: Literal["auto", "cpu", "cuda"] = "auto"
    data_dir: str = "resources"
    mirrors: dict[Literal["mnist", "fashion-mnist"], list[str]] = {}
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 60.0
    defaults: dict[str, Any] = {}
    experiments: dict[Name, dict[str, Any]] = {}
    sweeps: dict[Name, dict[str, Any]] = {}
