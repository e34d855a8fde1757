from gibbscert.methods.one_draw import spec as one_draw

DRAW = Directives(SITE, one_draw.Draw)
CERTIFY_DRAW = Directives(SITE, one_draw.Certify)


rule draw:
    """The losses of one draw from the prior."""
    input:
        rows=DRAW.input("rows"),
        prior=DRAW.input("prior"),
    output:
        DRAW.outputs,
    log:
        DRAW.log,
    cache: True
    conda:
        CPU_ENV
    resources:
        **DRAW.resources,
    params:
        **DRAW.params,
    shell:
        command("gibbscert.methods.one_draw.draw", "--rows {input.rows:q} --prior {input.prior:q}")


rule certify_draw:
    """Its certificate."""
    input:
        rows=CERTIFY_DRAW.input("rows"),
        prior=CERTIFY_DRAW.input("prior"),
        losses=CERTIFY_DRAW.input("losses"),
    output:
        CERTIFY_DRAW.outputs,
    log:
        CERTIFY_DRAW.log,
    localrule: True
    conda:
        CPU_ENV
    params:
        **CERTIFY_DRAW.params,
    shell:
        command(
            "gibbscert.methods.one_draw.certify",
            "--rows {input.rows:q} --prior {input.prior:q} --losses {input.losses:q}",
        )
