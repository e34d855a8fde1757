"""A certificate file as typed fields. docs/formats.md says what each one means."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, ConfigDict, Field

Method = Literal["gibbs", "mfvi", "annealed"]
Loss = Literal["zero_one", "cross_entropy"]
Share = Annotated[float, Field(ge=0, le=1)]
Probability = Annotated[float, Field(gt=0, lt=1)]
Count = Annotated[int, Field(ge=1)]
Index = Annotated[int, Field(ge=0)]
Losses = dict[Loss, Share]


class _Part(BaseModel):
    model_config = ConfigDict(strict=True, frozen=True, allow_inf_nan=False, extra="allow")


class Entry(_Part):
    method: Method
    loss: Loss
    bound: Literal["kl", "lambda"]
    interval: Literal["kl_inverse", "asymptotic", "sanity", "none"]
    variant: str | None = None
    status: Literal["rigorous", "estimate", "failed_diagnostics"]
    value: Share
    risk: Share
    divergence: float
    confidence_term: float
    selection_cost: float
    delta_split: dict[str, Probability]
    lam: Annotated[float, Field(gt=0, lt=2)] | None = Field(None, alias="lambda")
    assumptions: list[str]

    @property
    def name(self) -> str:
        interval = None if self.interval == "none" else self.interval
        words = self.method, self.variant, interval, self.loss, self.bound, "bound"
        return " ".join(filter(None, words))


class Estimate(_Part):
    mean: Share
    mcse: Annotated[float, Field(ge=0)]
    thinned_mean: Share
    m: Count


class Node(_Part):
    beta: Share
    zero_one: Estimate
    cross_entropy: Estimate


class Gibbs(_Part):
    train: Losses
    test: Losses
    kl: float
    neg_log_z: float
    lam: float = Field(alias="lambda")
    nodes: list[Node] = Field(min_length=2)


class MeanField(_Part):
    train: Losses
    test: Losses
    kl: float
    estimates: dict[Loss, Estimate]
    weighted: "MeanField | None" = None


class Predictor(_Part):
    """One network, or without `path` a random one of all paths' at that checkpoint."""

    train: Losses
    test: Losses
    beta: float
    complexity: float
    selection_cost: float
    path: Index | None = None
    checkpoint: Index


class Recount(_Part):
    path: Index
    checkpoint: Index
    zero_one: Share


class Annealed(Predictor):
    beta_1: Predictor | None
    randomised: Predictor | None
    paths: Count
    network_digest: str
    recounted: list[Recount] = []


class Methods(_Part):
    model_config = ConfigDict(extra="forbid")

    gibbs: Gibbs | None = None
    mfvi: MeanField | None = None
    annealed: Annealed | None = None


class Provenance(_Part):
    seed: int
    config: dict[str, Any]
    data_digest: str
    stages: dict[str, dict[str, Any]]


class Certificate(_Part):
    format: Count
    experiment: str
    n: Count
    delta: Probability
    certificates: list[Entry] = Field(min_length=1)
    methods: Methods
    candidates: Count
    assumptions: list[str]
    warnings: list[str]
    provenance: Provenance
