import math

from gibbscert.methods.one_draw.spec import CertifyDraw

from gibbscert.base import hdf5
from gibbscert.certificate.schema import write_certificate
from gibbscert.jobs.job import Job
from gibbscert.methods.shared.certifying import Certifying
from gibbscert.methods.shared.pac_bayes import both_bounds
from gibbscert.methods.shared.spec import CertifySettings


def content(job):
    certifying, losses = Certifying(job), hdf5.read(job.inputs.losses, "losses")
    setting, [error] = certifying.setting, losses["zero_one"].tolist()
    entries = both_bounds(
        setting,
        {"method": "one_draw", "measure": "error", "interval": "none", "status": "rigorous"},
        risk=error,
        divergence=0.0,
        selection_cost=math.log(setting.candidates),
        delta_split={"bound": setting.delta},
        assumptions=[],
        lam=None,
    )
    section = {"train": {"zero_one": error}, "test": {}}
    return certifying.content("one_draw", entries, section, {"draw": losses.meta["provenance"]})


def run(job: Job[CertifyDraw.Inputs, CertifySettings]):
    write_certificate(job.output, content(job))
