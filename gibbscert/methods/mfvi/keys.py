"""Declare the config keys of the mean-field method."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gibbscert.base import limits
from gibbscert.config.values import Count, Number, OneOrMore, Positive, Section, Share, Short

KL_WEIGHTS = [1.0, 0.5, 0.25, 0.125, 0.0625]


class Fitting(Section):
    optimizer: Literal["adam", "sgd"] = "adam"
    learning_rate: Positive | None = None
    momentum: Share = 0.95
    epochs: Count = 150
    batch_size: Annotated[int, Field(ge=1, le=limits.MOST_ROWS), Number] = 250

    @model_validator(mode="after")
    def _default_rate(self) -> Self:
        self.learning_rate = self.learning_rate or {"adam": 0.02, "sgd": 0.005}[self.optimizer]
        return self


class PlainFitting(Fitting):
    lambda_rate: Annotated[float, Field(ge=0)] = 5e-5


class WeightedFitting(Fitting):
    kl_weights: Annotated[list[Positive], Short, OneOrMore] = KL_WEIGHTS


class Mfvi(PlainFitting, WeightedFitting):
    draws: Annotated[Count, Field(ge=2)] = 1000


class MfviKeys(Section):
    mfvi: Mfvi = Mfvi()


KEYS = MfviKeys
