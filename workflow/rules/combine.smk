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
        command("gibbscert.methods.shared.combine", "--certificates {input.certificates:q}")
