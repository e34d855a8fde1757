"""Load the data, network and prior of an experiment onto a device."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch

from gibbscert.base import hdf5
from gibbscert.base.errors import StaleInputError
from gibbscert.jobs.checkpoints import Checkpoint, Snapshot
from gibbscert.jobs.devices import choose_device, device_name, held, place, placed_prior, stacked
from gibbscert.jobs.fitting import Split, split_as, split_of, within_memory
from gibbscert.jobs.job import Job, digest
from gibbscert.jobs.progress import run_steps
from gibbscert.methods.shared.spec import AnnealedSettings, OnNetwork, Scored
from gibbscert.nn.compute.backends.autograd import Risk
from gibbscert.nn.compute.energies import make_risk
from gibbscert.nn.compute.potential import NetworkPotential
from gibbscert.nn.cross_entropy import BoundedLoss, loss_for
from gibbscert.nn.features.scaling import network_inputs
from gibbscert.nn.usermodules.remembered import with_frozen_layers_cached
from gibbscert.nn.usermodules.stored_prior import Own, stored_prior

T = TypeVar("T")


class Problem:
    """A job's rows, network and prior, on its device.

    It also splits each pass over the rows to fit the device's memory, and in the same way after a
    job is resumed.
    """

    def __init__(self, job: Job[OnNetwork, Scored]) -> None:
        """Read the rows and the prior, move them to the device, and cache any frozen layers'
        outputs."""
        self.job, self.device = job, choose_device(job.device)
        data, prior = hdf5.read(job.inputs.rows, "data"), hdf5.read(job.inputs.prior, "prior")
        self.digests = {"data": digest(data), "prior": digest(prior)}
        self.path_p_min = prior.meta.get("path_p_min")
        self.classes = len(data.meta["classes"])
        self.loss = loss_for(job.settings.loss.as_json(), self.classes)
        self.rows = {
            part: tuple(tensor.to(self.device) for tensor in network_inputs(data, part))
            for part in ("train", "test")
            if f"{part}/x" in data.arrays
        }
        x, own = self.rows["train"][0], Own(job.module, job.prior_map)
        self.layout, on_host = stored_prior(prior, x.shape[1:], data.meta, own)
        place(self.layout, x)
        self.prior = placed_prior(on_host, self.device)
        if frozen := prior.meta.get("state", {}).get("frozen"):
            self._remember(frozen)
        self._risks: dict[str, Risk] = {}
        self._splits: Mapping[str, Split] = {}

    def _remember(self, frozen: list[str]) -> None:
        inputs, labels = zip(*self.rows.values(), strict=True)
        self.layout, x = with_frozen_layers_cached(self.layout, frozen, torch.cat(inputs))
        parts = zip(x.split(list(map(len, labels))), labels, strict=True)
        self.rows = dict(zip(self.rows, parts, strict=True))

    def read(self, file: Path, kind: str) -> hdf5.Artifact:
        """Return an artifact, or raise an error if it was made from other data or another prior."""
        artifact = hdf5.read(file, kind)
        if artifact.meta["inputs"] != self.digests:
            raise StaleInputError.of(file, "data file or prior")
        self.digests[kind] = digest(artifact)
        return artifact

    def risk(
        self, part: str = "train", loss: BoundedLoss | None = None, *, balance: bool = False
    ) -> Risk:
        """Return the empirical risk on the training or the test rows, as a function of the weights.
        `balance` gives each class the same total weight."""
        x, y = self.rows[part]
        arguments = self.layout, loss or self.loss, x, y, self.classes
        risk = self._risks[part] = make_risk(*arguments, self.job.threads, balance=balance)
        if part in self._splits:
            split_as(risk, self._splits[part])
        return risk

    def risks(self) -> dict[str, Risk]:
        return {part: self.risk(part) for part in self.rows}

    def fitting(self, work: Callable[[], T]) -> T:
        return within_memory(list(self._risks.values()), work)

    def potential(
        self, risk: Risk, lam: float, stored: hdf5.Artifact | None, *, fast: bool
    ) -> NetworkPotential:
        """Return the potential, in the bases of `stored`, since eigenvectors vary by machine."""
        bases = None
        if stored is not None:
            arrays = stored.group("bases")
            bases = [torch.tensor(arrays[str(index)]) for index in range(len(arrays))]
        return self.fitting(lambda: NetworkPotential(risk, self.prior, lam, bases, fast=fast))

    def path_potential(
        self, settings: AnnealedSettings, stored: hdf5.Artifact | None, *, fast: bool
    ) -> NetworkPotential:
        """Return an annealed path's U, which may weight the classes and have a floor of its own."""
        loss, lam = self.loss.for_paths(self.path_p_min, settings.lam)
        risk = self.risk("train", loss, balance=settings.balance)
        return self.potential(risk, lam, stored, fast=fast)

    def checkpoint(self, *context: Any, but: str = "") -> Checkpoint:
        """Return the job's checkpoint, under checkpoints/ in the folder that holds the prior.

        It may be given tensors to record, and leaves those on a GPU there until it saves.
        """
        folder = self.job.inputs.prior.parent
        own: Path = folder / "checkpoints" / self.job.output.relative_to(folder).with_suffix("")
        fingerprint = self.job.fingerprint(self.digests, self.device.type, *context, but=but)
        return Checkpoint(own, fingerprint, self.job.checkpoint_seconds, held, stacked)

    def restore(self, checkpoint: Checkpoint) -> hdf5.Artifact | None:
        """Return the saved state, if any. Later risks split their passes as the saved run did."""
        saved = checkpoint.restore()
        self._splits = saved.meta["splits"] if saved else {}
        return saved

    def run_steps(
        self,
        checkpoint: Checkpoint,
        snapshot: Snapshot,
        steps: range,
        advance: Callable[[], object],
    ) -> None:
        """Call `advance` for each of the steps, with checkpoints that also record how the passes
        over the rows are split."""

        def with_splits() -> tuple[Mapping[str, Any], Mapping[str, Any]]:
            arrays, numbers = snapshot()
            splits = {part: split_of(risk) for part, risk in self._risks.items()}
            return arrays, {**numbers, "splits": splits}

        run_steps(self.job, checkpoint, with_splits, steps, advance)

    def write(self, kind: str, arrays: Mapping[str, Any], meta: Mapping[str, Any]) -> None:
        self.job.write(kind, arrays, {**meta, **self.description}, self.device_name)

    @property
    def description(self) -> dict[str, Any]:
        n = len(self.rows["train"][1])
        return {"n": n, "settings": self.job.settings.as_json(), "inputs": self.digests}

    @property
    def device_name(self) -> str:
        return device_name(self.device)


def bases_of(potential: NetworkPotential) -> dict[str, np.ndarray]:
    return {f"bases/{i}": q.cpu().numpy() for i, q in enumerate(potential.geometry.bases)}
