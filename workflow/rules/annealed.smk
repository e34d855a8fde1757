from gibbscert.methods.annealed import spec as annealed

PILOT = Directives(SITE, annealed.Pilot)
BATCH = Directives(SITE, annealed.Batch)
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
        device_env
    threads: PILOT.threads
    resources:
        **PILOT.resources,
    params:
        **PILOT.params,
    shell:
        command("gibbscert.methods.annealed.pilot", "--rows {input.rows:q} --prior {input.prior:q}")


rule path_batch:
    """Several certified paths at once, where `anneal.batch` asks for it."""
    input:
        rows=BATCH.input("rows"),
        prior=BATCH.input("prior"),
        pilot=BATCH.input("pilot"),
    output:
        BATCH.outputs,
    log:
        BATCH.log,
    cache: True
    retries: BATCH.retries
    conda:
        device_env
    threads: BATCH.threads
    resources:
        **BATCH.resources,
    params:
        **BATCH.params,
    shell:
        command(
            "gibbscert.methods.annealed.batch",
            "--rows {input.rows:q} --prior {input.prior:q} --pilot {input.pilot:q}",
        )


rule path:
    """One certified path, by gibbscert.methods.annealed.path, or by unbatch out of its batch."""
    input:
        rows=PATH.input("rows"),
        prior=PATH.input("prior"),
        pilot=PATH.input("pilot"),
        batch=PATH.input("batch"),
    output:
        PATH.outputs,
    log:
        PATH.log,
    cache: True
    retries: PATH.retries
    conda:
        device_env
    threads: PATH.threads
    resources:
        **PATH.resources,
    params:
        **PATH.params,
    shell:
        command(
            "{params.script}",
            "--rows {input.rows:q} --prior {input.prior:q} --pilot {input.pilot:q}",
            "--batch {input.batch:q}",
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
