"""Build the content of an audit's certificate.json."""

import datetime
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

import gibbscert
from gibbscert.auditing.assessment import Budget, assess, hold_together
from gibbscert.auditing.audited import Audited, check_direction, contents_of, never_predicted
from gibbscert.auditing.requirements import gate_of
from gibbscert.auditing.sample import Sample
from gibbscert.base.errors import listed
from gibbscert.base.files import FORMAT, digest_of
from gibbscert.certificate.claims import AUDIT, Claim, made_by
from gibbscert.certificate.schema import AuditCertificate, AuditedRows
from gibbscert.certificate.tries import (
    RepeatedRuns,
    covers_all_runs,
    marked_not_rigorous,
    repeated_run_warnings,
)
from gibbscert.certificate.views import entries_of, fields_of
from gibbscert.config.guarantees import Asked
from gibbscert.data.marks import sequence_digest
from gibbscert.data.subgroups import subgroup_warnings

FIXED_REQUEST = (
    "What to certify (measures, targets, subgroups) was fixed before the rows were seen."
)


def _usual_assumptions(candidates: int) -> list[str]:
    """Return the assumptions of every audit."""
    choice = "It was not picked from several by its results on them (`candidates` is 1)."
    if candidates > 1:
        choice = (
            f"At most {candidates:,} models or settings (`candidates`) are tried on them, from a "
            "list that was fixed beforehand."
        )
    return [
        "The rows are drawn independently from the distribution that the model will meet.",
        f"The rows took no part in training, scaling or tuning the model. {choice}",
        "The model's prediction for a row depends on no other row.",
    ]


def figures_of(
    sample: Sample,
    config: Mapping[str, Any],
    budget: Budget,
    tries: RepeatedRuns = (),
    stored: Sequence[Claim] = (),
) -> dict[str, Any]:
    """Return all the fields that follow from the sample. `verify` gives the `stored` claims."""
    asked = Asked.among(config)
    assessment = assess(sample, asked, budget, stored)
    claims = made_by(AUDIT, assessment["statements"], {"bound": budget.delta})
    if not covers_all_runs(tries, budget.candidates):
        claims = list(map(marked_not_rigorous, claims))
    figures = {
        "kind": "audit",
        "n": len(sample),
        "delta": budget.delta,
        "candidates": budget.candidates,
        "together": hold_together(sample, asked),
        "claims": claims,
        **fields_of(assessment, claims, AUDIT),
        "certificates": entries_of(claims),
        **({"tries": list(tries)} if tries else {}),
    }
    return figures | gate_of(figures, config)


def checksum(certificate: Mapping[str, Any]) -> str:
    """Return a digest of all the certificate's other fields. It reveals an edit, but not a forgery,
    since anyone can compute it again."""
    provenance = {k: v for k, v in certificate["provenance"].items() if k != "checksum"}
    return digest_of({**certificate, "provenance": provenance})


def audit_certificate(
    sample: Sample,
    audited: Audited,
    asked: Asked,
    budget: Budget,
    about: Mapping[str, str],
    tries: RepeatedRuns,
) -> AuditCertificate:
    """Return the certificate. `about` has the fields of `data` that say where the rows came
    from."""
    check_direction(audited)
    figures = figures_of(sample, asked.as_json(), budget, tries)
    warnings = [
        *repeated_run_warnings(figures),
        *audited.warnings,
        *subgroup_warnings(sample.subgroups),
    ]
    stated = {each["measure"] for each in figures["claims"]}
    if unstated := [name for name in asked.measure if name not in stated]:
        warnings.append(f"These rows and the model's outputs give no bound on {listed(unstated)}.")
    if never := never_predicted(sample, figures["rule"]):
        warnings.append(f"On these rows the model never predicts {listed(never)}.")
    known: Any = {**about, "classes": sample.classes, "notes": audited.notes}
    contents = contents_of(audited.outputs)
    known |= {
        "inputs": audited.inputs,
        "rows": len(contents),
        "rows_digest": sequence_digest(contents),
    }
    rows: AuditedRows = known
    if audited.decimal:
        rows["decimal"] = audited.decimal
    if sample.classes:
        rows["majority_error"] = float(1 - np.bincount(sample.outputs.y).max() / len(sample))
    content: Any = {
        "format": FORMAT,
        **figures,
        "data": rows,
        "assumptions": [
            *_usual_assumptions(budget.candidates),
            *[FIXED_REQUEST] * asked.anything,
            *audited.assumptions,
        ],
        "warnings": warnings,
        "provenance": {
            "config": asked.as_json(),
            "date": datetime.date.today().isoformat(),
            "version": gibbscert.__version__,
            "outcomes_digest": sample.digest(),
        },
    }
    content["provenance"]["checksum"] = checksum(content)
    certificate: AuditCertificate = content
    return certificate
