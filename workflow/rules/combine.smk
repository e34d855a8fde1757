COMBINE = Directives(SITE, shared.Combine)


rule certificate:
    """All methods together, with their comparison."""
    input:
        certificates=COMBINE.input("certificates"),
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
        command("gibbscert.stages.combine", "--certificates {input.certificates:q}")
