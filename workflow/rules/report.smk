rule tables:
    """Write the tables of the thesis, with the published figures beside ours."""
    input:
        certificates=catalogue.certificates(CONFIG),
    output:
        [report(f"results/tables/{name}.csv", category="Tables") for name in catalogue.TABLES],
        expand("results/tables/{name}.{suffix}", name=catalogue.TABLES, suffix=["md", "tex"]),
    log:
        "results/logs/tables.log",
    localrule: True
    conda:
        CPU_ENV
    params:
        **SITE.params("gibbscert.methods.reports.tables"),
    shell:
        command("{params.script}")


rule figure:
    """Draw one figure."""
    input:
        results=figure_inputs,
    output:
        report("results/figures/{figure}.png", category="Figures"),
        "results/figures/{figure}.pdf",
    log:
        "results/logs/figure_{figure}.log",
    localrule: True
    conda:
        CPU_ENV
    params:
        **SITE.params(
            "gibbscert.methods.reports.figure",
            lambda wildcards: catalogue.figure_settings(CONFIG, wildcards.figure),
        ),
    shell:
        command("{params.script}")


rule figures:
    input:
        figure_files(catalogue.figures(CONFIG)),


rule report:
    """Write report.html, a single page that opens offline."""
    input:
        certificates=catalogue.certificates(CONFIG),
        diagnostics=catalogue.diagnostics(CONFIG),
        figures=rules.figures.input,
    output:
        report("results/report.html", category="Summary"),
    log:
        "results/logs/report.log",
    localrule: True
    conda:
        CPU_ENV
    params:
        **SITE.params("gibbscert.methods.reports.page"),
    shell:
        command("{params.script}")
