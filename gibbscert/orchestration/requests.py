"""Whether a finished certificate answers the request: its data, its settings and its seed.

Snakemake knows that only from .snakemake/, which a copied folder may lack. Each artifact carries
the digest of the settings that made it, and a certificate lists those of all that it rests on.
"""

from pathlib import Path

from gibbscert.artifacts.certificate import read_certificate
from gibbscert.artifacts.files import digest_of, read_json
from gibbscert.config.methods import METHODS
from gibbscert.config.resolve import Run
from gibbscert.orchestration.graph import jobs_for
from gibbscert.stages.spec import Combine


def answers(folder: Path, run: Run, name: str) -> bool:
    jobs = jobs_for(run, name, Combine.at(), lambda file: read_json(folder / file))
    stages = read_certificate(folder / Combine.at())["provenance"]["stages"]
    return all(
        stage in jobs and made.get("settings") == digest_of(jobs[stage].settings().as_json())
        for stage, made in stages.items()
    )


def remove_other_certificates(folder: Path, run: Run) -> None:
    """Those of methods that only an earlier request had, which would pass for this one's."""
    for method in set(METHODS).difference(run.experiment.methods):
        (folder / method / "certificate.json").unlink(missing_ok=True)
