from gibbscert.methods.gibbs import spec as gibbs

LADDER = Directives(SITE, gibbs.Ladder)


checkpoint ladder:
    """Write ladder.json: the βs for `betas: auto`."""
    input:
        **LADDER.inputs("pilot"),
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
        command("gibbscert.methods.gibbs.ladder")


CHAINS = Directives(SITE, gibbs.Chains)


rule chains:
    """Write chains/beta_<β>.h5: HMC at one β, its chains batched."""
    input:
        **CHAINS.inputs("rows", "prior"),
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
        command("gibbscert.methods.gibbs.chains")


DIAGNOSTICS = Directives(SITE, gibbs.Diagnostics, checkpoint=chosen_ladder)


rule diagnostics:
    """Write diagnostics.json: a summary and a check of the chains at every β."""
    input:
        **DIAGNOSTICS.inputs("chains"),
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
        command("gibbscert.methods.gibbs.diagnostics")


GIBBS_PILOT = Directives(SITE, gibbs.GibbsPilot)


rule gibbs_pilot:
    """Write gibbs/pilot.h5: the plan of the paths that bound -log Z."""
    input:
        **GIBBS_PILOT.inputs("rows", "prior"),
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
        command("gibbscert.methods.gibbs.pilot")


FORWARD = Directives(SITE, gibbs.Forward)


rule forward_path:
    """Write gibbs/paths/forward_<k>.h5: a path from the prior to β = 1, for an upper limit of -log Z."""
    input:
        **FORWARD.inputs("rows", "prior", "pilot", "chains"),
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
        command("gibbscert.methods.gibbs.path")


BACKWARD = Directives(SITE, gibbs.Backward)


rule backward_path:
    """Write gibbs/paths/backward_<k>.h5: a path from a chain to the prior, for a lower limit of -log Z."""
    input:
        **BACKWARD.inputs("rows", "prior", "pilot", "chains"),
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
        command("gibbscert.methods.gibbs.path")


CERTIFY_GIBBS = Directives(SITE, gibbs.CertifyGibbs, checkpoint=chosen_ladder)


rule certify_gibbs:
    """Write gibbs/certificate.json: estimates for the drawn networks and the whole posterior."""
    input:
        **CERTIFY_GIBBS.inputs("rows", "prior", "data", "diagnostics", "chains", "pilot", "forward"),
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
        command("gibbscert.methods.gibbs.certify")


BOTH_SIDES = Directives(SITE, gibbs.BothSides)


rule both_sides:
    """Write gibbs/free_energy.json: -log Z between its two limits, beside the ladder's integrals."""
    input:
        **BOTH_SIDES.inputs("certificate", "chains", "forward", "backward"),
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
        command("gibbscert.methods.gibbs.both_sides")
