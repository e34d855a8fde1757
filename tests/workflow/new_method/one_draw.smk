from gibbscert.methods.one_draw import spec as one_draw

DRAW = Directives(SITE, one_draw.Draw)


rule draw:
    """Write one_draw/losses.h5: the losses of one draw from the prior."""
    input:
        **DRAW.inputs("rows", "prior"),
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
        command("gibbscert.methods.one_draw.draw")


CERTIFY_DRAW = Directives(SITE, one_draw.CertifyDraw)


rule certify_draw:
    """Write one_draw/certificate.json: the certificate of that draw."""
    input:
        **CERTIFY_DRAW.inputs("rows", "prior", "losses"),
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
        command("gibbscert.methods.one_draw.certify")
