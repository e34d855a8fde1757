rule certify_gibbs:
    """Estimates for the Gibbs posterior, by thermodynamic integration."""
    input:
        rows,
        "results/{experiment}/prior.h5",
        "results/{experiment}/diagnostics.json",
    output:
        "results/{experiment}/gibbs/certificate.json",
    log:
        "results/{experiment}/logs/certify_gibbs.log",
    localrule: True
    conda:
        CPU_ENV
    params:
        job=job("certify_gibbs", certificate_settings("gibbs")),
    shell:
        COMMAND


rule certify_mfvi:
    """Certificates for the mean-field posterior."""
    input:
        rows,
        "results/{experiment}/prior.h5",
        mfvi_evaluations,
    output:
        "results/{experiment}/mfvi/certificate.json",
    log:
        "results/{experiment}/logs/certify_mfvi.log",
    localrule: True
    conda:
        CPU_ENV
    params:
        job=job("certify_mfvi", certificate_settings("mfvi")),
    shell:
        COMMAND


rule certify_annealed:
    """The best network on the paths, and its certificate once it is checked as delivered."""
    input:
        rows,
        "results/{experiment}/prior.h5",
        "results/{experiment}/annealed/pilot.h5",
        all_paths,
    output:
        "results/{experiment}/annealed/certificate.json",
        "results/{experiment}/annealed/network.h5",
    log:
        "results/{experiment}/logs/certify_annealed.log",
    conda:
        CPU_ENV
    resources:
        mem_mb=needs("certify_annealed", "mem_mb"),
        runtime=needs("certify_annealed", "runtime"),
    params:
        job=job("certify_annealed", certificate_settings("annealed")),
    shell:
        COMMAND


rule certificate:
    """All methods together, with their comparison."""
    input:
        method_certificates,
    output:
        "results/{experiment}/certificate.json",
    log:
        "results/{experiment}/logs/certificate.log",
    localrule: True
    conda:
        CPU_ENV
    params:
        job=job("combine", certificate_settings(None)),
    shell:
        COMMAND
