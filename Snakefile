# gibbscert: risk certificates for neural networks. docs/workflow.md lists the targets.

from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

if Path("config/config.yaml").is_file():

    configfile: "config/config.yaml"


include: "workflow/rules/common.smk"


# The default, by coming first: `default_target` would override a workflow that imports this one.
rule all:
    input:
        catalogue.certificates(CONFIG),
        expand("results/tables/{name}.csv", name=catalogue.TABLES),
        "results/report.html",


include: "workflow/rules/data.smk"
include: "workflow/rules/sample.smk"
include: "workflow/rules/diagnose.smk"
include: "workflow/rules/certify.smk"
include: "workflow/rules/studies.smk"
include: "workflow/rules/report.smk"


report: "workflow/report/workflow.rst"


rule thesis:
    """Everything, side studies included."""
    input:
        rules.all.input,
        rules.toy.input,
        rules.sweeps.input,


onstart:
    check_before_start()


onsuccess:
    print_summaries()
