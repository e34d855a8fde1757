"""gibbs/certificate.json."""

from gibbscert.artifacts.certificate import Certificate
from gibbscert.artifacts.files import read_json, write_json
from gibbscert.bounds.gibbs import gibbs_certificates
from gibbscert.bounds.thesis import thesis_variants
from gibbscert.methods.gibbs.keys import Keys
from gibbscert.methods.gibbs.spec import Certify
from gibbscert.runtime.job import Job
from gibbscert.stages.certifying import Certifying
from gibbscert.stages.spec import Claim


def content(job: Job[Certify.Inputs, Claim]) -> Certificate:
    certifying, diagnostics = Certifying(job), read_json(job.inputs.diagnostics)
    nodes, warnings = diagnostics["nodes"], list(diagnostics["messages"])
    for node in nodes:
        certifying.require_same_inputs(node, job.inputs.diagnostics)
    entries, section = gibbs_certificates(certifying.setting, nodes)
    if job.settings.keys(Keys).thesis_arithmetic:
        entries += thesis_variants(certifying.setting, nodes)
    if concave := section["convexity"]["concave_at"]:
        warnings.append(
            f"g(β) is concave at β = {', '.join(f'{beta:g}' for beta in concave)}, so the "
            "trapezium may fall short there. Add nodes nearby, or quote the left_sum variant."
        )
    warnings += [
        "Between β = {:g} and {:g} the slope of g does not match -Var U. ".format(*check["betas"])
        + "Add a node between them, or raise hmc.warmup."
        for check in diagnostics["slope_checks"]
        if not check["consistent"]
    ]
    stages = {f"chains_{node['beta']}": node["provenance"] for node in nodes}
    stages["diagnostics"] = diagnostics["provenance"]
    return certifying.content("gibbs", entries, section, stages, warnings)


def run(job: Job[Certify.Inputs, Claim]) -> None:
    write_json(job.output, content(job))
