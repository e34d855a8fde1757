"""Declare the config keys that the methods share.

Each method adds its own, in its keys.py.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from gibbscert.base import limits
from gibbscert.config.delivery import WORKFLOW, delivery
from gibbscert.config.guarantees import Asked
from gibbscert.config.methods import Delivery, Method, needed_for
from gibbscert.config.values import (
    Count,
    Few,
    Function,
    Lambda,
    Name,
    Names,
    Number,
    OneOrMore,
    Positive,
    Probability,
    Section,
    Share,
    Short,
    Variance,
    Widths,
)

THESIS = ["binary_half", "binary", "mnist14_half", "mnist14", "mnist_half", "mnist"]
TEXT_ENCODER, IMAGE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"
ENCODED_SIDE = 224  # pixels, of the pictures of a folder that go to an encoder
Activation = Literal["relu", "tanh", "sigmoid", "gelu", "silu"]
Tails = Literal["normal", "laplace"]
Scales = Literal["none", "input", "layer"]
Length = Annotated[float, Field(ge=0, le=1000), Number]


class DataKeys(Section):
    source: Literal["mnist", "fashion-mnist", "digits"] | None = None
    train_size: Annotated[int, Field(ge=8)] | None = None
    binary: bool = False
    stride: Count = 1
    pixels: Literal["customary", "unit"] = "customary"
    train: str | None = None
    test: str | None = None
    label: str | None = None
    group: str | None = None
    text: str | None = None
    image_size: Annotated[int, Field(ge=5, le=limits.MOST_IMAGE_SIDE), Number] | None = None
    unique: bool = False
    independent: bool = False
    drop: Names = []
    categorical: Names = []
    keep: Names = []
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    sheet: str | None = None
    header: bool | None = None
    classes: (
        Annotated[
            list[Annotated[str, BeforeValidator(str)]],
            Field(min_length=2),
            Short,
            OneOrMore,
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
            foreign |= {"sheet", "header", "classes", "group", "text", "image_size", "unique"}
            foreign |= {"keep"}
        for key in sorted(foreign):
            if getattr(self, key) != DataKeys.model_fields[key].default:
                raise ValueError(f"{key} does not go with {'source' if self.source else 'train'}")
        if self.unique and self.group:
            raise ValueError("group counts one row of each group already: remove unique")
        return self


class FeatureKeys(Section):
    kind: Literal["orientations", "encoder"] = "orientations"
    name: Annotated[str, Field(min_length=1)] | None = None
    revision: str | None = None
    deskew: bool = False
    resize: bool = False
    bins: Annotated[Few, Field(ge=2)] = 12
    grid: Few = 7
    pooling: Positive = 1.6
    power: Positive = 0.5
    signed: bool = True
    intensity: bool = False

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        of_encoders = {"name", "revision"}
        others = set(FeatureKeys.model_fields) - of_encoders - {"kind"}
        for key in sorted(others if self.kind == "encoder" else of_encoders):
            if getattr(self, key) != FeatureKeys.model_fields[key].default:
                raise ValueError(f"{key} does not go with kind: {self.kind}")
        return self

    @property
    def size(self) -> int:
        """Return the number of features of a one-channel image, or of a default encoder."""
        if self.kind == "encoder":
            return 384
        channels = self.bins + 1 if self.intensity else self.bins
        return channels * self.grid**2


class Conv(Section):
    filters: Count = 16
    kernel: Count = 7
    stride: Count = 3
    padding: Annotated[int, Field(ge=0, le=limits.MOST_COPIES), Number] = 0
    pooling: Literal["sum", "max", "gaussian"] = "sum"
    pool: Count = 2
    grid: Few = 6
    sd: Annotated[Positive, Field(ge=0.1)] = 1.2
    power: Annotated[Positive, Field(le=1)] = 1.0
    offset: Positive = 0.05


class PeriodicKeys(Section):
    frequencies: Annotated[list[Positive], Field(min_length=1), Short] = [2.0, 4.0]
    amplitude: Positive = 0.2
    columns: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1), Short] | None = None


class Model(Section):
    hidden: Annotated[Widths, OneOrMore] | None = None
    activation: Activation = "relu"
    conv: Conv | Annotated[list[Conv], Field(min_length=1), Short] | None = None
    periodic: PeriodicKeys | None = None
    bias: bool = True
    unit_length: bool = False
    files: Names = []
    factory: Function | None = None

    @model_validator(mode="after")
    def _one_architecture(self) -> Self:
        if self.files and not self.factory:
            raise ValueError("files are those that a factory reads: add factory, or remove files")
        if self.factory and (self.hidden or self.conv):
            raise ValueError("factory builds the whole network: remove hidden and conv")
        if self.periodic and (self.factory or self.conv):
            raise ValueError("periodic is for perceptrons, and goes with neither conv nor factory")
        if not self.conv and (self.unit_length or not self.bias):
            raise ValueError("unit_length and bias are for convolutional networks: add conv")
        signed = self.activation not in ("relu", "sigmoid")
        if signed and any(layer.power != 1 for layer in self.convolutions):
            raise ValueError("conv.power needs values of at least 0: use relu or sigmoid")
        return self

    @property
    def convolutions(self) -> list[Conv]:
        return [self.conv] if isinstance(self.conv, Conv) else self.conv or []

    @property
    def is_open(self) -> bool:
        """Return whether the architecture is left to a search."""
        return self.hidden is None and not self.factory and not self.conv


class Training(Section):
    """These keys train a network on some of the rows: the hold-out's, or a learnt prior's mean."""

    hidden: Annotated[list[Widths], Field(min_length=1), Short] = [[], [64], [128, 128]]
    penalty: Annotated[list[Positive], Field(min_length=1), Short, OneOrMore] = [0.1, 1.0, 10.0]
    steps: Count | None = None
    batch_size: Count | None = None
    learning_rate: Positive | None = None
    shift: Annotated[int, Field(ge=0, le=limits.MOST_COPIES), Number] = 0
    warp: Share = 0.0
    flip: bool = False


class StructureKeys(Section):
    tails: Tails | dict[str, Tails] = "normal"
    smooth: Length | dict[str, Length] = 0.0
    rank: Few | dict[str, Few] | None = None
    scales: Scales | dict[str, Scales] = "none"
    scale_sd: Annotated[Positive, Field(le=4)] = 1.0
    map: Function | None = None


class PriorKeys(StructureKeys):
    variance: Variance | None = None
    mean: Literal["fresh", "zero", "pretrained"] = "fresh"
    learn: Probability | None = None
    training: Training = Training()

    @property
    def structure(self) -> StructureKeys | None:
        own = StructureKeys(**{key: getattr(self, key) for key in StructureKeys.model_fields})
        return None if own == StructureKeys() else own

    @model_validator(mode="before")
    @classmethod
    def _map_gives_the_weights(cls, keys: Any) -> Any:
        """Let a user's map give the weights themselves, unless the config shifts or scales them."""
        if not (isinstance(keys, dict) and keys.get("map")):
            return keys
        return {"variance": 1.0, **({} if keys.get("learn") else {"mean": "zero"}), **keys}

    @model_validator(mode="after")
    def _one_mean(self) -> Self:
        if self.learn and self.mean == "zero":
            raise ValueError("learn trains the mean, so it cannot be zero: remove one of them")
        if not self.learn and self.training != Training():
            raise ValueError("training is that of a learnt prior: add learn, such as 0.5")
        return self


class Search(Section):
    hidden: Annotated[list[Widths], Field(min_length=1), Short] = [[], [16], [64]]
    variance: Annotated[list[Variance], Field(min_length=1), Short] | None = None
    activation: Activation | None = None
    periodic: Annotated[int, Field(ge=0), Number] = 12
    p_min: Annotated[list[Probability], Short, OneOrMore] | None = None
    steps: Annotated[int, Field(ge=8, le=limits.MOST_PILOT_STEPS)] = 150


class Loss(Section):
    p_min: Probability = 1e-4
    floor: Literal["hard", "soft"] = "hard"


class ShortAnneal(Section):
    """These are the keys of a self-tuning anneal, which the search and the pilot both run."""

    pilot_steps: Annotated[int, Field(ge=4, le=limits.MOST_PILOT_STEPS)] = 150
    beta_max: Annotated[float, Field(ge=1, le=1e9)] = 16.0
    leapfrog_steps: Few = 5
    persistence: Share = 0.6
    target_acceptance: Probability = 0.85


class Try(Section):
    """This records an earlier run on the same rows, whose figures were shown."""

    id: str  # the digest of its settings and data
    seed: int
    candidates: int


class Experiment(Asked):
    data: DataKeys
    features: FeatureKeys | None = None
    model: Model = Model()
    prior: PriorKeys = PriorKeys()
    search: Search = Search()
    constants: Names = []
    candidates: Annotated[int, Field(ge=1, le=10**100), Number] = 1
    tries: list[Try] = []
    loss: Loss = Loss()
    lam: Lambda = 1.0
    methods: Annotated[list[Method], Field(min_length=1), OneOrMore] = ["annealed"]
    deliver: Delivery = "annealed"
    compared: bool = False
    balance: bool = False
    anneal: ShortAnneal = ShortAnneal()

    @property
    def encoded(self) -> bool:
        return self.features is not None and self.features.kind == "encoder"

    @property
    def rows_as_given(self) -> bool:
        """Return whether a user's own module gets their own rows, which keep their layout."""
        return bool(self.data.train and self.model.factory and not self.encoded)

    @model_validator(mode="after")
    def _encoder_defaults(self) -> Self:
        text = self.data.text
        if text and self.features is None:
            self.features = FeatureKeys(kind="encoder")
        if text and not self.encoded:
            raise ValueError("data.text needs features.kind: encoder")
        if self.features and self.encoded:
            name = self.features.name or (TEXT_ENCODER if text else IMAGE_ENCODER)
            self.features = self.features.model_copy(update={"name": name})
            if self.data.train and not text and self.data.image_size is None:
                self.data = self.data.model_copy(update={"image_size": ENCODED_SIDE})
            if "hidden" not in self.search.model_fields_set:
                self.search = self.search.model_copy(update={"hidden": [[]]})
        return self

    @model_validator(mode="after")
    def _search_defaults(self) -> Self:
        """Fill in `search`, so that the config in a certificate gives the same search again."""
        model, search = self.model, self.search
        smooth = model.is_open and "activation" not in model.model_fields_set  # for longer steps
        floors = [0.3] if model.is_open and "loss" not in self.model_fields_set else []
        self.search = search.model_copy(
            update={
                "activation": search.activation or ("tanh" if smooth else model.activation),
                "p_min": floors if search.p_min is None else search.p_min,
            }
        )
        return self

    @model_validator(mode="after")
    def _delivery_defaults(self) -> Self:
        named = self.methods if "methods" in self.model_fields_set else []
        deliver = self.deliver if "deliver" in self.model_fields_set else None
        self.methods, self.deliver = delivery(WORKFLOW, self, named, deliver)
        return self

    @model_validator(mode="after")
    def _guarantees_fit(self) -> Self:
        if self.needs_held_out_rows and self.deliver != "holdout":
            raise ValueError(
                "named measures, against, thresholds, sets, subgroups and a regression without a "
                f"tolerance rest on held-out rows, so deliver cannot be {self.deliver}. Remove it"
            )
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise ValueError("threshold is on the network's probability, so between 0 and 1")
        if self.data.source and (self.regression or self.by or self.against):
            raise ValueError("against, regression and by need your own rows, as data.train")
        if self.regression:
            of_classes: dict[str, object] = {
                "balance": self.balance,
                "data.classes": self.data.classes,
            }
            of_classes |= {"prior.learn": self.prior.learn}
            of_classes |= {name: name in self.methods for name in ("gibbs", "mfvi")}
            if used := [name for name, value in of_classes.items() if value]:
                raise ValueError(f"{used[0]} is for classes, and does not go with regression")
            if "annealed" in self.methods and not self.tolerance:
                raise ValueError("the annealed method needs a tolerance for a regression")
        return self

    @model_validator(mode="after")
    def _requirements_fit(self) -> Self:
        if self.require or self.measure:
            from gibbscert.config.requirements import requirements  # scipy is slow to import

            requirements(self, grouped=bool(self.data.group) and self.deliver != "annealed")
        return self

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        if self.features and self.data.source and self.data.pixels != "unit":
            raise ValueError("features need a black background at 0: set data.pixels to unit")
        if self.prior.mean == "pretrained" and not self.model.factory:
            raise ValueError("prior.mean: pretrained needs a model.factory that loads the weights")
        if self.prior.map and self.model.is_open and not self.prior.learn:
            raise ValueError("prior.map is for one network: set model.hidden")
        needed = (
            [] if self.deliver == "annealed" else needed_for(self.deliver)
        )  # the default asks nothing
        if missing := [method for method in needed if method not in self.methods]:
            raise ValueError(f"deliver: {self.deliver} needs {missing[0]} among the methods")
        return self


class Study(Section):
    """These are a config's top-level keys. `defaults` and `experiments` are checked once merged."""

    seed: Annotated[int, Field(ge=0), Number] = 0
    run: Annotated[list[Name], Field(min_length=1), OneOrMore] = THESIS
    delta: Probability = 0.05
    device: Literal["auto", "cpu", "cuda"] = "auto"
    data_dir: str = "resources"
    mirrors: dict[Literal["mnist", "fashion-mnist"], list[str]] = {}
    checkpoint_seconds: Annotated[float, Field(ge=0)] = 60.0
    defaults: dict[str, Any] = {}
    experiments: dict[Name, dict[str, Any]] = {}
    sweeps: dict[Name, dict[str, Any]] = {}
