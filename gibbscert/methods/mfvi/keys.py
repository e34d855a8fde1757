"""Declare the config keys of the mean-field method."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gibbscert.base import limits
from gibbscert.config.values import (
    Count,
    Number,
    OneOrMore,
    Positive,
    Section,
    Share,
    Short,
    setting,
)

KL_WEIGHTS = [1.0, 0.5, 0.25, 0.125, 0.0625]


class Fitting(Section):
    optimizer: Literal["adam", "sgd"] = setting("adam", "`adam`, with a cosine schedule, or `sgd`.")
    learning_rate: Positive | None = setting(
        None,
        "The learning rate. By default it is 0.02 for Adam, which moves the means in units of the "
        "prior's standard deviation, and 0.005 for SGD.",
    )
    momentum: Share = setting(0.95, "The momentum of SGD.")
    epochs: Count = setting(150, "The number of passes over the rows.")
    batch_size: Annotated[int, Field(ge=1, le=limits.MOST_ROWS), Number] = setting(
        250, "The number of rows in a minibatch."
    )

    @model_validator(mode="after")
    def _default_rate(self) -> Self:
        self.learning_rate = self.learning_rate or {"adam": 0.02, "sgd": 0.005}[self.optimizer]
        return self


class PlainFitting(Fitting):
    lambda_rate: Annotated[float, Field(ge=0)] = setting(
        5e-5, "The learning rate of the bound's λ."
    )


class WeightedFitting(Fitting):
    kl_weights: Annotated[list[Positive], Short, OneOrMore] = setting(
        KL_WEIGHTS,
        "The weights on the KL term that the variant `weighted` tries. `[]` leaves that variant "
        "out.",
    )


class Mfvi(PlainFitting, WeightedFitting):
    draws: Annotated[Count, Field(ge=2)] = setting(
        1000, "The number of Monte Carlo draws from which the certificate is computed."
    )


class MfviKeys(Section):
    mfvi: Mfvi = setting(Mfvi(), "How the mean-field posterior is trained and evaluated.")


KEYS = MfviKeys
