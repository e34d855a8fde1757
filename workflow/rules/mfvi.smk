from gibbscert.methods.mfvi import spec as mfvi

TRAIN = Directives(SITE, mfvi.Train)
EVALUATE = Directives(SITE, mfvi.Evaluate)
TRAIN_WEIGHTED = Directives(SITE, mfvi.TrainWeighted)
EVALUATE_WEIGHTED = Directives(SITE, mfvi.EvaluateWeighted)
CERTIFY_MFVI = Directives(SITE, mfvi.Certify)


rule mfvi_train:
    """Train the mean-field posterior."""
    input:
        rows=TRAIN.input("rows"),
        prior=TRAIN.input("prior"),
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
        command("gibbscert.methods.mfvi.train", "--rows {input.rows:q} --prior {input.prior:q}")


rule mfvi_evaluate:
    """The losses of Monte Carlo draws from the mean-field posterior."""
    input:
        rows=EVALUATE.input("rows"),
        prior=EVALUATE.input("prior"),
        posterior=EVALUATE.input("posterior"),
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
        command(
            "gibbscert.methods.mfvi.evaluate",
            "--rows {input.rows:q} --prior {input.prior:q} --posterior {input.posterior:q}",
        )


rule mfvi_weighted:
    """Train a mean-field posterior whose KL weight is chosen for the 0-1 certificate."""
    input:
        rows=TRAIN_WEIGHTED.input("rows"),
        prior=TRAIN_WEIGHTED.input("prior"),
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
        command("gibbscert.methods.mfvi.weighted", "--rows {input.rows:q} --prior {input.prior:q}")


rule mfvi_weighted_evaluate:
    """The losses of fresh Monte Carlo draws from the weighted posterior."""
    input:
        rows=EVALUATE_WEIGHTED.input("rows"),
        prior=EVALUATE_WEIGHTED.input("prior"),
        posterior=EVALUATE_WEIGHTED.input("posterior"),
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
        command(
            "gibbscert.methods.mfvi.evaluate",
            "--rows {input.rows:q} --prior {input.prior:q} --posterior {input.posterior:q}",
        )


rule certify_mfvi:
    """Certificates for the mean-field posteriors."""
    input:
        rows=CERTIFY_MFVI.input("rows"),
        prior=CERTIFY_MFVI.input("prior"),
        evaluation=CERTIFY_MFVI.input("evaluation"),
        weighted=CERTIFY_MFVI.input("weighted"),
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
        command(
            "gibbscert.methods.mfvi.certify",
            "--rows {input.rows:q} --prior {input.prior:q} --evaluation {input.evaluation:q}",
            "--weighted {input.weighted:q}",
        )
