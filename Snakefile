# gibbscert: risk certificates for neural networks. docs/workflow.md lists the targets.

from pathlib import Path

from snakemake.utils import min_version

min_version("9.27")

if Path("config/config.yaml").is_file():

    configfile: "config/config.yaml"


include: "workflow/rules/common.smk"
include: "workflow/rules/data.smk"
include: "workflow/rules/sample.smk"
include: "workflow/rules/diagnose.smk"
include: "workflow/rules/certify.smk"


rule all:
    default_target: True
    input:
        expand("results/{experiment}/certificate.json", experiment=CONFIG.study.run),


onstart:
    check_device()


onsuccess:
    print_summaries()
