"""Make the claims that follow from a PAC-Bayes bound, and define the setting that methods share."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import NotRequired

from typing_extensions import TypedDict

from gibbscert.bounds.kl import best_lambda, confidence_term, kl_upper, lambda_bound
from gibbscert.certificate.assumptions import SENTENCES
from gibbscert.certificate.claims import Claim, Status


class Labels(TypedDict):
    """The fields that tell one PAC-Bayes claim from the others of its certificate."""

    method: str
    measure: str
    interval: str
    status: Status
    variant: NotRequired[str]
    beta: NotRequired[float]


@dataclass(frozen=True)
class Setting:
    """The numbers that all certificates of an experiment share, such as n and δ."""

    n: int
    delta: float
    candidates: int = 1  # priors, architectures and features that the data could choose between
    lam: float = 1.0
    runs: int = 1  # finished runs that were chosen between; a factor of `candidates`
    network_shares: Mapping[str, float] = field(default_factory=dict)  # of δ, if one is chosen
    class_rows: Mapping[str, int] = field(default_factory=dict)
    balance: bool = False  # a network is chosen for its balanced error
    numeric: bool = False  # the label is a number, and the mean error has a bound too

    def network_split(self, method: str) -> dict[str, float]:
        """Divide δ between a method's network and the other one, if the better is chosen."""
        if not self.network_shares:
            return {"bound": self.delta}
        own = self.delta * self.network_shares[method]
        return {"bound": own, "other_method": self.delta - own}

    @property
    def path_split(self) -> dict[str, float]:
        """Divide δ for a network on an annealed path. A regression keeps half of its share for the
        mean error."""
        split = self.network_split("annealed")
        half = split["bound"] / 2
        return {**split, "bound": half, "other_statements": half} if self.numeric else split

    def split(self, shares: Mapping[str, float]) -> dict[str, float]:
        """Return each event's part of δ, given its fraction in `shares`."""
        return {event: share * self.delta for event, share in shares.items()}

    def per_run(self, split: Mapping[str, float]) -> dict[str, float]:
        """Return the failure probability α of each Monte Carlo limit: its part of δ, divided by the
        number of runs. Choosing among runs also chooses among their noise."""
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
) -> list[Claim]:
    """Return the kl and the λ claim for upper limits `risk` and `divergence`.

    `lam=None` takes the best λ. Both follow from the one event
    kl(risk‖true risk) ≤ (divergence + Λ + selection_cost)/n, whose share of δ is
    `delta_split["bound"]`.
    """
    risk, confidence = min(1.0, risk), confidence_term(setting.n, delta_split["bound"])
    budget = (divergence + confidence + selection_cost) / setting.n
    lam = best_lambda(risk, budget) if lam is None else lam
    by_kl: Claim = {
        **labels,
        "side": "at_most",
        "value": kl_upper(risk, budget),
        "bound": "kl",
        "delta": delta_split["bound"],
        "sum": risk * setting.n,
        "count": setting.n,
        "set_aside": 0,
        "risk": risk,
        "divergence": divergence,
        "confidence_term": confidence,
        "selection_cost": selection_cost,
        "delta_split": dict(delta_split),
        "assumption_ids": list(assumptions),
        "assumptions": [SENTENCES[name] for name in assumptions],
    }
    by_lambda = lambda_bound(risk, budget, lam)
    return [by_kl, {**by_kl, "bound": "lambda", "value": by_lambda, "lambda": lam}]


def with_variant(labels: Labels, variant: str | None) -> Labels:
    return {**labels, "variant": variant} if variant else labels
