"""prior.h5, when there are several designs: a short anneal on each picks one.

The pick looks at the data, so every certificate pays the logarithm of the number of designs. The
anneals here certify nothing.
"""

import numpy as np
import torch
from torch import Tensor

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.checkpoints import Checkpoint
from gibbscert.config.designs import Design
from gibbscert.models.loss import BoundedLoss
from gibbscert.models.potential import NetworkPotential
from gibbscert.models.preprocessing import network_inputs
from gibbscert.models.risks import make_risk
from gibbscert.models.scores import mean_losses
from gibbscert.runtime.devices import choose_device, on_device, place, within_memory
from gibbscert.runtime.job import Job, digest
from gibbscert.runtime.stepping import run_steps
from gibbscert.sampling.pilot import Pilot, PilotSettings
from gibbscert.stages.prior import make_prior, write_prior
from gibbscert.stages.promise import promise
from gibbscert.stages.spec import OnRows, Prior

SearchJob = Job[OnRows, Prior.SearchSettings]


def _score(job: SearchJob, design: Design, data: hdf5.Artifact, x: Tensor, y: Tensor) -> float:
    layout, prior, *_ = make_prior(job, design, data)
    place(layout, x)
    settings, classes = job.settings, len(data.meta["classes"])
    risk = make_risk(layout, BoundedLoss(**settings.loss.as_json()), x, y, classes, job.threads)
    potential = NetworkPotential(risk, prior.to(x.device), settings.lam)
    anneal = PilotSettings(**settings.anneal.as_json())
    pilot = within_memory([risk], lambda: Pilot(potential, settings.seed, anneal))

    def error() -> float:
        logits = risk.logits(potential.geometry.weights(pilot.state.position))
        return float(mean_losses(logits, y, risk.loss)["zero_one"])

    promises = []
    while not pilot.done:
        within_memory([risk], pilot.advance)
        if pilot.beta >= 0.5:
            promises.append(promise(within_memory([risk], error), float(pilot.complexity), len(y)))
    return float(np.nan_to_num(np.mean(sorted(promises)[:5]), nan=2.0))


@on_device
def run(job: SearchJob) -> None:
    data, designs = hdf5.read(job.inputs.rows, "data"), job.settings.designs
    device = choose_device(job.device)
    for design in designs:  # a design that cannot work stops the job before any is tried
        make_prior(job, design, data)
    x, y = (torch.as_tensor(part, device=device) for part in network_inputs(data, "train"))
    fingerprint = job.fingerprint(digest(data), device.type)
    checkpoint = Checkpoint(
        job.output.parent / "checkpoints" / "prior", fingerprint, job.checkpoint_seconds
    )
    scores = saved.meta["scores"] if (saved := checkpoint.restore()) else []

    def advance() -> None:
        scores.append(_score(job, designs[len(scores)], data, x, y))

    run_steps(
        job, checkpoint, lambda: ({}, {"scores": scores}), range(len(scores), len(designs)), advance
    )
    best = designs[int(np.argmin(scores))]
    tried = [
        {"hidden": design.model.hidden, "variance": design.variance, "score": score}
        for design, score in zip(designs, scores, strict=True)
    ]
    write_prior(job, best, data, search=tried)
    checkpoint.clear()
