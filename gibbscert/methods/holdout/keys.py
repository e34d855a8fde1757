"""The config keys of the hold-out method."""

from typing import Annotated

from pydantic import Field

from gibbscert.config.values import Count, OneOrMore, Positive, Section, Short, Widths

HIDDEN = [[], [64], [128, 128]]
PENALTIES = [0.1, 1.0, 10.0]


class Holdout(Section):
    hidden: Annotated[list[Widths], Field(min_length=1), Short] = HIDDEN
    penalty: Annotated[list[Positive], Field(min_length=1), Short, OneOrMore] = PENALTIES
    steps: Count | None = None


class Keys(Section):
    holdout: Holdout = Holdout()
