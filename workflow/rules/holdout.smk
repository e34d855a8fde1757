from gibbscert.methods.holdout import spec as holdout

TRAIN_HOLDOUT = Directives(SITE, holdout.TrainHoldout)


rule train_holdout:
    """Write holdout/trained.h5: a split of the rows, and a network trained on the first part."""
    input:
        **TRAIN_HOLDOUT.inputs("rows"),
    output:
        TRAIN_HOLDOUT.outputs,
    log:
        TRAIN_HOLDOUT.log,
    cache: True
    retries: TRAIN_HOLDOUT.retries
    conda:
        device_env
    resources:
        **TRAIN_HOLDOUT.resources,
    params:
        **TRAIN_HOLDOUT.params,
    shell:
        command("gibbscert.methods.holdout.train")


CERTIFY_HOLDOUT = Directives(SITE, holdout.CertifyHoldout)


rule certify_holdout:
    """Write holdout/certificate.json: the binomial bound from the held-out rows."""
    input:
        **CERTIFY_HOLDOUT.inputs("rows", "prior", "data"),
    output:
        CERTIFY_HOLDOUT.outputs,
    log:
        CERTIFY_HOLDOUT.log,
    conda:
        CPU_ENV
    resources:
        **CERTIFY_HOLDOUT.resources,
    params:
        **CERTIFY_HOLDOUT.params,
    shell:
        command("gibbscert.methods.holdout.certify")
