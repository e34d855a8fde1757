from gibbscert.methods.annealed import spec as annealed

PILOT = Directives(SITE, annealed.AnnealedPilot)


rule pilot:
    """Write annealed/pilot.h5: the schedule, step sizes and metric of the annealed paths."""
    input:
        **PILOT.inputs("rows", "prior"),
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
        command("gibbscert.methods.annealed.pilot")


BATCH = Directives(SITE, annealed.Batch)


rule path_batch:
    """Write annealed/batches/batch_<k>.h5: several paths at once, if `anneal.batch` asks for it."""
    input:
        **BATCH.inputs("rows", "prior", "pilot"),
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
        command("gibbscert.methods.annealed.batch")


PATH = Directives(SITE, annealed.CertifiedPath)


rule path:
    """Write annealed/paths/path_<k>.h5, by gibbscert.methods.annealed.path, or unbatch out of a batch."""
    input:
        **PATH.inputs("rows", "prior", "pilot", "batch"),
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
        command("{params.script}")


CERTIFY_ANNEALED = Directives(SITE, annealed.CertifyAnnealed)


rule certify_annealed:
    """Write annealed/certificate.json, for the best network on the paths, and that network."""
    input:
        **CERTIFY_ANNEALED.inputs("rows", "prior", "data", "pilot", "paths"),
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
        command("gibbscert.methods.annealed.certify")
