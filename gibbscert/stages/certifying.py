"""What the three methods' certificate files have in common."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.files import write_json
from gibbscert.bounds.entries import Entry, Setting
from gibbscert.errors import GibbscertError
from gibbscert.stages.job import Job, digest

ALWAYS = (
    "The training rows are drawn independently from the distribution that the network will meet.",
    "Floating-point arithmetic and pseudo-random numbers behave as real and random ones.",
    "Settings, seed and δ were fixed beforehand, or every alternative is counted in `candidates`.",
)
PRETRAINED = "The prior's mean is a pretrained network, which has seen none of the training rows."
OWN_MODULE = "The module's architecture, buffers and constants do not depend on the training rows."


class Certifying:
    """A job's first two inputs are the data and the prior."""

    def __init__(self, job: Job) -> None:
        self.job, self.config = job, job.settings["config"]
        self.data = hdf5.read(job.inputs[0], "data", only=["train/y"])
        self.prior = hdf5.read(job.inputs[1], "prior")
        self.digests = {"data": digest(self.data), "prior": digest(self.prior)}
        assumptions = [*ALWAYS, *self.data.meta["assumptions"]]
        assumptions += [PRETRAINED] * (self.prior.meta["mean"] == "pretrained")
        assumptions += [OWN_MODULE] * bool(self.prior.meta["model"]["factory"])
        self.setting = Setting(
            n=self.data.meta["n"],
            delta=job.settings["delta"],
            candidates=self.prior.meta["candidates"] * self.config["candidates"],
            lam=self.config["lambda"],
            assumptions=assumptions,
            runs=self.config["candidates"],
        )

    def require_same_inputs(self, meta: Mapping[str, Any], what: object, **more: str) -> None:
        inputs = any(
            meta["inputs"][key] != value for key, value in {**self.digests, **more}.items()
        )
        used = meta["settings"]
        if inputs or any(
            used[key] != self.config[key] for key in ("loss", "lambda") if key in used
        ):
            raise GibbscertError(
                f"{what} was made from another data file, prior, pilot, loss or λ than the "
                "present one. Delete it and run again."
            )

    def write(
        self,
        method: str,
        entries: Sequence[Entry],
        section: Mapping[str, Any],
        stages: Mapping[str, Any],
        warnings: Sequence[str] = (),
    ) -> None:
        """`stages` is the provenance of the artifacts between the prior and this certificate."""
        data, prior, settings = self.data.meta, self.prior.meta, self.job.settings
        stages = {
            "data": data["provenance"],
            "prior": prior["provenance"],
            **stages,
            f"certify_{method}": self.job.provenance(),
        }
        content = {
            "experiment": settings["experiment"],
            "n": self.setting.n,
            "delta": self.setting.delta,
            "certificates": list(entries),
            "methods": {method: dict(section)},
            "data": {
                **{key: data[key] for key in ("classes", "held_out", "notes")},
                "majority_error": 1 - int(np.bincount(self.data["train/y"]).max()) / data["n"],
            },
            "prior": {key: value for key, value in prior.items() if key != "provenance"},
            "candidates": self.setting.candidates,
            "assumptions": list(self.setting.assumptions),
            "warnings": [*data["warnings"], *warnings],
            "provenance": {
                "seed": settings["seed"],
                "config": self.config,
                "data_digest": data.get("raw_digest", self.digests["data"]),
                "versions": self.job.provenance()["versions"],
                "device": ", ".join(sorted({stage["device"] for stage in stages.values()})),
                "stages": stages,
            },
        }
        write_json(self.job.output, content)
