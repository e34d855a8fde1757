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
    setting,
)

LADDER = [0.0, 0.001, 0.004, 0.012, 0.03, 0.07, 0.15, 0.3, 0.55, 1.0]


class Sampler(Section):
    """The `hmc` keys other than the number of draws, which may be raised without starting the
    chains again."""

    chains: Few = setting(
        4,
        "The number of chains at each β, which run as one batch. It is also the number of drawn "
        "networks that are certified.",
    )
    warmup: Annotated[int, Field(ge=0, le=limits.MOST_STEPS)] = setting(
        100, "The number of trajectories that are discarded at the start of a chain."
    )
    warmup_annealing: Share = setting(
        0.85, "The share of the warm-up that is spent on a Langevin path from the prior."
    )
    warmup_friction: Positive = setting(
        0.3,
        "The friction of that path. With a wide prior and a warm-up of some hundreds, 0.05 "
        "reaches the posterior far sooner.",
    )
    sampler: Literal["split", "leapfrog"] = setting(
        "split",
        "The integrator: `split`, which follows the Gaussian part of the motion exactly, or the "
        "plain `leapfrog`.",
    )
    steps: Annotated[Count, Field(le=limits.MOST_PILOT_STEPS)] | None = setting(
        None, "The number of integrator steps in a transition. By default `trajectory` sets it."
    )
    trajectory: Positive | None = setting(
        None,
        "The length of a transition, which sets its number of steps, up to 2,000. By default it "
        "is 1.4 radians.",
    )
    step_size: Positive | Annotated[list[Positive], Field(min_length=1)] | None = setting(
        None,
        "The integrator's step size, or a list of sizes to search. By default it is adapted "
        "during the warm-up.",
    )
    search_draws: Count = setting(
        100, "The number of transitions with which each step size of that list is tried."
    )
    target_acceptance: Probability = setting(
        0.8, "The acceptance rate that the adaptation or the search aims at."
    )
    persistence: Share = setting(
        0.3,
        "How much of the momentum is kept between transitions. In a perceptron with hidden layers, "
        "the `split` integrator keeps more of it along heavy axes, unless it is 0.",
    )
    jitter: Share = setting(
        0.2, "The relative spread of the step size from one transition to the next."
    )
    keep_every: Count | None = setting(
        None, "Store the weights of every k-th draw. By default none are stored."
    )


class Hmc(Sampler):
    draws: Draws | dict[Literal["default"] | Beta, Draws] = setting(
        200,
        "The number of draws in each chain. It may vary with β, as in `{default: 200, 1.0: 800}`.",
    )
    prior_draws: Draws = setting(250, "The number of draws in each chain at β = 0.")

    @field_validator("draws")
    @classmethod
    def _has_default(cls, draws: Any) -> Any:
        if isinstance(draws, dict) and "default" not in draws:
            raise ValueError("needs a default for the other βs, as in {default: 200, 1.0: 800}")
        return draws

    def draws_at(self, beta: float) -> int:
        """Return the number of draws that each chain makes at this β."""
        if beta == 0:
            return self.prior_draws
        if isinstance(self.draws, dict):
            return self.draws.get(beta, self.draws["default"])
        return self.draws


class DiagnosticLimits(Section):
    max_rhat: Annotated[float, Field(gt=1)] = setting(1.1, "The largest R̂ of the loss that passes.")
    min_ess: Positive = setting(30, "The smallest effective sample size of the loss that passes.")
    min_acceptance: Share = setting(0.1, "The smallest acceptance rate of any chain that passes.")
    max_divergent: Share = setting(0.02, "The largest share of divergent transitions that passes.")


class WorkPlanning(Section):
    """The `free_energy` keys that shape a path."""

    steps: Annotated[int, Field(ge=10, le=limits.MOST_STEPS), Number] = setting(
        1000, "The number of gradients in a path, rounded up to a multiple of five."
    )
    pilot_steps: Annotated[int, Field(ge=4, le=limits.MOST_PILOT_STEPS)] = setting(
        40, "The number of transitions in the pilot that plans these paths."
    )
    step_scale: Positive = setting(0.6, "The step size of a path, as a multiple of the pilot's.")
    friction: Annotated[float, Field(ge=0), Number] = setting(0.2, "The friction γ of a path.")


class FreeEnergy(WorkPlanning):
    bound: Literal["paths", "stepping_stones"] = setting(
        "paths",
        "How the free energy is bounded in the certificates of the whole posterior and of the "
        "drawn networks: by annealed `paths`, or by `stepping_stones` between the chains.",
    )
    paths: Few = setting(
        1, "The number of paths in each direction. At most `hmc.chains` of them run backwards."
    )


class GibbsKeys(Section):
    betas: Literal["auto"] | Annotated[list[Beta], Short] = setting(
        LADDER,
        "The inverse temperatures β at which the Gibbs chains run; 0 and 1 are always added. With "
        "`auto`, the annealing pilot places them.",
    )
    auto_nodes: Annotated[Few, Field(ge=2)] = setting(10, "How many βs `betas: auto` places.")
    thesis_arithmetic: bool = setting(
        False,
        "Also report the figures that the thesis's printed formulas give. They are not valid "
        "bounds.",
    )
    hmc: Hmc = setting(Hmc(), "How the Gibbs method samples by Hamiltonian Monte Carlo.")
    diagnostics: DiagnosticLimits = setting(
        DiagnosticLimits(), "The limits within which the chains pass their diagnostics."
    )
    free_energy: FreeEnergy = setting(
        FreeEnergy(), "How the Gibbs method bounds the free energy −log Z."
    )

    @field_validator("betas")
    @classmethod
    def _with_both_ends(cls, betas: Any) -> Any:
        return betas if betas == "auto" else sorted({0.0, *betas, 1.0})


KEYS = GibbsKeys
