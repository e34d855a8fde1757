from gibbscert.methods.shared import spec as shared

DATA = Directives(SITE, shared.Data)
FEATURES = Directives(SITE, shared.Features)
LEARN = Directives(SITE, shared.Learn)
PRIOR = Directives(SITE, shared.Prior)


rule data:
    """The raw rows, by gibbscert.methods.shared.data, or by own_data for a user's files."""
    output:
        DATA.outputs,
    log:
        DATA.log,
    cache: True
    conda:
        CPU_ENV
    resources:
        **DATA.resources,
    params:
        **DATA.params,
    shell:
        command("{params.script}")


rule features:
    """A fixed feature map or a pretrained encoder, applied to every row."""
    input:
        rows=FEATURES.input("rows"),
    output:
        FEATURES.outputs,
    log:
        FEATURES.log,
    cache: True
    conda:
        device_env
    threads: FEATURES.threads
    resources:
        **FEATURES.resources,
    params:
        **FEATURES.params,
    shell:
        command("gibbscert.methods.shared.features", "--rows {input.rows:q}")


rule learn_prior:
    """Train the prior's mean on the rows that data.h5 sets aside for it."""
    input:
        rows=LEARN.input("rows"),
    output:
        LEARN.outputs,
    log:
        LEARN.log,
    cache: True
    retries: LEARN.retries
    conda:
        device_env
    resources:
        **LEARN.resources,
    params:
        **LEARN.params,
    shell:
        command("gibbscert.methods.shared.learn_prior", "--rows {input.rows:q}")


rule prior:
    """The network and prior, by gibbscert.methods.shared.prior, or by search among several designs."""
    input:
        rows=PRIOR.input("rows"),
        learnt=PRIOR.input("learnt"),
    output:
        PRIOR.outputs,
    log:
        PRIOR.log,
    cache: True
    retries: PRIOR.retries
    conda:
        device_env
    threads: PRIOR.threads
    resources:
        **PRIOR.resources,
    params:
        **PRIOR.params,
    shell:
        command("{params.script}", "--rows {input.rows:q} --learnt {input.learnt:q}")
