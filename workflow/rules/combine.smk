COMBINE = Directives(SITE, shared.Combine)


rule certificate:
    """Write certificate.json: all methods together, with their comparison."""
    input:
        **COMBINE.inputs("certificates"),
    output:
        COMBINE.outputs,
    log:
        COMBINE.log,
    localrule: True
    conda:
        CPU_ENV
    params:
        **COMBINE.params,
    shell:
        command("gibbscert.methods.shared.combine")
