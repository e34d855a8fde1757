"""Read a learnt prior's mean from learnt.h5, for the stages that make prior.h5."""

from contextlib import suppress
from typing import Any, NamedTuple

import torch
from torch import Tensor

from gibbscert.base import hdf5
from gibbscert.base.errors import StaleInputError
from gibbscert.config.designs import Architecture, Design
from gibbscert.jobs.job import Job, digest
from gibbscert.measures.outputs import sure_predictions
from gibbscert.methods.shared.spec import PriorStage
from gibbscert.nn.features.scaling import network_inputs
from gibbscert.nn.layout import Layout
from gibbscert.nn.usermodules.copies import copy_of

LearntJob = Job[PriorStage.Inputs, PriorStage.Settings]


class Learnt(NamedTuple):
    mean: Tensor
    meta: dict[str, Any]

    @torch.no_grad()
    def _errors(self, layout: Layout, data: hdf5.Artifact) -> int:
        """Count the certified rows that the mean network gets wrong in float32 or in float64."""
        x, y = network_inputs(data, "train")
        blocks, double = x.split(500), Layout(copy_of(layout.module).double())
        logits = [torch.cat([layout.logits(self.mean, block) for block in blocks])]
        with suppress(RuntimeError):  # a module that insists on float32
            wide = (block.double() if x.is_floating_point() else block for block in blocks)
            logits.append(torch.cat([double.logits(self.mean.double(), b) for b in wide]))
        return int((sure_predictions([each.numpy() for each in logits]) != y.numpy()).sum())

    def description(self, layout: Layout, data: hdf5.Artifact) -> dict[str, Any]:
        """Describe the mean, with its errors on the certified rows, which bound its own error."""
        kept = {key: self.meta[key] for key in ("trained_on", "penalty", "trials")}
        return {
            "learnt": {**kept, "rows_digest": digest(data), "errors": self._errors(layout, data)},
            "learnt_provenance": self.meta["provenance"],
        }


def learnt_for(job: LearntJob, data: hdf5.Artifact) -> Learnt | None:
    """Return the learnt mean, or None if the prior is not learnt. Refuse one that was trained on
    another split of the rows."""
    if not job.inputs.learnt:
        return None
    [file] = job.inputs.learnt
    stored = hdf5.read(file, "learnt")
    if stored.meta["inputs"]["data"] != digest(data):
        raise StaleInputError.of(file, "data file", "it may have seen certified rows")
    return Learnt(torch.from_numpy(stored["mean"]), stored.meta)


def designs_of(job: LearntJob, data: hdf5.Artifact) -> list[Design]:
    """Return the job's designs, with the architecture of the learnt mean if there is one."""
    designs, learnt = job.settings.designs, learnt_for(job, data)
    if learnt is None:
        return designs
    model = Architecture.model_validate(learnt.meta["model"])
    return [design.model_copy(update={"model": model}) for design in designs]
