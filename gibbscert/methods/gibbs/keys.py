"""Declare the config keys of the Gibbs method."""

from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from gibbscert.base import limits
from gibbscert.config.values import (
    Beta,
    Count,
    Draws,
    Few,
    Number,
    Positive,
    Probability,
    Section,
    Share,
    Short,
)

LADDER = [0.0, 0.001, 0.004, 0.012, 0.03, 0.07, 0.15, 0.3, 0.55, 1.0]


class Sampler(Section):
    """These are all the `hmc` keys but the number of draws, which may be raised later."""

    chains: Few = 4
    warmup: Annotated[int, Field(ge=0, le=limits.MOST_STEPS)] = 100
    warmup_annealing: Share = 0.85
    warmup_friction: Positive = 0.3
    sampler: Literal["split", "leapfrog"] = "split"
    steps: Annotated[Count, Field(le=limits.MOST_PILOT_STEPS)] | None = None
    trajectory: Positive | None = None
    step_size: Positive | Annotated[list[Positive], Field(min_length=1)] | None = None
    search_draws: Count = 100
    target_acceptance: Probability = 0.8
    persistence: Share = 0.3
    jitter: Share = 0.2
    keep_every: Count | None = None


class Hmc(Sampler):
    draws: Draws | dict[Literal["default"] | Beta, Draws] = 200
    prior_draws: Draws = 250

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


class DiagnosticLimits(Section):
    max_rhat: Annotated[float, Field(gt=1)] = 1.1
    min_ess: Positive = 30
    min_acceptance: Share = 0.1
    max_divergent: Share = 0.02


class WorkPlanning(Section):
    """These are the `free_energy` keys that shape a path."""

    steps: Annotated[int, Field(ge=10, le=limits.MOST_STEPS), Number] = 1000
    pilot_steps: Annotated[int, Field(ge=4, le=limits.MOST_PILOT_STEPS)] = 40
    step_scale: Positive = 0.6
    friction: Annotated[float, Field(ge=0), Number] = 0.2


class FreeEnergy(WorkPlanning):
    bound: Literal["paths", "stepping_stones"] = "paths"
    paths: Few = 1


class GibbsKeys(Section):
    betas: Literal["auto"] | Annotated[list[Beta], Short] = LADDER
    auto_nodes: Annotated[Few, Field(ge=2)] = 10
    thesis_arithmetic: bool = False
    hmc: Hmc = Hmc()
    diagnostics: DiagnosticLimits = DiagnosticLimits()
    free_energy: FreeEnergy = FreeEnergy()

    @field_validator("betas")
    @classmethod
    def _with_both_ends(cls, betas: Any) -> Any:
        return betas if betas == "auto" else sorted({0.0, *betas, 1.0})


KEYS = GibbsKeys
