"""Entries of a certificate file: a figure, with every number that went into it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NotRequired

from typing_extensions import TypedDict

from gibbscert.bounds.kl import best_lambda, confidence_term, kl_upper, lambda_bound

LOSSES = ("zero_one", "cross_entropy")
BOUNDS = ("kl", "lambda")
INTERVAL_NAMES = ("none", "kl_inverse", "asymptotic", "sanity")
Status = Literal["rigorous", "estimate", "failed_diagnostics"]
WithLambda = TypedDict("WithLambda", {"lambda": NotRequired[float]})


class Labels(TypedDict):
    method: str
    loss: str
    interval: str
    status: Status
    variant: NotRequired[str]
    beta: NotRequired[float]


class Entry(Labels, WithLambda):
    bound: str
    value: float
    risk: float
    divergence: float
    confidence_term: float
    selection_cost: float
    delta_split: dict[str, float]
    assumptions: list[str]


@dataclass(frozen=True)
class Setting:
    """What all certificates of an experiment share."""

    n: int
    delta: float
    candidates: int = 1  # priors, architectures and features that the data could choose between
    lam: float = 1.0
    assumptions: Sequence[str] = ()
    runs: int = 1  # finished runs that were chosen between; a factor of `candidates`

    def per_run(self, split: Mapping[str, float]) -> dict[str, float]:
        """Each Monte Carlo event's α: choosing among runs also chooses among their noise."""
        return {event: share / self.runs for event, share in split.items() if event != "bound"}


def both_bounds(
    setting: Setting,
    labels: Labels,
    *,
    risk: float,
    divergence: float,
    selection_cost: float,
    delta_split: Mapping[str, float],
    assumptions: Sequence[str],
    lam: float | None,
) -> list[Entry]:
    """The kl and the λ entry for upper limits `risk` and `divergence`; `lam=None` takes the best λ.

    Both follow from the one event kl(risk‖true risk) ≤ (divergence + Λ + selection_cost)/n,
    whose share of δ is `delta_split["bound"]`.
    """
    risk, confidence = min(1.0, risk), confidence_term(setting.n, delta_split["bound"])
    budget = (divergence + confidence + selection_cost) / setting.n
    lam = best_lambda(risk, budget) if lam is None else lam
    by_kl: Entry = {
        **labels,
        "bound": "kl",
        "value": kl_upper(risk, budget),
        "risk": risk,
        "divergence": divergence,
        "confidence_term": confidence,
        "selection_cost": selection_cost,
        "delta_split": dict(delta_split),
        "assumptions": [*assumptions, *setting.assumptions],
    }
    by_lambda = lambda_bound(risk, budget, lam)
    return [by_kl, {**by_kl, "bound": "lambda", "value": by_lambda, "lambda": lam}]


def with_variant(labels: Labels, variant: str | None) -> Labels:
    return {**labels, "variant": variant} if variant else labels


def find(entries: Sequence[Entry], method: str, **labels: str | None) -> Entry | None:
    """The entry with these labels; by default the 0-1 kl one, without a variant."""
    wanted = {"method": method, "loss": "zero_one", "bound": "kl", "variant": None, **labels}
    return next((e for e in entries if all(e.get(k) == v for k, v in wanted.items())), None)
