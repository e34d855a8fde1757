rule tables:
    """The tables of the thesis, with the published figures beside ours."""
    input:
        catalogue.certificates(CONFIG),
    output:
        [report(f"results/tables/{name}.csv", category="Tables") for name in catalogue.TABLES],
        expand("results/tables/{name}.{suffix}", name=catalogue.TABLES, suffix=["md", "tex"]),
    log:
        "results/logs/tables.log",
    localrule: True
    conda:
        CPU_ENV
    params:
        job=job("tables", lambda wildcards: {}),
    shell:
        COMMAND


rule figure:
    """One figure."""
    input:
        figure_inputs,
    output:
        report("results/figures/{figure}.png", category="Figures"),
        "results/figures/{figure}.pdf",
    log:
        "results/logs/figure_{figure}.log",
    localrule: True
    conda:
        CPU_ENV
    params:
        job=job("figure", lambda wildcards: catalogue.figure_settings(CONFIG, wildcards.figure)),
    shell:
        COMMAND


rule figures:
    input:
        figure_files(catalogue.figures(CONFIG)),


rule report:
    """One page that opens offline."""
    input:
        catalogue.certificates(CONFIG),
        catalogue.diagnostics(CONFIG),
        rules.figures.input,
    output:
        report("results/report.html", category="Summary"),
    log:
        "results/logs/report.log",
    localrule: True
    conda:
        CPU_ENV
    params:
        job=job("report", lambda wildcards: {}),
    shell:
        COMMAND
