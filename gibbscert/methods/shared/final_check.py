"""Load and call the stored network as a user would, as the last check before it is certified.

A sampler computes logits by its own code, in its own batches. The certificate must hold for the
network that a user loads, so the errors are counted on both.
"""

import tempfile
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError, StaleInputError, listed
from gibbscert.certificate.sections import Tally
from gibbscert.data import numeric_targets, scales
from gibbscert.jobs.job import digest
from gibbscert.measures import outputs
from gibbscert.measures.decisions import Decisions, Rule, error_totals
from gibbscert.measures.totals import Totals, of_classes
from gibbscert.methods.shared.certifying import Certifying
from gibbscert.nn.delivery.network import CertifiedNetwork, assemble, without_first_steps
from gibbscert.nn.features.preprocessing import has_encoder
from gibbscert.nn.features.scaling import network_inputs
from gibbscert.nn.scores import ROUNDING, agree
from gibbscert.nn.usermodules.stored_prior import stored_layout

BATCH = 333  # a size that no sampler uses, so that a dependence on the batch shows
ENCODED_AGAIN = 48  # about how many rows go through the stored network's encoder again
MOST_CONFUSED = 30  # the most classes for which a confusion matrix is kept


def raw_rows(certifying: Certifying, file: Path) -> hdf5.Artifact:
    """Return the content of data.h5, after checking that the job's rows are those or were made from
    them."""
    raw, rows = hdf5.read(file, "data"), certifying.data
    if digest(raw) != rows.meta.get("raw_digest", digest(rows)):
        raise StaleInputError.of(certifying.job.inputs.rows, file.name)
    return raw


def network_of(certifying: Certifying, raw: hdf5.Artifact, weights: np.ndarray) -> hdf5.Artifact:
    """Return the content of network.h5 for these weights."""
    data, prior = certifying.data.meta, certifying.prior
    arrays = {k: v for k, v in prior.arrays.items() if k.startswith(("buffers/", "signature/"))}
    kept = ("raw_shape", "preprocessing", "classes", "columns", "label", "dropped", "unnamed")
    meta = {key: data[key] for key in kept if key in data}
    meta |= {"target": data["target"]} if data.get("target") else {}
    meta |= {"model": prior.meta["model"], "row_sizes": scales.row_sizes(raw["train/x"], data)}
    return hdf5.Artifact({**arrays, "weights": weights}, meta)


def _batches(network: CertifiedNetwork, raw: np.ndarray) -> Iterator[Tensor]:
    for start in range(0, len(raw), BATCH):
        yield network.logits(torch.tensor(raw[start : start + BATCH])).detach()


@torch.no_grad()
def _sampled_logits(certifying: Certifying, network: hdf5.Artifact, part: str) -> Tensor:
    """Return the network's logits as the samplers compute them: from their inputs, with the weights
    swapped into the prior's module."""
    job, prior = certifying.job, certifying.prior
    x, _ = network_inputs(hdf5.read(job.inputs.rows, "data", only=[part]), part)
    layout = stored_layout(prior, x.shape[1:], len(network.meta["classes"]), job.module)
    weights = torch.tensor(network["weights"])
    return torch.cat([layout.logits(weights, block) for block in x.split(1000)])


class ComputedLogits(NamedTuple):
    """Several computations of one network's logits on the same rows, with the rows' labels. They
    differ by rounding, and a row counts as right only if it is right in all of them."""

    computations: list[np.ndarray]  # each [rows, outputs]; the first is by the samplers' code
    y: np.ndarray
    meta: Mapping[str, Any]  # the network's metadata

    def on(self, rows: np.ndarray) -> "ComputedLogits":
        return ComputedLogits([each[rows] for each in self.computations], self.y[rows], self.meta)

    def outputs(self) -> outputs.Outputs:
        return outputs_from(self.computations, self.y, self.meta)

    def totals(self) -> Totals:
        return error_totals(Decisions(self.outputs()), len(self.meta["classes"]))

    def tally(self) -> Tally:
        return tally_of(Decisions(self.outputs()), self.computations[-1])


def outputs_from(
    computations: Sequence[np.ndarray], y: np.ndarray, meta: Mapping[str, Any]
) -> outputs.Outputs:
    """Return several computations of a network's logits as the `Outputs` that measures read. `meta`
    is the metadata of the network or of its rows."""
    if not (target := meta.get("target")):
        return outputs.of_classifier(computations, y)
    tolerance = numeric_targets.tolerances(y, target["tolerance"])
    return outputs.of_regressor(computations, y, tolerance, target["centre"], target["spread"])


def tally_of(decisions: Decisions, logits: np.ndarray) -> Tally:
    """Return the rows, the errors and the predictions in each class, with a confusion matrix if
    there are few classes."""
    classes, rule = logits.shape[1], decisions.rule
    predicted = _predictions(logits, decisions.outputs.score, rule)

    def counts(labels: np.ndarray) -> list[int]:
        return list(np.bincount(labels, minlength=classes).tolist())

    by_class = of_classes(error_totals(decisions, classes), classes)
    confusion = (counts(predicted[decisions.y == k]) for k in range(classes))
    return {
        "rows": [total["count"] for total in by_class],
        "errors": [round(total["sum"]) for total in by_class],
        "predicted": counts(predicted),
        "confusion": list(confusion) if classes <= MOST_CONFUSED else None,
    }


def _predictions(logits: np.ndarray, score: np.ndarray | None, rule: Rule) -> np.ndarray:
    if score is None or "threshold" not in rule:
        return np.asarray(logits.argmax(1))
    others = np.where(np.arange(logits.shape[1]) == rule["positive"], -np.inf, logits).argmax(1)
    return np.where(score >= rule["threshold"], rule["positive"], others)


def past_an_encoder(
    certifying: Certifying, network: hdf5.Artifact, raw: hdf5.Artifact
) -> tuple[hdf5.Artifact, hdf5.Artifact]:
    """Return the network without its pretrained encoder, and the rows as that encoder maps them. A
    network without one is returned as it is. Encoding every row again would cost more than all
    else, so that is left to `verify`."""
    if not has_encoder(network.meta):
        return network, raw
    rows = hdf5.read(certifying.job.inputs.rows, "data")
    return without_first_steps(network, rows.meta["applied"], rows["train/x"]), rows


def _require_same(sampled: Tensor, as_loaded: Tensor) -> None:
    """Raise an error if the loaded network's logits differ from the samplers' beyond rounding."""
    if not agree(sampled, as_loaded):
        raise GibbscertError(
            "The stored network's logits differ by more than rounding from those that were "
            "sampled, so no certificate is given. The model must be one function of a row and "
            "its weights, in any batch and with or without autograd."
        )


def _encoded_again(whole: CertifiedNetwork, x: np.ndarray, sampled: Tensor) -> Tensor:
    """Return the logits `sampled`, with some rows computed again from the raw rows by the whole
    network. Those include the rows that nearly tie, since an encoder rounds differently in another
    batch and on another device."""
    best, second = sampled.topk(2).values.T
    again = best - second <= ROUNDING * sampled.abs().amax(1)
    again[:: -(-len(sampled) // ENCODED_AGAIN)] = True
    logits = sampled.clone()
    with warnings.catch_warnings(action="ignore"):
        logits[again] = torch.cat(list(_batches(whole, x[again.numpy()])))
    _require_same(sampled[again], logits[again])
    return logits


def logits_as_loaded(
    certifying: Certifying,
    network: hdf5.Artifact,
    raw: hdf5.Artifact,
    part: str = "train",
    *,
    in_float64: bool = False,
) -> ComputedLogits:
    """Return a network's logits on a part of the rows, computed in each way that may round
    differently, so that its errors can be counted for the worst of them.

    The first computation is by the samplers' code. The network is then written to a scratch file,
    loaded as a user would load it, and called with and without autograd. An error is raised if
    those logits differ from the first beyond rounding.

    `in_float64` adds a computation in double precision, as does a network with frozen layers. It is
    not compared with the others, but its errors count too. The annealed method leaves it out, since
    it counts each checkpoint's errors in double precision already.
    """
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch) / "network.h5"
        hdf5.write(file, "network", network.arrays, network.meta)
        stored = hdf5.read(file, "network")
    sampled, as_loaded = _sampled_logits(certifying, network, part), []
    if has_encoder(stored.meta):
        whole = assemble(stored, certifying.job.module)
        as_loaded.append(_encoded_again(whole, raw[f"{part}/x"], sampled))
    stored, raw = past_an_encoder(certifying, stored, raw)
    loaded = assemble(stored, certifying.job.module)
    for mode in (torch.enable_grad, torch.no_grad):
        with (
            mode(),
            warnings.catch_warnings(action="ignore"),
        ):  # about the scale of a batch's inputs
            as_loaded.append(torch.cat(list(_batches(loaded, raw[f"{part}/x"]))))
        _require_same(sampled, as_loaded[-1])
    if in_float64 or certifying.prior.meta.get("state", {}).get("frozen"):
        with torch.no_grad(), suppress(RuntimeError), warnings.catch_warnings(action="ignore"):
            as_loaded.append(torch.cat(list(_batches(loaded.double(), raw[f"{part}/x"]))))
    computations = [each.numpy() for each in (sampled, *as_loaded)]
    return ComputedLogits(computations, raw[f"{part}/y"], network.meta)


def unpredicted(network: str, classes: Sequence[str], tally: Tally, balance: bool) -> list[str]:
    """Return a warning if the network never predicts a class that has rows."""
    counts = zip(classes, tally["rows"], tally["predicted"], strict=True)
    if not (never := [name for name, rows, predicted in counts if rows and not predicted]):
        return []
    hint = "" if balance else " --balance, or `balance: true`, gives rare classes more weight."
    return [f"On the rows that certify it, the {network} never predicts {listed(never)}.{hint}"]
