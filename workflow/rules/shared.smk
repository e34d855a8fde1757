from gibbscert.methods.shared import spec as shared

DATA = Directives(SITE, shared.Data)


rule data:
    """Write data.h5, the raw rows, by gibbscert.methods.shared.data, or own_data for a user's files."""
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


FEATURES = Directives(SITE, shared.Features)


rule features:
    """Write features.h5: a fixed feature map or a pretrained encoder, applied to every row."""
    input:
        **FEATURES.inputs("rows"),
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
        command("gibbscert.methods.shared.features")


LEARN = Directives(SITE, shared.Learn)


rule learn_prior:
    """Write learnt.h5: the prior's mean, trained on the rows that data.h5 sets aside for it."""
    input:
        **LEARN.inputs("rows"),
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
        command("gibbscert.methods.shared.learn_prior")


PRIOR = Directives(SITE, shared.PriorStage)


rule prior:
    """Write prior.h5, the network and prior, by gibbscert.methods.shared.prior, or search if there are several."""
    input:
        **PRIOR.inputs("rows", "learnt"),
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
        command("{params.script}")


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
