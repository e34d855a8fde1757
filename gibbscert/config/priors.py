"""The config keys of a prior's shape. Each is one value, or values by a parameter's name."""

from typing import Annotated, Literal

from pydantic import Field

from gibbscert.config.values import Few, Function, Number, Positive, Section

Tails = Literal["normal", "laplace"]
Scales = Literal["none", "input", "layer"]
Length = Annotated[float, Field(ge=0, le=1000), Number]


class Structure(Section):
    tails: Tails | dict[str, Tails] = "normal"
    smooth: Length | dict[str, Length] = 0.0
    rank: Few | dict[str, Few] | None = None
    scales: Scales | dict[str, Scales] = "none"
    scale_sd: Annotated[Positive, Field(le=4)] = 1.0
    map: Function | None = None
