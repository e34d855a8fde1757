"""Bound the risks of the networks on annealed paths, and choose the best. No convergence is
assumed.

With probability 1 - δ, kl(train risk‖true risk) ≤ (C + Λ + selection cost)/n for all the networks
that may be chosen between, where exp(-selection cost) sums to 1 over them. C is a network's
complexity, and Λ = log(2√n/δ). docs/theory/annealed.md has the proof.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from statistics import fmean, harmonic_mean
from typing import Any

import numpy as np

from gibbscert.base.errors import GibbscertError
from gibbscert.bounds.classes import joint_moment, joint_upper
from gibbscert.bounds.free_energy import upper_limit
from gibbscert.bounds.kl import confidence_term, kl_upper
from gibbscert.bounds.one_sided import one_sided
from gibbscert.certificate.claims import Claim, measure_of, value_of
from gibbscert.certificate.sections import Choice, Predictor
from gibbscert.measures.totals import LOSSES
from gibbscert.methods.shared.pac_bayes import Labels, Setting, both_bounds, with_variant


@dataclass(frozen=True)
class Point:
    """The state and the losses of a path at one of its checkpoints."""

    path: int
    checkpoint: int
    beta: float
    work: float
    complexity: float
    train: Mapping[str, float]
    test: Mapping[str, float]
    class_errors: Sequence[int] | None = None


def _check(setting: Setting, points: Sequence[Point]) -> None:
    """Refuse a point whose complexity is below -Λ. That is so unlikely that it points to a fault,
    and it would make the bound too small."""
    for point in points:
        if not point.complexity + confidence_term(setting.n, setting.delta) >= 0:
            raise GibbscertError(
                f"Path {point.path} has complexity {point.complexity:.6g} at β = {point.beta:g}. "
                "With C the complexity and Λ = log(2√n/δ), C + Λ < 0 has probability below "
                "δ/(2√n) at a checkpoint. The cause is bad luck, a model that is not "
                "deterministic, or a fault, so no certificate is given. Check the model. Another "
                "seed is a repeated run on the same rows, which `candidates` must have counted "
                "from the start."
            )


@dataclass(frozen=True)
class _Option:
    """A predictor that may be chosen. For each row it picks one of its points' networks
    uniformly."""

    setting: Setting
    points: Sequence[Point]
    variant: str | None
    cost: float  # in nats: the union bound's correction for choosing it
    one_sided: bool

    @property
    def complexity(self) -> float:
        return float(np.mean([point.complexity for point in self.points]))

    def _both_bounds(self, loss: str) -> list[Claim]:
        """Return the kl and the λ bound on the predictor's mean `loss`."""
        labels: Labels = {
            "method": "annealed",
            "measure": measure_of(loss),
            "interval": "none",
            "status": "rigorous",
            "beta": self.points[0].beta,
        }
        return both_bounds(
            self.setting,
            with_variant(labels, self.variant),
            risk=float(np.mean([point.train[loss] for point in self.points])),
            divergence=self.complexity,
            selection_cost=self.cost,
            delta_split=self.setting.path_split,
            assumptions=[],
            lam=None,
        )

    def _one_sided(self, plain: Claim, error: float, rows: int, further_cost: float) -> Claim:
        """Return the claim `plain` with the one-sided kl bound for this error on so many rows.
        `further_cost` is added to the selection cost, in nats."""
        cost = self.cost + further_cost
        value, confidence = one_sided(error, max(1, rows), self.complexity + cost, plain["delta"])
        return {
            **plain,
            "value": value,
            "selection_cost": cost,
            "sum": error * rows,
            "count": rows,
            "risk": error,
            "confidence_term": confidence,
            "one_sided": True,
        }

    def claims(self) -> list[Claim]:
        """Return the bounds on both losses. The first is the kl bound on the error."""
        main, *others = (claim for loss in LOSSES for claim in self._both_bounds(loss))
        if self.one_sided:
            main = self._one_sided(main, main["risk"], self.setting.n, 0)
        return [main, *others]

    def value(self) -> float:
        """Return the kl bound on the error."""
        return value_of(self.claims()[0])

    def class_claims(self) -> list[Claim]:
        """Return a bound for each class, and then the joint one on the balanced error.

        Given the labels, each class has independent rows. Their bounds are corrected for the number
        of classes, and so hold all at once. The joint one holds at δ on its own.
        """
        [point] = self.points
        if point.class_errors is None:
            return []
        plain, rows = self._both_bounds("zero_one")[0], self.setting.class_rows
        counts, errors = list(rows.values()), point.class_errors
        rates = [k / n if n else 1.0 for k, n in zip(errors, counts, strict=True)]
        claims: list[Claim] = []
        for (name, count), rate in zip(rows.items(), rates, strict=True):
            own = self._one_sided(plain, rate, count, math.log(len(rows)))
            claims.append({**own, "measure": "class_error", "class": name})
        confidence = joint_moment(counts) - math.log(plain["delta"])
        joint: Claim = {
            **plain,
            "measure": "balanced_error",
            "value": joint_upper(counts, errors, self.complexity + self.cost + confidence),
            "sum": fmean(rates) * self.setting.n,
            "risk": fmean(rates),
            "confidence_term": confidence,
            "joint": True,
        }
        return [*claims, joint]

    def merit(self) -> float:
        """Return the score by which the predictor is chosen, where less is better.

        It is the bound on the error, though any score would be valid. With `balance` it is not a
        bound: the mean of the classes' bounds would favour giving up on every class whose bound is
        near 1.
        """
        errors = self.points[0].class_errors
        if not (self.setting.balance and self.variant is None and errors):
            return self.value()
        present = [
            (k, n) for k, n in zip(errors, self.setting.class_rows.values(), strict=True) if n
        ]
        rows = len(present) * harmonic_mean([n for _, n in present])
        budget = max(0.0, self.complexity + self.cost - math.log(self.setting.delta)) / rows
        return kl_upper(fmean(k / n for k, n in present), budget)

    def described(self) -> Predictor:
        """Return the predictor's mean losses and its place on the paths, as the certificate lists
        them."""

        def mean(values: Sequence[Mapping[str, float]]) -> dict[str, float]:
            return {key: float(np.mean([value[key] for value in values])) for key in values[0]}

        first = self.points[0]
        predictor: Predictor = {
            "train": mean([point.train for point in self.points]),
            "test": mean([point.test for point in self.points]),
            "beta": first.beta,
            "complexity": self.complexity,
            "selection_cost": self.cost,
            "checkpoint": first.checkpoint,
        }
        return {**predictor, "path": first.path} if len(self.points) == 1 else predictor

    def as_point(self) -> dict[str, Any]:
        fields = {k: v for k, v in asdict(self.points[0]).items() if v is not None}
        return {**fields, "selection_cost": self.cost, "value": self.value()}


def _checkpoint_costs(planned: int, shares: Sequence[float] | None) -> list[float]:
    """Return the union bound's correction for choosing each checkpoint, in nats. It is minus the
    log of the checkpoint's share of δ, and the shares are equal if none are given."""
    if shares is None:
        return [math.log(planned)] * planned
    if len(shares) != planned or not (min(shares) > 0 and math.fsum(shares) < 1 + 1e-12):
        raise GibbscertError("The pilot's shares of δ do not sum to 1. Delete it and run again.")
    return [-math.log(share) for share in shares]


def annealed_claims(
    setting: Setting,
    paths: Sequence[Sequence[Point]],
    planned: int | None = None,
    shares: Sequence[float] | None = None,
) -> tuple[list[Claim], Choice]:
    """Return the annealed method's claims, and the certificate's section `methods.annealed`.

    `shares` are the checkpoints' shares of δ, fixed before the paths. Formats 1 and 2 have none:
    there they are equal, and every bound is two-sided.

    A path that stopped has only the first of its `planned` checkpoints. The lost ones have C = ∞:
    the union bound still counts them, but neither they nor a mean over paths with one of them can
    be chosen. A variant with nothing left to choose from has no claims.
    """
    planned = planned or max(map(len, paths))
    points = [point for path in paths for point in path]
    _check(setting, points)
    at_one = [point for point in points if point.beta == 1]
    of_checkpoint, sharp = _checkpoint_costs(planned, shares), shares is not None
    of_design, of_path = math.log(setting.candidates), math.log(len(paths))
    networks = [
        _Option(setting, [p], None, of_design + of_path + of_checkpoint[p.checkpoint], sharp)
        for p in points
    ]
    at_beta_1 = [_Option(setting, [p], "beta_1", of_design + of_path, sharp) for p in at_one]
    randomised = [
        _Option(setting, group, "randomised", of_design + of_checkpoint[k], one_sided=False)
        for k, group in enumerate(zip(*paths, strict=False))
    ]
    best = [min(each, key=_Option.merit) for each in (networks, at_beta_1, randomised) if each]
    chosen = {option.variant: option.described() for option in best}
    claims = [claim for option in best for claim in option.claims()]
    free_energy = None
    if len(at_one) == len(paths):
        free_energy = upper_limit([point.work for point in at_one], setting.delta, math.inf)
    return [*claims, *best[0].class_claims()], {
        **chosen[None],
        "beta_1": chosen.get("beta_1"),
        "randomised": chosen.get("randomised"),
        "paths": len(paths),
        "checkpoints": planned,
        "lost_checkpoints": len(paths) * planned - len(points),
        "candidates": setting.candidates,
        "neg_log_z_upper": free_energy,
        "points": [option.as_point() for option in networks],
    }
