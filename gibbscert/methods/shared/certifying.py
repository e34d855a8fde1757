"""Build the parts that all the methods' certificates have in common."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, cast

import numpy as np

from gibbscert.auditing.requirements import gate_of
from gibbscert.base import hdf5
from gibbscert.base.errors import StaleInputError
from gibbscert.base.files import FORMAT
from gibbscert.bounds.binomial import binomial_upper
from gibbscert.certificate.claims import Assessment, Claim
from gibbscert.certificate.schema import Certificate, TrainingRows
from gibbscert.certificate.sections import Methods, Scores
from gibbscert.certificate.tries import repeated_run_warnings
from gibbscert.certificate.views import fields_of
from gibbscert.config.methods import shares_in
from gibbscert.data.numeric_targets import tolerances
from gibbscert.jobs.job import Job, digest
from gibbscert.methods.shared.caveats import add_claims, assumptions_of, state_warnings
from gibbscert.methods.shared.pac_bayes import Setting
from gibbscert.methods.shared.spec import CertifySettings, OnNetwork


class Certifying:
    """The inputs and settings from which a method's last stage builds its certificate. `origin`
    names the stage that made the job's `prior`, which is also the kind of that file."""

    def __init__(self, job: Job[OnNetwork, CertifySettings], origin: str = "prior") -> None:
        """Read the labels and the prior, and work out the `Setting`. Refuse a learnt prior that was
        made from another split of the rows."""
        self.job, self.config, self.origin = job, job.settings.config, origin
        self.data = hdf5.read(job.inputs.rows, "data", only=["train/y"])
        self.prior = hdf5.read(job.inputs.prior, origin)
        classes = self.data.meta["classes"]
        counts = (
            np.bincount(self.data["train/y"], minlength=len(classes)).tolist() if classes else []
        )
        self.digests = {"data": digest(self.data)}
        if origin == "prior":
            self.digests["prior"] = digest(self.prior)
        learnt = self.prior.meta.get("learnt")
        if learnt and learnt["rows_digest"] != self.digests["data"]:
            raise StaleInputError.of(
                job.inputs.prior, "data file", "it may have seen certified rows"
            )
        self.setting = Setting(
            n=self.data.meta["n"],
            delta=job.settings.delta,
            candidates=self.prior.meta["candidates"] * self.config["candidates"],
            lam=self.config["lambda"],
            runs=self.config["candidates"],
            network_shares=shares_in(self.config),
            class_rows=dict(zip(classes, counts, strict=True)),
            balance=self.config.get("balance", False),
            numeric=not classes,
        )

    def _other_settings(self, used: Mapping[str, Any]) -> Iterator[str]:
        """Yield each key whose value in `used`, an earlier stage's settings, is not this job's."""
        asked = {**self.config, "seed": self.job.settings.seed}
        for key in sorted(used.keys() & asked.keys()):
            if key == "hmc" and used["beta"] == 0:  # exact draws, whatever the sampler
                continue
            if isinstance(used[key], Mapping):
                yield from (f"{key}.{k}" for k, v in used[key].items() if asked[key].get(k) != v)
            elif used[key] != asked[key]:
                yield key

    def require_same_inputs(self, meta: Mapping[str, Any], what: object, **more: str) -> None:
        inputs = {**self.digests, **more}
        others = [name for name, value in inputs.items() if meta["inputs"][name] != value]
        if others := [*others, *self._other_settings(meta["settings"])]:
            raise StaleInputError.of(what, ", ".join(others))

    def _prior(self) -> dict[str, Any]:
        """Return the certificate's description of the prior. A learnt mean never saw the certified
        rows, so they give it a test-set bound, which is added."""
        prior = {k: v for k, v in self.prior.meta.items() if not k.endswith("provenance")}
        if learnt := prior.get("learnt"):
            delta = self.setting.delta / self.setting.runs
            bound = binomial_upper(learnt["errors"], self.setting.n, delta)
            prior["learnt"] = {**learnt, "test_set_bound": bound}
        return prior

    def _rows(self) -> TrainingRows:
        """Return the certificate's description of the rows, with the error of a constant guess."""
        data, y = self.data.meta, self.data["train/y"]
        rows = TrainingRows(classes=data["classes"], held_out=data["held_out"], notes=data["notes"])
        if data["classes"]:
            rows["majority_error"] = 1 - max(self.setting.class_rows.values()) / data["n"]
        elif tolerance := data["target"]["tolerance"]:
            rows["majority_error"] = float(
                (np.abs(y - np.median(y)) > tolerances(y, tolerance)).mean()
            )
        if data.get("group"):
            rows["group"] = data["group"]
        if data.get("sha256"):
            rows["sha256"] = data["sha256"]
        if data.get("label"):
            rows["label"] = data["label"]
        if data.get("columns"):
            rows["inputs"] = [column["name"] for column in data["columns"]]
        return rows

    def content(
        self,
        method: str,
        claims: Sequence[Claim],
        section: Scores,
        stages: Mapping[str, Any],
        warnings: Sequence[str] = (),
        assessment: Assessment | None = None,
    ) -> Certificate:
        """Return one method's whole certificate. `stages` is the provenance of the files between
        the prior and this certificate."""
        data, prior, settings = self.data.meta, self.prior.meta, self.job.settings
        stages = {
            "data": data.get("raw_provenance", data["provenance"]),
            **({"features": data["provenance"]} if "raw_provenance" in data else {}),
            **({"learnt": prior["learnt_provenance"]} if "learnt" in prior else {}),
            self.origin: prior["provenance"],
            **stages,
            f"certify_{method}": self.job.provenance(),
        }
        warnings = [
            *repeated_run_warnings(self.config),
            *data["warnings"],
            *state_warnings(prior.get("state", {})),
            *warnings,
        ]
        ids, sentences = assumptions_of(data, prior)
        content: Certificate = {
            "format": FORMAT,
            "experiment": settings.experiment,
            "n": self.setting.n,
            "delta": self.setting.delta,
            "claims": [],
            "certificates": [],
            "methods": cast(Methods, {method: section}),
            "data": self._rows(),
            "prior": self._prior(),
            "candidates": self.setting.candidates,
            "assumption_ids": ids,
            "assumptions": sentences,
            "warnings": warnings,
            "provenance": {
                "seed": settings.seed,
                "config": self.config,
                "data_digest": data.get("raw_digest", self.digests["data"]),
                "versions": self.job.provenance()["versions"],
                "device": ", ".join(sorted({stage["device"] for stage in stages.values()})),
                "stages": stages,
            },
        }
        add_claims(content, claims)
        if tries := self.config.get("tries"):
            content["tries"] = tries
        if assessment:
            content.update(cast(Any, fields_of(assessment, claims, method)))
        content.update(cast(Any, gate_of(content, self.config)))
        return content
