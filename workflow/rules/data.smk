rule data:
    """The raw rows, and how to preprocess them."""
    output:
        "results/{experiment}/data.h5",
    log:
        "results/{experiment}/logs/data.log",
    cache: True
    conda:
        CPU_ENV
    threads: threads_of("data")
    resources:
        mem_mb=needs("data", "mem_mb"),
        runtime=needs("data", "runtime"),
    params:
        job=data_job,
    shell:
        COMMAND


rule features:
    """A fixed feature map of every row."""
    input:
        "results/{experiment}/data.h5",
    output:
        "results/{experiment}/features.h5",
    log:
        "results/{experiment}/logs/features.log",
    cache: True
    conda:
        CPU_ENV
    threads: threads_of("features")
    resources:
        mem_mb=needs("features", "mem_mb"),
        runtime=needs("features", "runtime"),
    params:
        job=job("features"),
    shell:
        COMMAND


rule prior:
    """The network and prior that all methods share, chosen among candidates if there are any."""
    input:
        rows,
    output:
        "results/{experiment}/prior.h5",
    log:
        "results/{experiment}/logs/prior.log",
    cache: True
    conda:
        DEVICE_ENV
    threads: threads_of("prior")
    resources:
        mem_mb=needs("prior", "mem_mb"),
        runtime=needs("prior", "runtime"),
        gpu=needs("prior", "gpu"),
    params:
        job=prior_job,
    shell:
        COMMAND
