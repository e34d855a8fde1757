usage:
  desc: |
    The workflow imports the gibbscert package, so install it beside Snakemake first:
    run `pip install .` in a clone. `--config run=digits` is a demo that needs no download.
  software-stack-deployment:
    conda: true
    apptainer: false
    apptainer+conda: false
  report: true
