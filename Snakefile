# The entry point in a checkout. The workflow itself is workflow/Snakefile.


include: "workflow/Snakefile"


# Snakemake takes no default target from an included file.
rule gibbscert_default:
    input:
        rules.all.input,
