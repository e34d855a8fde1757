"""Choose the βs of `betas: auto`, an equal thermodynamic length apart, and write ladder.json."""

from gibbscert.base import hdf5
from gibbscert.base.files import write_json
from gibbscert.jobs.job import Job
from gibbscert.methods.gibbs.spec import Ladder
from gibbscert.sampling.schedule import spaced


def run(job: Job[Ladder.Inputs, Ladder.Settings]) -> None:
    """Place the βs at equal steps of the thermodynamic length that the annealing pilot measured,
    and write them to ladder.json."""
    trace = hdf5.read(job.inputs.pilot, "pilot", only=["trace"]).group("trace")
    betas = spaced(trace["beta"], trace["length"], job.settings.nodes, 1.0)
    # Two digits give readable file names, and let a slightly different pilot reuse chains.
    write_json(job.output, {"betas": sorted({float(f"{beta:.2g}") for beta in betas})})
