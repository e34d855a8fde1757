from gibbscert.methods.gibbs import spec as gibbs

LADDER = Directives(SITE, gibbs.Ladder)
CHAINS = Directives(SITE, gibbs.Chains)
DIAGNOSTICS = Directives(
    SITE, gibbs.Diagnostics, lambda wildcards: checkpoints.ladder.get(**wildcards)
)
CERTIFY_GIBBS = Directives(SITE, gibbs.Certify)


checkpoint ladder:
    """The nodes for `betas: auto`."""
    input:
        pilot=LADDER.input("pilot"),
    output:
        LADDER.outputs,
    log:
        LADDER.log,
    localrule: True
    conda:
        CPU_ENV
    params:
        **LADDER.params,
    shell:
        command("gibbscert.methods.gibbs.ladder", "--pilot {input.pilot:q}")


rule chains:
    """HMC at one β, its chains batched."""
    input:
        rows=CHAINS.input("rows"),
        prior=CHAINS.input("prior"),
    output:
        CHAINS.outputs,
    log:
        CHAINS.log,
    cache: True
    retries: CHAINS.retries
    conda:
        device_env
    threads: CHAINS.threads
    resources:
        **CHAINS.resources,
    params:
        **CHAINS.params,
    shell:
        command("gibbscert.methods.gibbs.chains", "--rows {input.rows:q} --prior {input.prior:q}")


rule diagnostics:
    """Summarise and check the chains at every β."""
    input:
        chains=DIAGNOSTICS.input("chains"),
    output:
        DIAGNOSTICS.outputs,
    log:
        DIAGNOSTICS.log,
    localrule: True
    conda:
        CPU_ENV
    params:
        **DIAGNOSTICS.params,
    shell:
        command("gibbscert.methods.gibbs.diagnostics", "--chains {input.chains:q}")


rule certify_gibbs:
    """Estimates for the Gibbs posterior, by thermodynamic integration."""
    input:
        rows=CERTIFY_GIBBS.input("rows"),
        prior=CERTIFY_GIBBS.input("prior"),
        diagnostics=CERTIFY_GIBBS.input("diagnostics"),
    output:
        CERTIFY_GIBBS.outputs,
    log:
        CERTIFY_GIBBS.log,
    localrule: True
    conda:
        CPU_ENV
    params:
        **CERTIFY_GIBBS.params,
    shell:
        command(
            "gibbscert.methods.gibbs.certify",
            "--rows {input.rows:q} --prior {input.prior:q} --diagnostics {input.diagnostics:q}",
        )
