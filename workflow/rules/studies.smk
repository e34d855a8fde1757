rule toy_problem:
    """Run HMC and mean-field variational inference on the two-dimensional toy problem."""
    output:
        "results/toy/toy.h5",
    log:
        "results/logs/toy.log",
    localrule: True
    conda:
        CPU_ENV
    params:
        **SITE.params(
            "gibbscert.methods.reports.toy",
            lambda wildcards: json.dumps({"seed": CONFIG.study.seed}),
        ),
    shell:
        command("{params.script}")


rule toy:
    input:
        figure_files(catalogue.TOY_FIGURES),


rule free_energy:
    input:
        figure_files(catalogue.free_energy_figures(CONFIG)),


rule gather_sweep:
    """Gather a sweep's results, with one row for each combination of its values."""
    input:
        points=sweep_inputs,
    output:
        "results/sweeps/{sweep}/sweep.json",
    log:
        "results/logs/sweep_{sweep}.log",
    localrule: True
    conda:
        CPU_ENV
    params:
        **SITE.params(
            "gibbscert.methods.reports.sweep",
            lambda wildcards: catalogue.sweep_settings(CONFIG, wildcards.sweep),
        ),
    shell:
        command("{params.script}")


rule tabulate_sweep:
    """Write the rows of a sweep as a table."""
    input:
        sweep="results/sweeps/{sweep}/sweep.json",
    output:
        multiext("results/tables/sweep_{sweep}", ".csv", ".md", ".tex"),
    log:
        "results/logs/table_sweep_{sweep}.log",
    localrule: True
    conda:
        CPU_ENV
    params:
        **SITE.params("gibbscert.methods.reports.sweep_table"),
    shell:
        command("{params.script}")


rule sweeps:
    input:
        [sweep_files(name) for name in CONFIG.sweeps],


for sweep_name in CONFIG.sweeps:

    rule:
        name:
            f"sweep_{sweep_name}"
        input:
            sweep_files(sweep_name),
