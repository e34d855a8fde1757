from gibbscert.methods.annealed import spec as annealed

PILOT = Directives(SITE, annealed.Pilot)
PATH = Directives(SITE, annealed.CertifiedPath)
CERTIFY_ANNEALED = Directives(SITE, annealed.Certify)


rule pilot:
    """Fix the schedule, step sizes and metric of the annealed paths."""
    input:
        rows=PILOT.input("rows"),
        prior=PILOT.input("prior"),
    output:
        PILOT.outputs,
    log:
        PILOT.log,
    cache: True
    retries: PILOT.retries
    conda:
        DEVICE_ENV
    threads: PILOT.threads
    resources:
        **PILOT.resources,
    params:
        **PILOT.params,
    shell:
        command("gibbscert.methods.annealed.pilot", "--rows {input.rows:q} --prior {input.prior:q}")


rule path:
    """One certified path."""
    input:
        rows=PATH.input("rows"),
        prior=PATH.input("prior"),
        pilot=PATH.input("pilot"),
    output:
        PATH.outputs,
    log:
        PATH.log,
    cache: True
    retries: PATH.retries
    conda:
        DEVICE_ENV
    threads: PATH.threads
    resources:
        **PATH.resources,
    params:
        **PATH.params,
    shell:
        command(
            "gibbscert.methods.annealed.path",
            "--rows {input.rows:q} --prior {input.prior:q} --pilot {input.pilot:q}",
        )


rule certify_annealed:
    """The best network on the paths, and its certificate once it is checked as delivered."""
    input:
        rows=CERTIFY_ANNEALED.input("rows"),
        prior=CERTIFY_ANNEALED.input("prior"),
        data=CERTIFY_ANNEALED.input("data"),
        pilot=CERTIFY_ANNEALED.input("pilot"),
        paths=CERTIFY_ANNEALED.input("paths"),
    output:
        CERTIFY_ANNEALED.outputs,
    log:
        CERTIFY_ANNEALED.log,
    conda:
        CPU_ENV
    resources:
        **CERTIFY_ANNEALED.resources,
    params:
        **CERTIFY_ANNEALED.params,
    shell:
        command(
            "gibbscert.methods.annealed.certify",
            "--rows {input.rows:q} --prior {input.prior:q} --data {input.data:q}",
            "--pilot {input.pilot:q} --paths {input.paths:q}",
        )
