"""Train the hold-out's usual network for a table: a linear model and several small networks.

Their logits are averaged, and each choice is made by cross-validation on the training rows. The
result is written as one ordinary perceptron.
"""

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from gibbscert.base import hdf5
from gibbscert.base.streams import Streams
from gibbscert.config import schema
from gibbscert.config.designs import Architecture
from gibbscert.methods.holdout.fold_networks import HIDDEN, Layers, fitted_networks
from gibbscert.methods.holdout.folds import Folded
from gibbscert.methods.holdout.linear import PENALTIES, Linear, fitted_linear
from gibbscert.nn.compute.energies import balancing_weights
from gibbscert.nn.features.scaling import network_inputs
from gibbscert.nn.networks import Periodic, build_network

FOLDS = 6
MOST_INPUTS, MOST_CLASSES = 1000, 30
MOST_NUMBERS = 32  # columns that get periodic features; with more, none does
FREQUENCIES, AMPLITUDE = [float(k) for k in range(1, 9)], 0.4
SCORED_CELLS = 60_000  # rows × classes, on which the linear model is fitted and all are scored
SHARES = (0.0, 0.25, 0.5, 0.75, 1.0)  # of the networks in the logits


def suits(data: hdf5.Artifact) -> bool:
    """Return whether the committee takes these rows: flat and scaled, with a few classes."""
    kinds = {step["kind"] for step in data.meta["preprocessing"]}
    if not (kinds and kinds <= {"table", "affine"} and len(np.unique(data["train/of"])) > 1):
        return False
    first = hdf5.Artifact({k: v[:1] for k, v in data.arrays.items()}, data.meta)
    [_, *shape] = network_inputs(first, "train")[0].shape
    few = 2 <= len(data.meta["classes"]) <= MOST_CLASSES
    return few and len(shape) == 1 and shape[0] <= MOST_INPUTS


def _folded(data: hdf5.Artifact, generator: np.random.Generator, balance: bool) -> Folded:
    """Return the rows in a random order and in folds. A group's rows share a fold."""
    groups, of_row = np.unique(data["train/of"], return_inverse=True)
    folds, order = min(FOLDS, len(groups)), generator.permutation(len(of_row))
    fold = torch.from_numpy(generator.permutation(len(groups))[of_row[order]] % folds)
    (x, y), classes = (t[order] for t in network_inputs(data, "train")), len(data.meta["classes"])
    weights = balancing_weights(y, classes)[y] if balance else torch.ones(len(y))
    return Folded(x, y, weights, fold, folds, classes)


def _periodic(x: Tensor) -> schema.PeriodicKeys | None:
    numbers = [k for k, column in enumerate(x.T) if len(column.unique()) > 2]
    if not 0 < len(numbers) <= MOST_NUMBERS:
        return None
    return schema.PeriodicKeys(frequencies=FREQUENCIES, amplitude=AMPLITUDE, columns=numbers)


def merged(networks: Layers, linear: Linear, share: float) -> list[Tensor]:
    """Return one ReLU network whose logits are share·(the networks' mean) + (1 - share)·linear.

    It is a list of weights and biases.

    A linear logit z passes through it as relu(z) - relu(-z).
    """
    (first, first_bias), *middle, (last, last_bias) = networks
    classes = len(linear.bias)
    direct = nn.functional.pad(linear.weight, (0, first.shape[1] - linear.weight.shape[1]))
    parts = [
        torch.cat([*first.mT, direct, -direct]),
        torch.cat([first_bias.flatten(), linear.bias, -linear.bias]),
    ]
    for weight, bias in middle:
        parts.append(torch.block_diag(*weight.mT, torch.eye(2 * classes)))
        parts.append(nn.functional.pad(bias.flatten(), (0, 2 * classes)))
    through = (1 - share) * torch.eye(classes)
    parts.append(torch.cat([*(share / len(last) * last.mT), through, -through], 1))
    return [*parts, share * last_bias.mean(0)[0]]


def committee(data: hdf5.Artifact, streams: Streams, *, balance: bool) -> hdf5.Artifact:
    """Return the trained network as the mean of a prior.h5, with cross-validated logits.

    Those logits are under `left_out`.
    """
    rows = _folded(data, streams.generator("folds"), balance)
    scored, periodic = rows.first(SCORED_CELLS // rows.classes), _periodic(rows.x)
    features = Periodic(rows.x.shape[1], periodic.as_json()) if periodic else nn.Identity()
    linear = fitted_linear(scored)
    networks = fitted_networks(rows, scored, features, streams.generator("order"))
    blends = torch.stack([linear.left_out.lerp(networks.left_out, share) for share in SHARES])
    best = int(scored.brier(blends).argmin())

    model, parts = Architecture(hidden=[], factory=None), [linear.weight, linear.bias]
    if SHARES[best]:
        parts = merged(networks.layers, linear, SHARES[best])
        model = Architecture(hidden=list(map(len, parts[1:-1:2])), factory=None, periodic=periodic)
    module = build_network(model.as_json(), rows.x.shape[1:], rows.classes)
    arrays = {f"buffers/{name}": buffer for name, buffer in module.named_buffers()}
    arrays["mean"] = torch.cat([part.flatten() for part in parts])
    arrays |= {"left_out/logits": blends[best], "left_out/y": scored.y}
    trials: list[dict[str, Any]] = [
        {"hidden": [], "penalty": penalty, "score": score}
        for penalty, score in zip(PENALTIES, linear.scores, strict=True)
    ]
    trials.append({"hidden": list(HIDDEN), "share": SHARES[best], "score": networks.score})
    meta: dict[str, Any] = {
        "model": model.as_json(),
        "parameters": len(arrays["mean"]),
        "trials": trials,
    }
    meta["mean"] = "fresh"  # as in a design: no pretrained weight took part
    return hdf5.Artifact({k: v.numpy() for k, v in arrays.items()}, meta)
