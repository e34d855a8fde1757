"""Whether a finished certificate answers the request: its data, its settings and its seed.

Snakemake knows that only from .snakemake/, which a copied folder may lack. Each artifact carries
the digest of the settings that made it, and a certificate lists those of all that it rests on.
"""

from collections.abc import Mapping
from typing import Any

from gibbscert.artifacts.files import digest_of
from gibbscert.config import slices
from gibbscert.config.resolve import Run
from gibbscert.orchestration import graph


def _settings(run: Run, name: str, stage: str) -> slices.Settings:
    kind, _, which = stage.partition("_")
    if kind in ("data", "prior"):
        return {"data": graph.data_stage, "prior": graph.prior_stage}[kind](run)[1]
    if kind == "path":
        return slices.path(run, int(which))
    if kind == "chains":
        return slices.chains(run, float(which))
    if kind in ("certify", "combine"):
        return slices.certificate(run, name, which or None)
    slicer = slices.mfvi_evaluate if stage.endswith("evaluate") else getattr(slices, stage)
    return dict(slicer(run))


def stale_stages(certificate: Mapping[str, Any], run: Run, name: str) -> list[str]:
    """Those that were made for another request."""
    return [
        stage
        for stage, made in certificate["provenance"]["stages"].items()
        if made.get("settings") != digest_of(_settings(run, name, stage))
    ]
