"""Every field of a certificate, against the one that the stages make of the same artifacts."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.certificate import Entry
from gibbscert.stages import certify_gibbs, certify_mfvi, combine
from gibbscert.stages.certify_annealed import Paths
from gibbscert.stages.job import Job
from gibbscert.verify import format_1
from gibbscert.verify.evidence import Evidence, Stated
from gibbscert.verify.findings import Findings

Json = Mapping[str, Any]


def _job(stated: Stated, inputs: Sequence[Path]) -> Job:
    fields = stated.fields
    settings = {"experiment": fields.experiment, "delta": fields.delta}
    settings |= {"seed": fields.provenance.seed, "config": fields.provenance.config}
    return Job(inputs, [], settings, code="")


def _method_job(evidence: Evidence, *inputs: Path) -> Job:
    rows = "features" if evidence.stated.fields.provenance.config["features"] else "data"
    return _job(evidence.stated, [evidence.file(rows), evidence.file("prior"), *inputs])


def _by_name(content: Json) -> dict[str, Any]:
    """With the entries under their names, so that one that is missing is named."""
    named: dict[str, Any] = {}
    for entry in content["certificates"]:
        key = f"certificates[{Entry.model_validate(entry).name}]"
        named[f"{key}, again" if key in named else key] = entry
    return {**{key: value for key, value in content.items() if key != "certificates"}, **named}


def compare(stated: Stated, made: Json, findings: Findings) -> None:
    findings.compare(f"{stated.name}: ", _by_name(stated.json), _by_name(made))


def _compare_anew(stated: Stated, content: Json, last_stage: str, findings: Findings) -> None:
    """The last stage ran under other code and versions than this audit, perhaps."""
    made = {"format": stated.fields.format, **json.loads(json.dumps(content))}
    stages, said = made["provenance"]["stages"], stated.fields.provenance.stages[last_stage]
    findings.require(
        stated.fields.format == 1 or said["settings"] == stages[last_stage]["settings"],
        f"{stated.name}: experiment, delta, provenance.seed or provenance.config is not what it "
        "was made with",
    )
    stages[last_stage] = said
    if last_stage != "combine":
        made["provenance"]["versions"] = said["versions"]
    if stated.fields.format == 1:
        format_1.downgrade(made)
    compare(stated, made, findings)


def gibbs(evidence: Evidence) -> None:
    made = certify_gibbs.content(_method_job(evidence, evidence.folder / "diagnostics.json"))
    _compare_anew(evidence.stated, made, "certify_gibbs", evidence.findings)


def mfvi(evidence: Evidence) -> None:
    stages = ["mfvi_evaluate"]
    if evidence.stated.fields.provenance.config["mfvi"].get("kl_weights"):
        stages.append("mfvi_weighted_evaluate")
    made = certify_mfvi.content(_method_job(evidence, *map(evidence.file, stages)))
    _compare_anew(evidence.stated, made, "certify_mfvi", evidence.findings)


def annealed(evidence: Evidence) -> None:
    stated, findings = evidence.stated, evidence.findings
    count = stated.fields.provenance.config["anneal"]["paths"]
    stages = ["pilot", *(f"path_{number}" for number in range(count))]
    paths = Paths(_method_job(evidence, *map(evidence.file, stages)))
    for recount in stated.json["methods"]["annealed"].get("recounted", []):
        paths.recount(**recount)
    network = paths.network(hdf5.read(evidence.file("data"), "data", skip=["test"]))
    if stated.fields.format == 1:
        del network.meta["row_sizes"]
    stored = hdf5.read(evidence.folder / "annealed" / "network.h5", "network")
    findings.compare("annealed/network.h5: ", stored.meta, network.meta)
    _compare_anew(stated, paths.content(network), "certify_annealed", findings)


def combined(stated: Stated, parts: Sequence[Stated], findings: Findings) -> None:
    contents = [part.json for part in parts]
    if stated.fields.format == 1:
        contents = [format_1.with_corrected_integral(content) for content in contents]
    _compare_anew(stated, combine.content(_job(stated, []), contents), "combine", findings)
