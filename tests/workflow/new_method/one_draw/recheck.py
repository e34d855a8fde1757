from gibbscert.methods.one_draw.certify import content
from gibbscert.methods.one_draw.spec import CertifyDraw, Draw

from gibbscert.certificate import sums
from gibbscert.methods.verification import replay


def limits_of(entry, certificate):
    return sums.Limits(certificate["methods"]["one_draw"]["train"]["zero_one"], 0.0)


def _replay(evidence):
    evidence.read(Draw, "losses")
    files = CertifyDraw.Inputs(**replay.network_files(evidence), losses=evidence.file(Draw))
    made = content(replay.job_of(evidence.certificate, files))
    replay.compare_anew(evidence.stated, made, CertifyDraw.name, evidence.findings)


CHECKS = (_replay,)
