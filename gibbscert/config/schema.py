"""Declare the config keys that the methods share.

Each method adds its own, in its keys.py.
"""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from gibbscert.base import limits
from gibbscert.config.delivery import WORKFLOW, delivery
from gibbscert.config.guarantees import Asked, Chance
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
    setting,
)

THESIS = ["binary_half", "binary", "mnist14_half", "mnist14", "mnist_half", "mnist"]
TEXT_ENCODER, IMAGE_ENCODER = "sentence-transformers/all-MiniLM-L6-v2", "facebook/dinov2-small"
ENCODED_SIDE = 224  # pixels, of the pictures of a folder that go to an encoder
Activation = Literal["relu", "tanh", "sigmoid", "gelu", "silu"]
Tails = Literal["normal", "laplace"]
Scales = Literal["none", "input", "layer"]
Length = Annotated[float, Field(ge=0, le=1000), Number]


class DataKeys(Section):
    source: Literal["mnist", "fashion-mnist", "digits"] | None = setting(
        None, "A built-in data set: `mnist`, `fashion-mnist` or `digits`. Give this or `train`."
    )
    train_size: Annotated[int, Field(ge=8)] | None = setting(
        None,
        "How many rows to use: the first ones of a built-in data set, or a random subset of your "
        "file. By default all are used.",
    )
    binary: bool = setting(
        False, "Replace the labels of a built-in data set by whether they are odd or even."
    )
    stride: Count = setting(
        1, "Keep every k-th pixel, down and across, of a built-in data set's images."
    )
    pixels: Literal["customary", "unit"] = setting(
        "customary",
        "How a built-in data set's pixels are scaled. `customary` gives (pixel/white − "
        "0.1307)/0.3081, and `unit` gives pixel/white.",
    )
    train: str | None = setting(None, "Your own file, or folder of images. Give this or `source`.")
    test: str | None = setting(
        None,
        "Further rows, on which the model is scored for comparison. They enter no certificate.",
    )
    label: str | None = setting(None, "The column to predict.")
    group: str | None = setting(
        None,
        "The column that names groups of dependent rows, such as patients. The certificate is "
        "then about a random row of a new group.",
    )
    text: str | None = setting(
        None, "A column of free text, which a pretrained encoder turns into features."
    )
    image_size: Annotated[int, Field(ge=5, le=limits.MOST_IMAGE_SIDE), Number] | None = setting(
        None,
        "The side, in pixels, to which a folder's images are resized. By default it is 32, or 224 "
        "for an encoder.",
    )
    unique: bool = setting(
        False, "Treat equal rows as copies of one observation, and keep one of each."
    )
    independent: bool = setting(
        False,
        "Declare that the rows are independent, though the checks find signs that they are not. "
        "The certificate lists this among its assumptions.",
    )
    drop: Names = setting([], "Columns to leave out.")
    categorical: Names = setting(
        [], "Columns whose numbers are codes of categories, and not amounts."
    )
    keep: Names = setting([], "Columns to use as inputs although they look like an ID.")
    decimal: Literal[".", ","] | None = setting(
        None, "The file's decimal mark, `.` or `,`. By default it is detected."
    )
    encoding: str | None = setting(
        None, "The file's text encoding. By default UTF-8, UTF-16 and Windows-1252 are detected."
    )
    sheet: str | None = setting(
        None, "The sheet of a workbook, by name or number. It is needed if several sheets fit."
    )
    header: bool | None = setting(
        None,
        "Set `false` if the first row holds data, or `true` if it holds names that look like "
        "data. By default the row is checked.",
    )
    classes: (
        Annotated[
            list[Annotated[str, BeforeValidator(str)]],
            Field(min_length=2),
            Short,
            OneOrMore,
        ]
        | None
    ) = setting(
        None,
        "All classes of the task, in the order of the network's outputs. By default they are read "
        "from the labels.",
    )
    scale: Literal["auto", "none"] = setting(
        "auto", "`auto` scales the numeric inputs, and `none` leaves them as they are."
    )

    @model_validator(mode="after")
    def _one_origin(self) -> Self:
        """Check that exactly one of `source` and `train` is set, and none of the other one's
        keys."""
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
            raise ValueError("group already counts only one row of each group: remove unique")
        return self


class FeatureKeys(Section):
    kind: Literal["orientations", "encoder"] = setting(
        "orientations",
        "`orientations` gives an image's gradient magnitudes, pooled by direction, centred and "
        "scaled to length 1. `encoder` gives the outputs of a pretrained model.",
    )
    name: Annotated[str, Field(min_length=1)] | None = setting(
        None,
        "The encoder's Hugging Face name, or its folder. By default there is one for text and one "
        "for images.",
    )
    revision: str | None = setting(None, "The encoder's revision. By default it is the newest.")
    deskew: bool = setting(False, "First shear and centre each image, using its own moments.")
    resize: bool = setting(
        False,
        "Then scale each image, so that its ink has a vertical standard deviation of 0.21 of the "
        "image's height. The horizontal one moves halfway, geometrically, to 0.7 times that.",
    )
    bins: Annotated[Few, Field(ge=2)] = setting(12, "The number of directions.")
    grid: Few = setting(7, "The number of pooling cells along each side.")
    pooling: Positive = setting(
        1.6, "The standard deviation, in pixels, of each cell's Gaussian window."
    )
    power: Positive = setting(0.5, "The power to which the pooled values are raised.")
    signed: bool = setting(
        True, "Whether the directions cover a whole turn. If not, they cover half of one."
    )
    intensity: bool = setting(False, "Add the pooled pixels as one more channel.")

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        """Refuse keys that belong to the other kind of features."""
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
    filters: Count = setting(16, "The number of filters.")
    kernel: Count = setting(7, "The side of a filter.")
    stride: Count = setting(3, "The step between two positions of a filter.")
    padding: Annotated[int, Field(ge=0, le=limits.MOST_COPIES), Number] = setting(
        0, "The width of the border that is added around the layer's input."
    )
    pooling: Literal["sum", "max", "gaussian"] = setting(
        "sum", "`sum`, `gaussian` or `max`. `max` is slower, since it needs autograd."
    )
    pool: Count = setting(2, "The side of a window, for `sum` and `max` pooling.")
    grid: Few = setting(6, "The number of windows along each side, for `gaussian` pooling.")
    sd: Annotated[Positive, Field(ge=0.1)] = setting(
        1.2, "The standard deviation of a Gaussian window, in steps of the filter."
    )
    power: Annotated[Positive, Field(le=1)] = setting(
        1.0, "A power below 1 replaces each pooled value by (value + offset)^power."
    )
    offset: Positive = setting(0.05, "The offset in that formula.")


class PeriodicKeys(Section):
    frequencies: Annotated[list[Positive], Field(min_length=1), Short] = setting(
        [2.0, 4.0], "The frequencies f in a·sin(f·x) and a·cos(f·x)."
    )
    amplitude: Positive = setting(0.2, "The amplitude a in those terms.")
    columns: Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1), Short] | None = (
        setting(
            None, "The positions, from 0, of the inputs x that get those terms. By default all do."
        )
    )


class Model(Section):
    hidden: Annotated[Widths, OneOrMore] | None = setting(
        None,
        "The widths of the hidden layers; `[]` gives a linear model. By default those in "
        "`search.hidden` are tried.",
    )
    activation: Activation = setting(
        "relu",
        "`relu`, `tanh`, `sigmoid`, `gelu` or `silu`. The last two are slower, since they need "
        "autograd.",
    )
    conv: Conv | Annotated[list[Conv], Field(min_length=1), Short] | None = setting(
        None,
        "One convolutional layer, or a list of them, in front of the dense layers. `{}` gives one "
        "with the defaults.",
    )
    periodic: PeriodicKeys | None = setting(
        None,
        "Give a multilayer perceptron sines and cosines of its inputs as further inputs. `{}` "
        "turns this on with the defaults.",
    )
    bias: bool = setting(
        True, "Set `false` to leave the biases out of every layer of a convolutional network."
    )
    unit_length: bool = setting(
        False, "Centre each row's features after the last convolution, and scale them to length 1."
    )
    files: Names = setting(
        [],
        "Other files that the factory reads, such as weights or helper modules. A change in one "
        "of them re-runs the experiment.",
    )
    factory: Function | None = setting(
        None, "The function that builds your own network, as `module:function`."
    )

    @model_validator(mode="after")
    def _one_architecture(self) -> Self:
        """Refuse keys that describe different kinds of network, or lack one that they need."""
        if self.files and not self.factory:
            raise ValueError("files lists what a factory reads: add factory, or remove files")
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
    """Holds the keys that train the hold-out network, or the mean of a learnt prior."""

    hidden: Annotated[list[Widths], Field(min_length=1), Short] = setting(
        [[], [64], [128, 128]],
        "The architectures to try, each as a list of widths, if `model` does not fix one.",
    )
    penalty: Annotated[list[Positive], Field(min_length=1), Short, OneOrMore] = setting(
        [0.1, 1.0, 10.0],
        "The weight penalties to try. Training minimises Σ −log p + penalty·‖w‖²/2, where w is "
        "measured from the pretrained weights if there are any.",
    )
    steps: Count | None = setting(
        None,
        "The number of Adam steps, on a cosine schedule. By default it is that of 100 epochs, but "
        "between 300 and 5,000. Each trial of an architecture and a penalty takes a third of it.",
    )
    batch_size: Count | None = setting(
        None,
        "The number of rows in a minibatch. By default it is a fiftieth of the rows, but between "
        "32 and 512.",
    )
    learning_rate: Positive | None = setting(
        None,
        "Adam's learning rate. By default it is 0.01, or 0.03 for a linear model and 0.001 for a "
        "convolutional or pretrained one.",
    )
    shift: Annotated[int, Field(ge=0, le=limits.MOST_COPIES), Number] = setting(
        0, "Move each training image at random, by up to this many pixels."
    )
    warp: Share = setting(
        0.0,
        "Distort each training image by a random linear map, whose entries differ from the "
        "identity's by at most this.",
    )
    flip: bool = setting(False, "Mirror each training image half of the time.")


class StructureKeys(Section):
    tails: Tails | dict[str, Tails] = setting(
        "normal", "The distribution of each weight: `normal` or `laplace`."
    )
    smooth: Length | dict[str, Length] = setting(
        0.0,
        "A correlation length ℓ. Weights that lie d places apart in a filter or an image then "
        "have the correlation exp(−d/ℓ). With 0 they are independent.",
    )
    rank: Few | dict[str, Few] | None = setting(
        None,
        "Make each weight matrix a product of two factors of this rank. By default it has full "
        "rank.",
    )
    scales: Scales | dict[str, Scales] = setting(
        "none",
        "`input` gives each input a random scale of its own, and `layer` gives each layer one.",
    )
    scale_sd: Annotated[Positive, Field(le=4)] = setting(
        1.0, "The standard deviation of the logarithm of those scales."
    )
    map: Function | None = setting(
        None,
        "Your own prior, as `module:function`. It builds a map from standard normal numbers to "
        "the weights.",
    )


class PriorKeys(StructureKeys):
    variance: Variance | None = setting(
        None,
        "The prior's variance: one number, a list with one for each layer, or numbers or arrays "
        "by parameter name. By default those in `search.variance` are tried.",
    )
    mean: Literal["fresh", "zero", "pretrained"] = setting(
        "fresh",
        "`fresh` draws the mean from a truncated normal distribution with standard deviation "
        "1/√fan_in. `zero` sets it to 0. `pretrained` takes your module's weights, which must "
        "come from other data.",
    )
    learn: Probability | None = setting(
        None,
        "The share of the rows on which the prior's mean is trained. The certificate rests on the "
        "other rows. By default no row is used.",
    )
    training: Training = setting(Training(), "How the mean of a learnt prior is trained.")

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
        """Refuse a learnt mean that is also zero, and training keys without a learnt mean."""
        if self.learn and self.mean == "zero":
            raise ValueError("learn trains the mean, so it cannot be zero: remove one of them")
        if not self.learn and self.training != Training():
            raise ValueError("training applies only to a learnt prior: add learn, such as 0.5")
        return self


class Search(Section):
    hidden: Annotated[list[Widths], Field(min_length=1), Short] = setting(
        [[], [16], [64]],
        "The architectures to try, each as a list of widths, if `model` does not fix one. Behind "
        "an encoder the default is `[[]]`, a linear model.",
    )
    variance: Annotated[list[Variance], Field(min_length=1), Short] | None = setting(
        None,
        "The prior variances to try, if `prior.variance` is not set. By default they are 0.03, "
        "0.3 and 3; a tenth of those for your own module; 10⁻⁴ to 10⁻² for a pretrained mean; "
        "10⁻⁵ to 10⁻² for a learnt mean; and 9, 36 and 144 behind an encoder.",
    )
    activation: Activation | None = setting(
        None,
        "The activation of the networks in `search.hidden`. By default it is `tanh`, unless "
        "`model.activation` is set.",
    )
    periodic: Annotated[int, Field(ge=0), Number] = setting(
        12,
        "The networks in `search.hidden` get `periodic: {}` if a scaled table has at most this "
        "many inputs.",
    )
    p_min: Annotated[list[Probability], Short, OneOrMore] | None = setting(
        None,
        "Soft floors of the loss that annealed paths try, besides `loss` itself. By default 0.3 "
        "is tried, unless you fix the architecture or set `loss`.",
    )
    steps: Annotated[int, Field(ge=8, le=limits.MOST_PILOT_STEPS)] = setting(
        150,
        "The steps of the short annealing run that scores each design. With more than six "
        "designs, each gets a third of this, and the best get up to twice this.",
    )


class Loss(Section):
    p_min: Probability = setting(
        1e-4,
        "The floor on the probability p of the true class, which keeps the cross-entropy bounded.",
    )
    floor: Literal["hard", "soft"] = setting(
        "hard", "`hard` replaces p by max(p, p_min), and `soft` by p_min + (1 − p_min)·p."
    )


class ShortAnneal(Section):
    """Holds the keys of a short, self-tuning annealing run, as in the search and the pilot."""

    pilot_steps: Annotated[int, Field(ge=4, le=limits.MOST_PILOT_STEPS)] = setting(
        150,
        "The number of Metropolised transitions in the pilot, each of `leapfrog_steps` gradients.",
    )
    beta_max: Annotated[float, Field(ge=1, le=1e9)] = setting(
        16.0, "The inverse temperature β at which a path ends."
    )
    leapfrog_steps: Few = setting(5, "The number of gradients in each of the `steps`.")
    persistence: Share = setting(
        0.6,
        "How much of the momentum is kept between transitions, in the pilot and on a Metropolised "
        "path.",
    )
    target_acceptance: Probability = setting(
        0.85, "The acceptance rate that sets the pilot's step size, and through it a path's."
    )


class Try(Section):
    """Records an earlier run on the same rows, whose results were shown."""

    id: str = setting(..., "The digest of that run's settings and data.")
    seed: int = setting(..., "The seed of that run.")
    candidates: int = setting(..., "The number of candidates that the run declared.")


class Experiment(Asked):
    data: DataKeys = setting(..., "Where the rows come from, and how they are read.")
    features: FeatureKeys | None = setting(
        None,
        "A fixed map that is applied to each row before the network. `{}` turns it on with the "
        "defaults.",
    )
    model: Model = setting(Model(), "The network's architecture.")
    prior: PriorKeys = setting(PriorKeys(), "The prior over the network's weights.")
    search: Search = setting(
        Search(), "What is tried where `model` or `prior` leaves a choice open."
    )
    constants: Names = setting(
        [],
        "The tensors of your module, or of your prior's map, that you declare never to have seen "
        "the rows.",
    )
    candidates: Annotated[int, Field(ge=1, le=10**100), Number] = setting(
        1,
        "The number of configurations from which you choose this one. Their list must be fixed "
        "before the first run. The bounds are corrected for the choice (a union bound).",
    )
    tries: list[Try] = setting(
        [],
        "The runs on the same rows whose results have been shown. `certify` fills this in from "
        "its folder.",
    )
    loss: Loss = setting(Loss(), "The bounded cross-entropy, on which the PAC-Bayes methods train.")
    lam: Lambda = setting(
        1.0,
        "The λ in the potential U = nλ·L̃, where L̃ is the mean bounded loss of the n rows. It "
        "lies between 0 and 2.",
    )
    methods: Annotated[list[Method], Field(min_length=1), OneOrMore] = setting(
        ["annealed"], "The methods to run: any of `annealed`, `holdout`, `gibbs` and `mfvi`."
    )
    deliver: Delivery = setting(
        "annealed",
        "Which model `predict` and `load` use: that of `annealed`, that of `holdout`, or with "
        "`best` the one whose bound is smaller.",
    )
    compared: bool = setting(
        False,
        "Set `true` if you chose `deliver` after seeing the results. The two models then share δ, "
        "as they do under `best`.",
    )
    balance: bool = setting(
        False, "Give each class the same weight when `annealed` and `holdout` train."
    )
    anneal: ShortAnneal = setting(ShortAnneal(), "How the annealed method samples its paths.")

    @property
    def encoded(self) -> bool:
        return self.features is not None and self.features.kind == "encoder"

    @property
    def rows_as_given(self) -> bool:
        """Return whether the user's own module gets the user's rows, in their original shape."""
        return bool(self.data.train and self.model.factory and not self.encoded)

    @model_validator(mode="after")
    def _encoder_defaults(self) -> Self:
        """Give text an encoder, and fill in an encoder's name, image size and linear model."""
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
        # A smooth activation allows longer steps.
        smooth = model.is_open and "activation" not in model.model_fields_set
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
        """Refuse a guarantee that the chosen methods or data cannot give."""
        if self.needs_held_out_rows and self.deliver != "holdout":
            raise ValueError(
                "named measures, against, thresholds, sets, subgroups and a regression without a "
                f"tolerance rest on held-out rows, so deliver cannot be {self.deliver}. Remove it"
            )
        if self.threshold is not None and not 0 < self.threshold < 1:
            raise ValueError("threshold is compared with a probability, so keep it between 0 and 1")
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
        """Refuse a requirement or a named measure that this run cannot certify."""
        if self.require or self.measure:
            from gibbscert.config.requirements import requirements  # scipy is slow to import

            requirements(self, grouped=bool(self.data.group) and self.deliver != "annealed")
        return self

    @model_validator(mode="after")
    def _parts_fit_together(self) -> Self:
        """Refuse keys of one section that need a setting which another section lacks."""
        if self.features and self.data.source and self.data.pixels != "unit":
            raise ValueError("features need a black background at 0: set data.pixels to unit")
        if self.prior.mean == "pretrained" and not self.model.factory:
            raise ValueError("prior.mean: pretrained needs a model.factory that loads the weights")
        if self.prior.map and self.model.is_open and not self.prior.learn:
            raise ValueError("prior.map is for one network: set model.hidden")
        # The default, annealed, is accepted whichever methods run.
        needed = [] if self.deliver == "annealed" else needed_for(self.deliver)
        if missing := [method for method in needed if method not in self.methods]:
            raise ValueError(f"deliver: {self.deliver} needs {missing[0]} among the methods")
        return self


class Study(Section):
    """Holds a config's top-level keys. Each experiment is checked after its layers are merged."""

    seed: Annotated[int, Field(ge=0), Number] = setting(0, "The seed of all random numbers.")
    run: Annotated[list[Name], Field(min_length=1), OneOrMore] = setting(
        THESIS,
        "The experiments that the default target, the tables and the report cover. The default is "
        "the six of the thesis.",
    )
    delta: Chance = setting(0.05, "The probability δ that a certificate is wrong.")
    device: Literal["auto", "cpu", "cuda"] = setting(
        "auto", "`cpu` or `cuda`, or `auto` for a GPU if there is one."
    )
    data_dir: str = setting(
        "resources",
        "The folder that holds `mnist/` and `fashion-mnist/`. They are downloaded if they are "
        "missing.",
    )
    mirrors: dict[Literal["mnist", "fashion-mnist"], list[str]] = setting(
        {}, "Base URLs to download from in place of the built-in ones, as in `{mnist: [...]}`."
    )
    checkpoint_seconds: Annotated[float, Field(ge=0)] = setting(
        60.0, "How often a job saves its state, so that it can resume after an interruption."
    )
    defaults: dict[str, Any] = setting({}, "Experiment keys that apply to every experiment.")
    experiments: dict[Name, dict[str, Any]] = setting(
        {}, "Your experiments, and your changes to the built-in ones, by name."
    )
    sweeps: dict[Name, dict[str, Any]] = setting(
        {}, "Your sweeps, by name. `prior_variance` and `step_size` are built in."
    )
