from gibbscert.methods.gibbs import spec as gibbs

LADDER = Directives(SITE, gibbs.Ladder)
CHAINS = Directives(SITE, gibbs.Chains)
AFTER_LADDER = {"checkpoint": lambda wildcards: checkpoints.ladder.get(**wildcards)}
DIAGNOSTICS = Directives(SITE, gibbs.Diagnostics, **AFTER_LADDER)
GIBBS_PILOT = Directives(SITE, gibbs.Pilot)
FORWARD = Directives(SITE, gibbs.Forward)
BACKWARD = Directives(SITE, gibbs.Backward)
CERTIFY_GIBBS = Directives(SITE, gibbs.Certify, **AFTER_LADDER)
BOTH_SIDES = Directives(SITE, gibbs.BothSides)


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


rule gibbs_pilot:
    """Fix the plan of the paths that bound -log Z."""
    input:
        rows=GIBBS_PILOT.input("rows"),
        prior=GIBBS_PILOT.input("prior"),
    output:
        GIBBS_PILOT.outputs,
    log:
        GIBBS_PILOT.log,
    cache: True
    retries: GIBBS_PILOT.retries
    conda:
        device_env
    threads: GIBBS_PILOT.threads
    resources:
        **GIBBS_PILOT.resources,
    params:
        **GIBBS_PILOT.params,
    shell:
        command(
            "gibbscert.methods.gibbs.pilot",
            "--rows {input.rows:q} --prior {input.prior:q}",
        )


rule forward_path:
    """From a prior draw up to β = 1: an upper limit of -log Z."""
    input:
        rows=FORWARD.input("rows"),
        prior=FORWARD.input("prior"),
        pilot=FORWARD.input("pilot"),
        chains=FORWARD.input("chains"),
    output:
        FORWARD.outputs,
    log:
        FORWARD.log,
    cache: True
    retries: FORWARD.retries
    conda:
        device_env
    threads: FORWARD.threads
    resources:
        **FORWARD.resources,
    params:
        **FORWARD.params,
    shell:
        command(
            "gibbscert.methods.gibbs.path",
            "--rows {input.rows:q} --prior {input.prior:q}",
            "--pilot {input.pilot:q} --chains {input.chains:q}",
        )


rule backward_path:
    """From a chain's last draw down to the prior: a lower limit of -log Z."""
    input:
        rows=BACKWARD.input("rows"),
        prior=BACKWARD.input("prior"),
        pilot=BACKWARD.input("pilot"),
        chains=BACKWARD.input("chains"),
    output:
        BACKWARD.outputs,
    log:
        BACKWARD.log,
    cache: True
    retries: BACKWARD.retries
    conda:
        device_env
    threads: BACKWARD.threads
    resources:
        **BACKWARD.resources,
    params:
        **BACKWARD.params,
    shell:
        command(
            "gibbscert.methods.gibbs.path",
            "--rows {input.rows:q} --prior {input.prior:q}",
            "--pilot {input.pilot:q} --chains {input.chains:q}",
        )


rule certify_gibbs:
    """Estimates for the drawn networks, and for the whole Gibbs posterior."""
    input:
        rows=CERTIFY_GIBBS.input("rows"),
        prior=CERTIFY_GIBBS.input("prior"),
        data=CERTIFY_GIBBS.input("data"),
        diagnostics=CERTIFY_GIBBS.input("diagnostics"),
        chains=CERTIFY_GIBBS.input("chains"),
        pilot=CERTIFY_GIBBS.input("pilot"),
        forward=CERTIFY_GIBBS.input("forward"),
    output:
        CERTIFY_GIBBS.outputs,
    log:
        CERTIFY_GIBBS.log,
    conda:
        CPU_ENV
    resources:
        **CERTIFY_GIBBS.resources,
    params:
        **CERTIFY_GIBBS.params,
    shell:
        command(
            "gibbscert.methods.gibbs.certify",
            "--rows {input.rows:q} --prior {input.prior:q}",
            "--data {input.data:q} --diagnostics {input.diagnostics:q}",
            "--chains {input.chains:q} --pilot {input.pilot:q}",
            "--forward {input.forward:q}",
        )


rule both_sides:
    """-log Z between its two limits, beside the ladder's integrals."""
    input:
        certificate=BOTH_SIDES.input("certificate"),
        chains=BOTH_SIDES.input("chains"),
        forward=BOTH_SIDES.input("forward"),
        backward=BOTH_SIDES.input("backward"),
    output:
        BOTH_SIDES.outputs,
    log:
        BOTH_SIDES.log,
    localrule: True
    conda:
        CPU_ENV
    params:
        **BOTH_SIDES.params,
    shell:
        command(
            "gibbscert.methods.gibbs.both_sides",
            "--certificate {input.certificate:q} --chains {input.chains:q}",
            "--forward {input.forward:q} --backward {input.backward:q}",
        )
