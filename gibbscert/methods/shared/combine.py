"""certificate.json: all methods together, and what follows from comparing them."""

from collections.abc import Sequence
from typing import Any

from gibbscert.auditing.requirements import gate_of
from gibbscert.bounds import comparison
from gibbscert.certificate.entries import Setting, find
from gibbscert.certificate.schema import (
    OF_STATEMENTS,
    Certificate,
    delivered_by,
    read_certificate,
    write_certificate,
)
from gibbscert.certificate.sections import Methods
from gibbscert.config.methods import WITH_NETWORK
from gibbscert.jobs.job import Job
from gibbscert.methods.shared.caveats import add_entries
from gibbscert.methods.shared.spec import Claim, Combine, Prior

CONTRADICTION = (
    "The chains put -log Z at {corrected:.1f}, above the annealed upper bound of {upper_bound:.1f} "
    "by more than their errors. They have not converged, or the βs are too far apart: raise "
    "hmc.warmup, or add βs."
)


def _compare(whole: Certificate) -> None:
    """Add what needs two methods at once."""
    methods, config = whole["methods"], whole["provenance"]["config"]
    setting = Setting(
        n=whole["n"],
        delta=whole["delta"],
        candidates=whole["candidates"],
        lam=config["lambda"],
        runs=config["candidates"],
    )
    gibbs, mfvi, annealed = methods.get("gibbs"), methods.get("mfvi"), methods.get("annealed")
    if gibbs and mfvi:
        whole["comparison"] = comparison.tightness_gap(setting, whole["certificates"], gibbs, mfvi)
        add_entries(whole, comparison.sanity_certificates(setting, gibbs, mfvi))
    if gibbs and annealed and annealed["neg_log_z_upper"] is not None:
        check = comparison.free_energy_check(gibbs, annealed["neg_log_z_upper"])
        whole["comparison"]["neg_log_z"] = check
        if check["contradiction"]:
            whole["warnings"].append(CONTRADICTION.format(**check))


def _delivered(whole: Certificate) -> str:
    """`best` goes by the figure that the networks were chosen for. Both have paid for that."""
    config = whole["provenance"]["config"]
    if config["deliver"] != "best":
        return str(config["deliver"])
    variant = "balanced" if config["balance"] else None
    entries = filter(None, (find(whole["certificates"], m, variant=variant) for m in WITH_NETWORK))
    return min(entries, key=lambda entry: entry["value"])["method"]


def _with_statements(whole: Certificate, parts: Sequence[Certificate]) -> Certificate:
    """Return it with the delivered network's statements and no others, and the verdict on them."""
    own: Any = next((part for part in parts if delivered_by(whole) in part["methods"]), {})
    fields: Any = {key: value for key, value in whole.items() if key not in OF_STATEMENTS}
    fields |= {key: value for key, value in own.items() if key in OF_STATEMENTS}
    result: Certificate = fields | gate_of(fields, whole["provenance"]["config"])
    return result


def content(job: Job[Combine.Inputs, Claim], parts: Sequence[Certificate]) -> Certificate:
    methods, stages = Methods(), dict[str, Any]()
    for part in parts:
        methods |= part["methods"]
        stages |= part["provenance"]["stages"]
    stages["combine"] = job.provenance()
    device = ", ".join(sorted({stage["device"] for stage in stages.values()}))
    # The prior and its candidates are those of the methods that have one.
    first = next((part for part in parts if Prior.name in part["provenance"]["stages"]), parts[0])
    whole: Certificate = {
        **first,
        "certificates": [entry for part in parts for entry in part["certificates"]],
        "methods": methods,
        "warnings": list(dict.fromkeys(each for part in parts for each in part["warnings"])),
        "comparison": {},
        "provenance": {
            **first["provenance"],
            "config": job.settings.config,
            "device": device,
            "stages": stages,
        },
    }
    _compare(whole)
    if len(methods.keys() & WITH_NETWORK) > 1:
        whole["delivered"] = _delivered(whole)
    return _with_statements(whole, parts)


def run(job: Job[Combine.Inputs, Claim]) -> None:
    write_certificate(
        job.output, content(job, list(map(read_certificate, job.inputs.certificates)))
    )
