"""Rebuild the network and the prior that prior.h5 describes."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import nn

from gibbscert.base import hdf5
from gibbscert.nn.layout import Layout
from gibbscert.nn.networks import build_network
from gibbscert.nn.positions import grids_of
from gibbscert.nn.prior import Prior
from gibbscert.nn.structure import structure_of
from gibbscert.nn.usermodules import maps
from gibbscert.nn.usermodules.signature import restored_layout


class Own(NamedTuple):
    """This holds a user's objects, which take the place of those that the config names."""

    module: nn.Module | None = None
    prior_map: nn.Module | None = None


def stored_layout(
    stored: hdf5.Artifact, shape: Sequence[int], classes: int, module: nn.Module | None
) -> Layout:
    """Return the layout of the stored network, which takes rows of this `shape`."""
    if module is None:
        module = build_network(stored.meta["model"], shape, classes)
    return restored_layout(
        module, len(stored["mean"]), stored.group("buffers"), stored.group("signature")
    )


def stored_prior(
    stored: hdf5.Artifact, shape: Sequence[int], data: Mapping[str, Any], own: Own
) -> tuple[Layout, Prior]:
    """Return the stored network's layout and its prior. `data` is the description of the rows."""
    layout = stored_layout(stored, shape, len(data["classes"]), own.module)
    mean, scale = torch.tensor(stored["mean"]), torch.tensor(stored["scale"])
    if not (keys := stored.meta.get("structure")):
        return layout, Prior(mean, scale)
    own_map = None
    if keys["map"]:
        own_map = maps.own_map(keys["map"], own.prior_map, layout.shapes)
        maps.require_signature(own_map, layout.shapes, stored["map_signature"])
    grids = grids_of(layout, shape, data["preprocessing"])
    return layout, Prior(mean, scale, structure_of(layout, keys, grids, own_map))
