"""Certificates for networks on annealed paths. They assume nothing of convergence.

With probability 1 - δ, kl(train risk‖true risk) ≤ (C + Λ + selection cost)/n for all the networks
that may be chosen between, where exp(-selection cost) sums to 1 over them.
docs/annealed.md has the proof.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import partial
from statistics import fmean, harmonic_mean
from typing import Any

import numpy as np

from gibbscert.base.errors import GibbscertError
from gibbscert.bounds.classes import class_entries, joint_entry
from gibbscert.bounds.free_energy import upper_limit
from gibbscert.bounds.kl import confidence_term, kl_upper
from gibbscert.bounds.one_sided import one_sided
from gibbscert.certificate.entries import Entry, Labels, Setting, both_bounds, with_variant
from gibbscert.certificate.sections import Choice, Predictor
from gibbscert.measures.totals import LOSSES, from_counts


@dataclass(frozen=True)
class Point:
    """A path at one of its checkpoints."""

    path: int
    checkpoint: int
    beta: float
    work: float
    complexity: float
    train: Mapping[str, float]
    test: Mapping[str, float]
    class_errors: Sequence[int] | None = None


def _check(setting: Setting, points: Sequence[Point]) -> None:
    for point in points:
        if not point.complexity + confidence_term(setting.n, setting.delta) >= 0:
            raise GibbscertError(
                f"Path {point.path} has complexity {point.complexity:.6g} at β = {point.beta:g}. "
                "C + Λ < 0 has probability below δ/(2√n) at a checkpoint. That is bad luck, a "
                "model that is not deterministic, or a fault, so no certificate is given. Check "
                "the model. Another seed is another try, which `candidates` must have counted from "
                "the start."
            )


@dataclass(frozen=True)
class _Option:
    """A predictor that may be chosen: the uniform one over its points."""

    setting: Setting
    points: Sequence[Point]
    variant: str | None
    cost: float  # of being chosen
    one_sided: bool

    @property
    def complexity(self) -> float:
        return float(np.mean([point.complexity for point in self.points]))

    def _both_bounds(self, loss: str) -> list[Entry]:
        labels: Labels = {
            "method": "annealed",
            "loss": loss,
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

    def _one_sided(self, plain: Entry, error: float, rows: int, further_cost: float) -> Entry:
        cost, delta = self.cost + further_cost, plain["delta_split"]["bound"]
        value, confidence = one_sided(error, rows, self.complexity + cost, delta)
        inputs = plain.copy()
        inputs["risk"], inputs["selection_cost"] = error, cost
        return {**inputs, "value": value, "confidence_term": confidence, "one_sided": True}

    def entries(self) -> list[Entry]:
        """The first is the 0-1 kl one."""
        main, *others = (entry for loss in LOSSES for entry in self._both_bounds(loss))
        if self.one_sided:
            main = self._one_sided(main, main["risk"], self.setting.n, 0)
        return [main, *others]

    def class_entries(self) -> list[Entry]:
        [point] = self.points
        if point.class_errors is None:
            return []
        overall, rows = self._both_bounds("zero_one")[0], self.setting.class_rows
        totals = from_counts(list(rows.values()), point.class_errors)
        return [
            *class_entries(rows, totals, partial(self._one_sided, overall)),
            joint_entry(overall, list(rows.values()), point.class_errors),
        ]

    def merit(self) -> float:
        """What it is chosen by, which may be anything. With `balance` that is no bound: the mean of
        the classes' bounds would favour giving up on every class whose bound is near 1."""
        errors = self.points[0].class_errors
        if not (self.setting.balance and self.variant is None and errors):
            return self.entries()[0]["value"]
        present = [
            (k, n) for k, n in zip(errors, self.setting.class_rows.values(), strict=True) if n
        ]
        rows = len(present) * harmonic_mean([n for _, n in present])
        budget = max(0.0, self.complexity + self.cost - math.log(self.setting.delta)) / rows
        return kl_upper(fmean(k / n for k, n in present), budget)

    def described(self) -> Predictor:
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
        return {**fields, "selection_cost": self.cost, "value": self.entries()[0]["value"]}


def _checkpoint_costs(planned: int, shares: Sequence[float] | None) -> list[float]:
    if shares is None:
        return [math.log(planned)] * planned
    if len(shares) != planned or not (min(shares) > 0 and math.fsum(shares) < 1 + 1e-12):
        raise GibbscertError("The pilot's shares of δ do not sum to 1. Delete it and run again.")
    return [-math.log(share) for share in shares]


def annealed_certificates(
    setting: Setting,
    paths: Sequence[Sequence[Point]],
    planned: int | None = None,
    shares: Sequence[float] | None = None,
) -> tuple[list[Entry], Choice]:
    """The entries and the `methods.annealed` section.

    `shares` are the checkpoints' shares of δ, fixed before the paths. Formats 1 and 2 have none:
    there they are equal, and every bound is two-sided.

    A path that stopped has only the first of its `planned` checkpoints. The lost ones have C = ∞:
    they are paid for, and neither they nor a mean over paths with one of them can be chosen. A
    variant with nothing left to choose from has no entries.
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
    entries = [entry for option in best for entry in option.entries()]
    free_energy = None
    if len(at_one) == len(paths):
        free_energy = upper_limit([point.work for point in at_one], setting.delta, math.inf)
    return [*entries, *best[0].class_entries()], {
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
