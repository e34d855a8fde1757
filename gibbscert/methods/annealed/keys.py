"""Declare the config keys of the annealed method."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gibbscert.base import limits
from gibbscert.config.schema import ShortAnneal
from gibbscert.config.values import Count, Few, Function, Number, Positive, Section

LEAST_STEPS = 400


class Planning(ShortAnneal):
    """These are the `anneal` keys that shape the plan: all but `paths`, `batch` and the force."""

    sampler: Literal["langevin", "hmc"] = "langevin"
    steps: Annotated[Count, Field(ge=2)] = 2000
    least_steps: Annotated[Count, Field(ge=2)] | None = None
    checkpoints: Annotated[Few, Field(ge=2)] = 24
    step_scale: Positive = 0.6
    friction: Annotated[float, Field(ge=0), Number] = 0.2

    @model_validator(mode="after")
    def _within_the_limit(self) -> Self:
        if self.steps * self.leapfrog_steps > (most := 5 * limits.MOST_STEPS):
            raise ValueError(f"steps × leapfrog_steps should be at most {most:,}")
        return self

    @model_validator(mode="after")
    def _steps_as_given(self) -> Self:
        """Fill in `least_steps`, so that the config in a certificate gives the same path again."""
        usual = self.steps if "steps" in self.model_fields_set else LEAST_STEPS
        self.least_steps = min(self.least_steps or usual, self.steps)
        return self


class Driving(Section):
    """These keys choose what drives a Langevin path, in place of the full gradient."""

    minibatch: Count | None = None
    force: Function | None = None


class Anneal(Planning, Driving):
    paths: Few = 1
    batch: Few = 1  # another size rounds differently, and so gives other paths

    @model_validator(mode="after")
    def _one_force(self) -> Self:
        if self.minibatch and self.force:
            raise ValueError("minibatch is a force too: remove one, and give your force the rows")
        if (self.minibatch or self.force) and self.sampler != "langevin":
            raise ValueError("minibatch and force are for sampler: langevin")
        return self


class AnnealedKeys(Section):
    anneal: Anneal = Anneal()


KEYS = AnnealedKeys
