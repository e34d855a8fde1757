"""Declare the config keys of the annealed method."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gibbscert.base import limits
from gibbscert.config.schema import ShortAnneal
from gibbscert.config.values import Count, Few, Function, Number, Positive, Section, setting

LEAST_STEPS = 400


class Planning(ShortAnneal):
    """The `anneal` keys that shape the pilot's plan. They are all but `paths`, `batch`, `minibatch`
    and `force`."""

    sampler: Literal["langevin", "hmc"] = setting(
        "langevin", "`langevin` for an unadjusted Langevin path, or `hmc` for a Metropolised one."
    )
    steps: Annotated[Count, Field(ge=2)] = setting(
        2000,
        "The length of a path, which takes `steps` × `leapfrog_steps` gradients. Longer paths "
        "give tighter bounds. With `hmc`, this is the number of transitions.",
    )
    least_steps: Annotated[Count, Field(ge=2)] | None = setting(
        None,
        "The pilot shortens the path to five steps for each nat of its complexity, but not below "
        "this. By default it is 400, or `steps` if you set that.",
    )
    checkpoints: Annotated[Few, Field(ge=2)] = setting(
        24,
        "The largest number of networks along a path, from β = ½ on, among which the certified "
        "one is chosen.",
    )
    step_scale: Positive = setting(
        0.6, "The step size of a Langevin path, as a multiple of the pilot's."
    )
    friction: Annotated[float, Field(ge=0), Number] = setting(
        0.2, "The friction γ of a Langevin path."
    )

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

    minibatch: Count | None = setting(
        None,
        "Drive a Langevin path by the gradient on this many rows. By default all rows are used.",
    )
    force: Function | None = setting(
        None,
        "Your own function to drive a Langevin path in place of the gradient, as "
        "`module:function`.",
    )


class Anneal(Planning, Driving):
    paths: Few = setting(1, "The number of independent paths.")
    batch: Few = setting(
        1,
        "The number of paths that one job runs together, which suits a GPU. A batch is always "
        "full, and paths beyond `paths` are ignored. Another size rounds differently, so it "
        "counts as a repeated run on the same rows.",
    )

    @model_validator(mode="after")
    def _one_force(self) -> Self:
        """Refuse `minibatch` together with `force`, and either of them with the `hmc` sampler."""
        if self.minibatch and self.force:
            raise ValueError("minibatch is a force too: remove one, and give your force the rows")
        if (self.minibatch or self.force) and self.sampler != "langevin":
            raise ValueError("minibatch and force are for sampler: langevin")
        return self


class AnnealedKeys(Section):
    anneal: Anneal = setting(Anneal(), "How the annealed method samples its paths.")


KEYS = AnnealedKeys
