from gibbscert.methods.mfvi import spec as mfvi

TRAIN = Directives(SITE, mfvi.TrainMfvi)


rule mfvi_train:
    """Write mfvi/posterior.h5: the trained mean-field posterior."""
    input:
        **TRAIN.inputs("rows", "prior"),
    output:
        TRAIN.outputs,
    log:
        TRAIN.log,
    cache: True
    retries: TRAIN.retries
    conda:
        device_env
    threads: TRAIN.threads
    resources:
        **TRAIN.resources,
    params:
        **TRAIN.params,
    shell:
        command("gibbscert.methods.mfvi.train")


EVALUATE = Directives(SITE, mfvi.Evaluate)


rule mfvi_evaluate:
    """Write mfvi/evaluation.h5: the losses of Monte Carlo draws from the mean-field posterior."""
    input:
        **EVALUATE.inputs("rows", "prior", "posterior"),
    output:
        EVALUATE.outputs,
    log:
        EVALUATE.log,
    cache: True
    retries: EVALUATE.retries
    conda:
        device_env
    threads: EVALUATE.threads
    resources:
        **EVALUATE.resources,
    params:
        **EVALUATE.params,
    shell:
        command("gibbscert.methods.mfvi.evaluate")


TRAIN_WEIGHTED = Directives(SITE, mfvi.TrainWeighted)


rule mfvi_weighted:
    """Write mfvi/weighted/posterior.h5, whose KL weight is chosen for the 0-1 certificate."""
    input:
        **TRAIN_WEIGHTED.inputs("rows", "prior"),
    output:
        TRAIN_WEIGHTED.outputs,
    log:
        TRAIN_WEIGHTED.log,
    cache: True
    retries: TRAIN_WEIGHTED.retries
    conda:
        device_env
    threads: TRAIN_WEIGHTED.threads
    resources:
        **TRAIN_WEIGHTED.resources,
    params:
        **TRAIN_WEIGHTED.params,
    shell:
        command("gibbscert.methods.mfvi.weighted")


EVALUATE_WEIGHTED = Directives(SITE, mfvi.EvaluateWeighted)


rule mfvi_weighted_evaluate:
    """Write mfvi/weighted/evaluation.h5: the losses of fresh draws from the weighted posterior."""
    input:
        **EVALUATE_WEIGHTED.inputs("rows", "prior", "posterior"),
    output:
        EVALUATE_WEIGHTED.outputs,
    log:
        EVALUATE_WEIGHTED.log,
    cache: True
    retries: EVALUATE_WEIGHTED.retries
    conda:
        device_env
    threads: EVALUATE_WEIGHTED.threads
    resources:
        **EVALUATE_WEIGHTED.resources,
    params:
        **EVALUATE_WEIGHTED.params,
    shell:
        command("gibbscert.methods.mfvi.evaluate")


CERTIFY_MFVI = Directives(SITE, mfvi.CertifyMfvi)


rule certify_mfvi:
    """Write mfvi/certificate.json: the certificates of the mean-field posteriors."""
    input:
        **CERTIFY_MFVI.inputs("rows", "prior", "evaluation", "weighted"),
    output:
        CERTIFY_MFVI.outputs,
    log:
        CERTIFY_MFVI.log,
    localrule: True
    conda:
        CPU_ENV
    params:
        **CERTIFY_MFVI.params,
    shell:
        command("gibbscert.methods.mfvi.certify")
