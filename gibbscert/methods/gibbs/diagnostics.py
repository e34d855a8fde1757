"""diagnostics.json: the summary and verdict of the chains at every β."""

from gibbscert.base.files import write_json
from gibbscert.certificate.chains import node_of
from gibbscert.jobs.job import Job
from gibbscert.methods.gibbs import keys, spec
from gibbscert.sampling.diagnostics import diagnose


def run(job: Job[spec.Diagnostics.Inputs, keys.DiagnosticLimits]) -> None:
    limits = job.settings.as_json()
    nodes = sorted((node_of(path, limits) for path in job.inputs.chains), key=lambda n: n["beta"])
    write_json(job.output, {**diagnose(nodes, limits), "provenance": job.provenance()})
