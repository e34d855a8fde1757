"""Declare a sweep: an experiment at each combination of some keys' values, and at several seeds."""

import hashlib
import math
import re
from collections.abc import Iterator
from itertools import product
from typing import Annotated, Any, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from gibbscert.base import limits
from gibbscert.config.values import Few, Name, Section, Short, setting

LONGEST_NAME = 100  # bytes in the name of a run's folder
Values = Annotated[list[Any], Field(min_length=1), Short]


class SweepPoint(NamedTuple):
    """Describes one run of a sweep."""

    folder: str  # named by its values, so that adding a run renames no other
    values: dict[str, Any]
    repeat: int  # is added to the seed


def _name(values: dict[str, Any], taken: dict[str, str]) -> str:
    """Return a folder name for the values, or their digest if that name would be ambiguous.

    For example, 10 and 10% would get the same name. `taken` maps each name so far to its values.
    """
    name = "+".join(re.sub(r"[^\w.+-]+", "_", str(value)).strip("_") for value in values.values())
    lossy = len(name.encode()) > LONGEST_NAME or "*" in str(values)
    if lossy or taken.setdefault(name.casefold(), str(values)) != str(values):
        return hashlib.sha256(str(values).encode()).hexdigest()[:16]
    return name


class Sweep(Section):
    experiment: Name = setting(..., "The experiment that is varied.")
    key: str | None = setting(
        None,
        "A single key to vary, such as `prior.variance`. It goes with `values`, in place of "
        "`grid`.",
    )
    values: Values | None = setting(None, "The values that `key` takes.")
    grid: dict[str, Values] = setting(
        {},
        "The keys to vary, each with its list of values. Every combination is run. A key may be "
        "any key of an experiment, `seed` or `delta`.",
    )
    seeds: Few = setting(
        1, "How many seeds each combination is run with, counting up from the config's `seed`."
    )
    measure: Literal["chains", "certificate"] = setting(
        "certificate",
        "What each run reports: its `certificate`, or with `chains` the losses and diagnostics at "
        "β = 1.",
    )
    overrides: dict[str, Any] = setting(
        {}, "Experiment keys that are set in every run of the sweep."
    )

    @property
    def axes(self) -> dict[str, list[Any]]:
        return {self.key: self.values} if self.key and self.values else self.grid

    @property
    def runs(self) -> int:
        return self.seeds * math.prod(map(len, self.axes.values()))

    def points(self) -> Iterator[SweepPoint]:
        """Yield the sweep's runs, in which the seeds of one combination follow one another."""
        taken: dict[str, str] = {}
        for *combination, repeat in product(*self.axes.values(), range(self.seeds)):
            values = dict(zip(self.axes, combination, strict=True))
            folder = f"at_{_name(values, taken)}"
            yield SweepPoint(f"{folder}+repeat_{repeat}" if repeat else folder, values, repeat)

    @model_validator(mode="after")
    def _one_grid(self) -> Self:
        """Check that what varies is described in exactly one way, and gives not too many runs."""
        if (self.key is None) != (self.values is None) or (self.key and self.grid):
            raise ValueError("give either grid, or key and values")
        if not self.axes and self.seeds == 1:
            raise ValueError("give a grid, a key and its values, or several seeds")
        if "seed" in self.axes and self.seeds > 1:
            raise ValueError("seeds repeats the runs already: remove it, or the key seed")
        if self.runs > limits.MOST_COPIES:
            raise ValueError(f"it has {self.runs:,} runs, and the limit is {limits.MOST_COPIES:,}")
        return self
