"""Copy one path out of its batch's file, into annealed/paths/path_<k>.h5."""

from gibbscert.base import hdf5
from gibbscert.jobs.job import Job
from gibbscert.methods.annealed.spec import CertifiedPath


def run(job: Job[CertifiedPath.Inputs, CertifiedPath.Settings]) -> None:
    """Write the path's file, with the provenance of the job that walked it."""
    [file], number = job.inputs.batch, str(job.settings.path)
    batch = hdf5.read(file, "batch", only=[number])
    arrays, shared = batch.group(number), {k: batch.meta[k] for k in ("n", "settings", "inputs")}
    meta = {**batch.meta["paths"][number], **shared}
    provenance = {**batch.meta["provenance"], "digest": hdf5.content_digest(arrays, meta)}
    hdf5.write(job.output, "path", arrays, {**meta, "provenance": provenance})
