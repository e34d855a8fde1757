rule diagnostics:
    """Summarise and check the chains at every β."""
    input:
        all_chains,
    output:
        "results/{experiment}/diagnostics.json",
    log:
        "results/{experiment}/logs/diagnostics.log",
    localrule: True
    conda:
        CPU_ENV
    params:
        job=job("diagnostics"),
    shell:
        COMMAND


checkpoint ladder:
    """The nodes for `betas: auto`."""
    input:
        "results/{experiment}/annealed/pilot.h5",
    output:
        "results/{experiment}/ladder.json",
    log:
        "results/{experiment}/logs/ladder.log",
    localrule: True
    conda:
        CPU_ENV
    params:
        job=job("ladder"),
    shell:
        COMMAND
