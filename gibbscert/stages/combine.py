"""certificate.json: all methods together, and what follows from comparing them."""

from collections.abc import Mapping, Sequence
from typing import Any

from gibbscert.artifacts.files import read_json, write_json
from gibbscert.bounds import comparison
from gibbscert.bounds.entries import Setting
from gibbscert.stages.job import Job


def content(job: Job, parts: Sequence[Mapping[str, Any]]) -> dict[str, Any]:
    entries = [entry for part in parts for entry in part["certificates"]]
    methods = {name: section for part in parts for name, section in part["methods"].items()}
    warnings = list(dict.fromkeys(warning for part in parts for warning in part["warnings"]))
    first, config = parts[0], job.settings["config"]
    setting = Setting(
        first["n"],
        first["delta"],
        first["candidates"],
        config["lambda"],
        first["assumptions"],
        config["candidates"],
    )
    compared: dict[str, Any] = {}
    if {"gibbs", "mfvi"} <= methods.keys():
        compared |= comparison.tightness_gap(setting, entries, methods["gibbs"], methods["mfvi"])
        entries += comparison.sanity_certificates(setting, methods["gibbs"], methods["mfvi"])
    if "gibbs" in methods and methods.get("annealed", {}).get("neg_log_z_upper") is not None:
        check = comparison.free_energy_check(methods["gibbs"], methods["annealed"])
        compared["neg_log_z"] = check
        if check["contradiction"]:
            warnings.append(
                f"The chains put -log Z at {check['corrected']:.1f}, above the annealed upper "
                f"bound of {check['upper_bound']:.1f} by more than their errors. They have not "
                "converged, or the βs are too far apart: raise hmc.warmup, or add βs."
            )
    stages = {name: s for part in parts for name, s in part["provenance"]["stages"].items()}
    stages["combine"] = job.provenance()
    device = ", ".join(sorted({stage["device"] for stage in stages.values()}))
    provenance = {**first["provenance"], "config": config, "device": device, "stages": stages}
    together = {"certificates": entries, "methods": methods, "warnings": warnings}
    return {**first, **together, "comparison": compared, "provenance": provenance}


def run(job: Job) -> None:
    write_json(job.output, content(job, [read_json(path) for path in job.inputs]))
