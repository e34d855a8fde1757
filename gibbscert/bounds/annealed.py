"""Certificates for networks on annealed paths. They assume nothing of convergence.

With probability 1 - δ, kl(train risk‖true risk) ≤ (C + Λ + log(choices))/n for all the networks
that may be chosen between. docs/annealed.md has the proof.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from typing import NamedTuple

import numpy as np

from gibbscert.bounds.entries import LOSSES, Entry, Labels, Setting, both_bounds, with_variant
from gibbscert.bounds.kl import confidence_term, kl_upper
from gibbscert.bounds.sections import Choice, Predictor
from gibbscert.errors import GibbscertError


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


class _Options(NamedTuple):
    groups: Sequence[Sequence[Point]]  # each is a predictor: the uniform one over its points
    paid: int  # how many were planned


def _check(setting: Setting, points: Sequence[Point]) -> None:
    for point in points:
        if not point.complexity + confidence_term(setting.n, setting.delta) >= 0:
            raise GibbscertError(
                f"Path {point.path} has complexity {point.complexity:.6g} at β = {point.beta:g}. "
                "C + Λ < 0 has probability below δ/(2√n), so the path or the code is wrong and no "
                "certificate is given. Check that the model is deterministic, and report this."
            )


def _entries(
    setting: Setting, group: Sequence[Point], choices: int, variant: str | None
) -> list[Entry]:
    """For the predictor that is uniform over `group`, one of `choices` such groups."""

    def labels(loss: str) -> Labels:
        main: Labels = {
            "method": "annealed",
            "loss": loss,
            "interval": "none",
            "status": "rigorous",
        }
        return with_variant({**main, "beta": group[0].beta}, variant)

    return [
        entry
        for loss in LOSSES
        for entry in both_bounds(
            setting,
            labels(loss),
            risk=float(np.mean([point.train[loss] for point in group])),
            divergence=float(np.mean([point.complexity for point in group])),
            selection_cost=math.log(choices * setting.candidates),
            delta_split={"bound": setting.delta},
            assumptions=[],
            lam=None,
        )
    ]


def _value(setting: Setting, group: Sequence[Point], choices: int) -> float:
    cost = confidence_term(setting.n, setting.delta) + math.log(choices * setting.candidates)
    complexity = float(np.mean([point.complexity for point in group]))
    error = float(np.mean([point.train["zero_one"] for point in group]))
    return kl_upper(error, (complexity + cost) / setting.n)


def _describe(setting: Setting, group: Sequence[Point], choices: int) -> Predictor:
    def mean(values: Sequence[Mapping[str, float]]) -> dict[str, float]:
        return {key: float(np.mean([value[key] for value in values])) for key in values[0]}

    predictor: Predictor = {
        "train": mean([point.train for point in group]),
        "test": mean([point.test for point in group]),
        "beta": group[0].beta,
        "complexity": float(np.mean([point.complexity for point in group])),
        "selection_cost": math.log(choices * setting.candidates),
        "checkpoint": group[0].checkpoint,
    }
    return {**predictor, "path": group[0].path} if len(group) == 1 else predictor


def annealed_certificates(
    setting: Setting, paths: Sequence[Sequence[Point]], planned: int | None = None
) -> tuple[list[Entry], Choice]:
    """The entries and the `methods.annealed` section.

    A path that stopped has only the first of its `planned` checkpoints. The lost ones have C = ∞:
    they are paid for, and neither they nor a mean over paths with one of them can be chosen. A
    variant with nothing left to choose from has no entries.
    """
    planned = planned or max(map(len, paths))
    points = [point for path in paths for point in path]
    _check(setting, points)
    at_one = [point for point in points if point.beta == 1]
    options: dict[str | None, _Options] = {
        None: _Options([[point] for point in points], len(paths) * planned),
        "beta_1": _Options([[point] for point in at_one], len(paths)),
        "randomised": _Options(list(zip(*paths, strict=False)), planned),
    }
    entries: list[Entry] = []
    chosen: dict[str | None, Predictor] = {}
    for variant, (groups, paid) in options.items():
        if groups:
            best = groups[int(np.argmin([_value(setting, group, paid) for group in groups]))]
            entries += _entries(setting, best, paid, variant)
            chosen[variant] = _describe(setting, best, paid)
    free_energy = None
    if len(at_one) == len(paths):
        # E exp(-W) = Z, so Markov's inequality on the product over paths gives this.
        free_energy = (sum(point.work for point in at_one) - math.log(setting.delta)) / len(paths)
    values = [_value(setting, [point], options[None].paid) for point in points]
    return entries, {
        **chosen[None],
        "beta_1": chosen.get("beta_1"),
        "randomised": chosen.get("randomised"),
        "paths": len(paths),
        "checkpoints": planned,
        "lost_checkpoints": len(paths) * planned - len(points),
        "candidates": setting.candidates,
        "neg_log_z_upper": free_energy,
        "points": [{**asdict(p), "value": v} for p, v in zip(points, values, strict=True)],
    }
