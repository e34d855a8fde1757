rule chains:
    """HMC at one β, its chains batched."""
    input:
        rows,
        "results/{experiment}/prior.h5",
    output:
        "results/{experiment}/chains/beta_{beta}.h5",
    log:
        "results/{experiment}/logs/chains_{beta}.log",
    cache: True
    conda:
        DEVICE_ENV
    threads: threads_of("chains")
    resources:
        mem_mb=needs("chains", "mem_mb"),
        runtime=needs("chains", "runtime"),
        gpu=needs("chains", "gpu"),
    params:
        job=job("chains", chain_settings),
    shell:
        COMMAND


rule mfvi_train:
    """Train the mean-field posterior."""
    input:
        rows,
        "results/{experiment}/prior.h5",
    output:
        "results/{experiment}/mfvi/posterior.h5",
    log:
        "results/{experiment}/logs/mfvi_train.log",
    cache: True
    conda:
        DEVICE_ENV
    threads: threads_of("mfvi_train")
    resources:
        mem_mb=needs("mfvi_train", "mem_mb"),
        runtime=needs("mfvi_train", "runtime"),
        gpu=needs("mfvi_train", "gpu"),
    params:
        job=job("mfvi_train"),
    shell:
        COMMAND


rule mfvi_evaluate:
    """The losses of Monte Carlo draws from the mean-field posterior."""
    input:
        rows,
        "results/{experiment}/prior.h5",
        "results/{experiment}/mfvi/posterior.h5",
    output:
        "results/{experiment}/mfvi/evaluation.h5",
    log:
        "results/{experiment}/logs/mfvi_evaluate.log",
    cache: True
    conda:
        DEVICE_ENV
    threads: threads_of("mfvi_evaluate")
    resources:
        mem_mb=needs("mfvi_evaluate", "mem_mb"),
        runtime=needs("mfvi_evaluate", "runtime"),
        gpu=needs("mfvi_evaluate", "gpu"),
    params:
        job=job("mfvi_evaluate"),
    shell:
        COMMAND


rule mfvi_weighted:
    """Train a mean-field posterior whose KL weight is chosen for the 0-1 certificate."""
    input:
        rows,
        "results/{experiment}/prior.h5",
    output:
        "results/{experiment}/mfvi/weighted/posterior.h5",
    log:
        "results/{experiment}/logs/mfvi_weighted.log",
    cache: True
    conda:
        DEVICE_ENV
    threads: threads_of("mfvi_weighted")
    resources:
        mem_mb=needs("mfvi_weighted", "mem_mb"),
        runtime=needs("mfvi_weighted", "runtime"),
        gpu=needs("mfvi_weighted", "gpu"),
    params:
        job=job("mfvi_weighted"),
    shell:
        COMMAND


rule mfvi_weighted_evaluate:
    """The losses of fresh Monte Carlo draws from the weighted posterior."""
    input:
        rows,
        "results/{experiment}/prior.h5",
        "results/{experiment}/mfvi/weighted/posterior.h5",
    output:
        "results/{experiment}/mfvi/weighted/evaluation.h5",
    log:
        "results/{experiment}/logs/mfvi_weighted_evaluate.log",
    cache: True
    conda:
        DEVICE_ENV
    threads: threads_of("mfvi_evaluate")
    resources:
        mem_mb=needs("mfvi_evaluate", "mem_mb"),
        runtime=needs("mfvi_evaluate", "runtime"),
        gpu=needs("mfvi_evaluate", "gpu"),
    params:
        job=job("mfvi_evaluate"),
    shell:
        COMMAND


rule pilot:
    """Fix the schedule, step sizes and metric of the annealed paths."""
    input:
        rows,
        "results/{experiment}/prior.h5",
    output:
        "results/{experiment}/annealed/pilot.h5",
    log:
        "results/{experiment}/logs/pilot.log",
    cache: True
    conda:
        DEVICE_ENV
    threads: threads_of("pilot")
    resources:
        mem_mb=needs("pilot", "mem_mb"),
        runtime=needs("pilot", "runtime"),
        gpu=needs("pilot", "gpu"),
    params:
        job=job("pilot"),
    shell:
        COMMAND


rule path:
    """One certified path."""
    input:
        rows,
        "results/{experiment}/prior.h5",
        "results/{experiment}/annealed/pilot.h5",
    output:
        "results/{experiment}/annealed/paths/path_{number}.h5",
    log:
        "results/{experiment}/logs/path_{number}.log",
    cache: True
    conda:
        DEVICE_ENV
    threads: threads_of("path")
    resources:
        mem_mb=needs("path", "mem_mb"),
        runtime=needs("path", "runtime"),
        gpu=needs("path", "gpu"),
    params:
        job=job("path", path_settings),
    shell:
        COMMAND
