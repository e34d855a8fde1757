"""Train the mean of a learnt prior, and write learnt.h5. The certified rows are never read here."""

from gibbscert.base import hdf5
from gibbscert.base.streams import Streams
from gibbscert.jobs.devices import choose_device, device_name, on_device
from gibbscert.jobs.job import digest
from gibbscert.methods.shared.trainer import TrainJob, fitted


@on_device
def run(job: TrainJob) -> None:
    """Choose and train a network on the rows that were set aside for learning the prior, and write
    its weights, which become the prior's mean, to learnt.h5."""
    own = hdf5.read(job.inputs.rows, "data", only=["learning"])
    data = hdf5.Artifact({f"train/{k}": v for k, v in own.group("learning").items()}, own.meta)
    streams, checkpoints = Streams(job.settings.seed, "learn"), job.output.parent / "checkpoints"
    learnt = fitted(job, data, streams, checkpoints / "learnt", {"data": digest(own)})
    job.write("learnt", learnt.arrays, learnt.meta, device_name(choose_device(job.device)))
