"""Define structured priors, which map v ~ N(0, I) to the weights' deviations from their mean.

The deviations are in units of the prior's sd. Every built-in map gives each weight the variance 1.
"""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gibbscert.base.errors import GibbscertError
from gibbscert.nn.layout import Layout, by_name
from gibbscert.nn.positions import Grid, correlation_root

KEYS = ("tails", "smooth", "rank", "scales")


class Options(NamedTuple):
    """These are the values of the config's `prior` keys for one parameter."""

    tails: str = "normal"
    smooth: float = 0.0
    rank: int | None = None
    scales: str = "none"
    scale_sd: float = 1.0


def laplace(v: Tensor) -> Tensor:
    """Turn standard normal numbers into Laplace ones of variance 1, by the quantile of Φ(v)."""
    deviation: Tensor = torch.special.log_ndtr(-v.abs()) + math.log(2)
    return deviation * v.sign() / -math.sqrt(2)


class Part(nn.Module):
    """This maps a share of v to one parameter, seen as a matrix [units, inputs].

    The share holds a matrix of `rows` rows. Then comes the factor that mixes those into the units,
    if the parameter has a low rank, and then its random scales.
    """

    down: Tensor
    across: Tensor

    def __init__(self, shape: torch.Size, options: Options, grid: Grid | None) -> None:
        """Count how many numbers of v the parameter takes, and its smoothing matrices."""
        super().__init__()
        self.options, self.grid = options, grid if options.smooth else None
        self.units = shape[0] if shape else 1
        self.inputs, self.rows = shape.numel() // self.units, options.rank or self.units
        scales = {"none": 0, "layer": 1, "input": self.inputs}[options.scales]
        self.sizes = [self.rows * self.inputs, self.units * (options.rank or 0), scales]
        if self.grid:
            self.register_buffer("down", correlation_root(self.grid.height, options.smooth))
            self.register_buffer("across", correlation_root(self.grid.width, options.smooth))

    def smoothed(self, rows: Tensor) -> Tensor:
        if not self.grid:
            return rows
        maps = rows.reshape(-1, *self.grid[1:])
        return torch.einsum("ih,nhwc,jw->nijc", self.down, maps, self.across).reshape(rows.shape)

    def forward(self, v: Tensor) -> Tensor:
        """Return the parameter's flat deviations from its mean, given its share of v."""
        options, (rows, mixing, scales) = self.options, v.split(self.sizes, 1)
        rows = rows.unflatten(1, (self.rows, self.inputs))
        rows = self.smoothed(laplace(rows) if options.tails == "laplace" else rows)
        if options.rank:
            rows = mixing.unflatten(1, (self.units, self.rows)) @ rows / math.sqrt(self.rows)
        if options.scales != "none":
            rows = rows * (options.scale_sd * (scales[:, None] - options.scale_sd)).exp()
        return rows.flatten(1)


class OwnMap(NamedTuple):
    """This holds a user's prior map, once checked. It makes the parameters in `names`."""

    module: nn.Module
    size: int
    names: list[str]


def made_by(module: nn.Module, z: Tensor, shapes: Mapping[str, torch.Size]) -> dict[str, Tensor]:
    """Return the flat parameters, by name, that a user's map makes from z.

    The map itself may return them by name, or all the weights in one vector.
    """
    made = module(z.clone())
    if isinstance(made, Tensor):
        parts = made.flatten().split([shape.numel() for shape in shapes.values()])
        made = dict(zip(shapes, parts, strict=True))
    return {name: part.flatten().to(z.dtype) for name, part in made.items()}


class Structure(nn.Module):
    """This maps v [chains, size] to [chains, weights]. A user's map takes the first share of v."""

    def __init__(self, layout: Layout, parts: Mapping[str, Part], own: OwnMap | None) -> None:
        """Divide v among the user's map, if there is one, and the built-in `parts`."""
        super().__init__()
        self.shapes, self.parts = layout.shapes, dict(parts)
        self.own = own.module if own else None
        self._registered = nn.ModuleList(parts.values())  # a name with dots cannot be a key
        self.sizes = [own.size if own else 0, *(sum(part.sizes) for part in parts.values())]
        self.size = sum(self.sizes)

    def places(self) -> dict[str, Tensor]:
        """Return, by parameter, the indices in v of its part's first matrix."""
        _, *shares = torch.arange(self.size).split(self.sizes)
        pairs = zip(self.parts.items(), shares, strict=True)
        return {name: own[: part.sizes[0]].view(part.rows, -1) for (name, part), own in pairs}

    def forward(self, v: Tensor) -> Tensor:
        """Return every weight's deviation from its mean, in units of the prior's sd."""
        first, *shares = v.split(self.sizes, 1)
        pairs = zip(self.parts.items(), shares, strict=True)
        made = {name: part(share) for (name, part), share in pairs}
        if self.own is not None:
            each = [made_by(self.own, z, self.shapes) for z in first]
            made |= {name: torch.stack([one[name] for one in each]) for name in each[0]}
        return torch.cat([made[name] for name in self.shapes], 1)


def _require_rank(name: str, shape: torch.Size, rank: int | None) -> None:
    """Raise an error if `prior.rank` exceeds the largest rank that the parameter can have."""
    if rank and rank > (most := min(shape[0], shape[1:].numel())):
        raise GibbscertError(
            f"prior.rank is {rank}, and {name!r} has a rank of at most {most}. Lower it, or name "
            "the layers that it is for."
        )


def structure_of(
    layout: Layout, keys: Mapping[str, Any], grids: Mapping[str, Grid], own: OwnMap | None
) -> Structure:
    """Return the structure that the `prior` keys ask for. They never apply to a bias."""
    shapes = {k: shape for k, shape in layout.shapes.items() if not (own and k in own.names)}
    matrices = [name for name, shape in shapes.items() if len(shape) > 1]
    given: dict[str, dict[str, Any]] = {}
    for key in (key for key in KEYS if keys[key] != Options._field_defaults[key]):
        among = [name for name in matrices if key != "smooth" or name in grids]
        if not among:
            lacks = "whose inputs are the places of an image" if key == "smooth" else "left"
            raise GibbscertError(f"prior.{key}: the network has no weight matrix {lacks}.")
        given[key] = by_name(f"prior.{key}", keys[key], among)
    parts = {}
    for name, shape in shapes.items():
        chosen = {key: values[name] for key, values in given.items() if name in values}
        _require_rank(name, shape, chosen.get("rank"))
        parts[name] = Part(shape, Options(**chosen, scale_sd=keys["scale_sd"]), grids.get(name))
    return Structure(layout, parts, own)
