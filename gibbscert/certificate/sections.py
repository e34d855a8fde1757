"""Define the parts of a certificate under `methods` and `comparison`.

They are the dicts that the file holds, and docs/reference/formats.md explains them. A field that an
older format lacks is not required.
"""

from typing import Any, NotRequired

from typing_extensions import TypedDict

from gibbscert.certificate.claims import Status

Losses = dict[str, float]


class Scores(TypedDict):
    """The mean losses on the training and the test rows, which every method states."""

    train: Losses
    test: Losses


class Mean(TypedDict):
    """A Monte Carlo mean with its error: the fields of an `Estimate`."""

    mean: float
    mcse: float
    thinned_mean: float
    m: int


class Node(TypedDict):
    beta: float
    zero_one: Mean
    cross_entropy: Mean


class Integrals(TypedDict):
    neg_log_z: float
    neg_log_z_mcse: float
    kl: float
    kl_mcse: float


class CorrectedIntegrals(Integrals):
    discretisation_error: float
    slope_term: float
    slope_term_mcse: float
    offset: float


class Convexity(TypedDict):
    verdict: str
    concave_at: list[float]


_Lambda = TypedDict("_Lambda", {"lambda": float})
_LambdaIfLearnt = TypedDict("_LambdaIfLearnt", {"lambda": float | None})


class Drawn(Scores):
    """The figures of the predictor that picks one of the drawn networks at random. Near ties count
    as training errors."""

    errors: list[int]  # each network's number of training errors
    potential: float  # their mean U
    free_energy: str  # where the works that bound the free energy come from
    works: list[float | None]
    neg_log_z_upper: float
    network_digest: str


class SteppingStones(TypedDict):
    neg_log_z: float
    works: list[float]  # each chain's estimate of the free energy


class RangeOnce(TypedDict):
    kl_upper: float
    risk_upper: Losses
    neg_log_z_upper: NotRequired[float]
    potential_lower: NotRequired[float]  # the lower limit of the mean potential U at β = 1
    draws: NotRequired[dict[str, int]]  # the thinned ones that each loss's limit rests on


class Gibbs(Scores, Integrals, _Lambda):
    drawn: NotRequired[Drawn]
    stepping_stones: NotRequired[SteppingStones]
    range_once: NotRequired[RangeOnce]
    discretisation_error: NotRequired[float]
    corrected: NotRequired[CorrectedIntegrals]
    left_sum: Integrals
    convexity: Convexity
    failed_betas: list[float]
    nodes: list[Node]
    gradients: int


class Fitted(Scores, _LambdaIfLearnt):
    kl: float
    estimates: dict[str, Mean]
    kl_weight: NotRequired[float]
    trials: NotRequired[list[dict[str, float]]]


class MeanField(Fitted):
    weighted: NotRequired[Fitted]


class Predictor(Scores):
    """The figures of one network on an annealed path. Without `path`, they are those of a random
    choice among all the paths' networks at that checkpoint."""

    beta: float
    complexity: float
    selection_cost: float
    path: NotRequired[int]
    checkpoint: int


class Recount(TypedDict):
    path: int
    checkpoint: int
    zero_one: float
    class_errors: NotRequired[list[int]]


class Tally(TypedDict):
    """A stored network's counts by class, on the rows that certify it. Near ties count as
    `errors`."""

    rows: list[int]
    errors: list[int]
    predicted: list[int]
    confusion: list[list[int]] | None  # [true class][predicted class], if there are few classes


class Choice(Predictor):
    """The best network on the annealed paths, and all that it was chosen from."""

    beta_1: Predictor | None
    randomised: Predictor | None
    paths: int
    checkpoints: int
    lost_checkpoints: NotRequired[int]
    candidates: int
    neg_log_z_upper: float | None
    points: list[dict[str, Any]]


class AnnealedSection(Choice):
    sampler: NotRequired[str]
    gradients: int
    recounted: NotRequired[list[Recount]]
    network_digest: str
    classes: NotRequired[Tally]


class Methods(TypedDict, total=False):
    """The section of each method that ran. One that is not listed here has at least the fields of
    `Scores`."""

    gibbs: Gibbs
    mfvi: MeanField
    annealed: AnnealedSection


class Figure(TypedDict):
    value: float
    status: Status


class Gap(Figure):
    loss: str
    bound: str
    interval: str


class Comparison(TypedDict, total=False):
    tightness_gap: list[Gap]
    kl_mfvi_to_gibbs: Figure
    neg_log_z: dict[str, float | bool]
