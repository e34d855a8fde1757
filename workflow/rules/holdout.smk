from gibbscert.methods.holdout import spec as holdout

TRAIN_HOLDOUT = Directives(SITE, holdout.Train)
CERTIFY_HOLDOUT = Directives(SITE, holdout.Certify)


rule train_holdout:
    """Split the rows, and choose and train a network on the first part."""
    input:
        rows=TRAIN_HOLDOUT.input("rows"),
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
        command("gibbscert.methods.holdout.train", "--rows {input.rows:q}")


rule certify_holdout:
    """The binomial bound from the held-out rows, for the network as delivered."""
    input:
        rows=CERTIFY_HOLDOUT.input("rows"),
        prior=CERTIFY_HOLDOUT.input("prior"),
        data=CERTIFY_HOLDOUT.input("data"),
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
        command(
            "gibbscert.methods.holdout.certify",
            "--rows {input.rows:q} --prior {input.prior:q} --data {input.data:q}",
        )
