"""A shell for the pages in which the commands that take minutes are cut short.

Snakemake gets each of its commands as a dry run, which shows that the command is understood and
which files it would make. The result then comes from elsewhere:

    make demo       a finished run of `digits`, which the caller supplies
    MNIST           the certificate in benchmarks/recorded/
    tables, sweeps  the same jobs in this process, which spares each its own start-up

`certify` runs with fewer steps. The installation is left to tests/workflow/test_installed.py.
"""

import contextlib
import re
import shutil
from dataclasses import dataclass
from pathlib import Path

import yaml

from gibbscert.certificate.schema import read_certificate
from gibbscert.config.resolve import merged, resolve
from gibbscert.config.values import Section
from gibbscert.jobs.job import Job
from gibbscert.methods.reports import sweep, sweep_table, tables
from gibbscert.report.summary import summary
from gibbscert.run import catalogue
from gibbscert.run.pipeline import Pipeline
from tests.docs.pages import ROOT, shell

FEWER_STEPS = "--steps 20 --set search.steps=8 anneal.pilot_steps=8 holdout.steps=40"


def as_clone(folder):
    """Return the folder, with links to the files of the repository that the pages use."""
    for name in ("Makefile", "pyproject.toml", "constraints.txt", "Snakefile"):
        (folder / name).symlink_to(ROOT / name)
    for name in ("workflow", "config", "profiles"):
        (folder / name).symlink_to(ROOT / name)
    return folder


def _require_planned(target, command, folder):
    loud = command.strip().replace(" --quiet rules", "")
    assert f"results/{target}" in shell(f"{loud} --dry-run", folder)


def _experiment(command, folder, finished):
    target = f"{finished.name}/certificate.json"
    _require_planned(target, command, folder)
    (folder / "results" / finished.name).mkdir(parents=True)
    copy = shutil.copy(finished / "certificate.json", folder / "results" / target)
    return f"Snakemake's progress\n{summary(read_certificate(copy))}\nDetails: results/{target}\n"


def _write_tables(script, inputs, name, folder):
    outputs = [folder / "results" / "tables" / f"{name}.{end}" for end in ("csv", "md", "tex")]
    script.run(Job(inputs, outputs, Section(), ""))


def _tables(command, folder):
    _require_planned("tables/methods.md", command, folder)
    experiment = re.search(r"run=\[(\w+)\]", command)[1]
    inputs = tables.TableInputs(certificates=[folder / "results" / experiment / "certificate.json"])
    _write_tables(tables, inputs, "methods", folder)


def _sweep(command, folder, changes):
    name, file = re.search(r"sweep_(\w+) --configfile (\S+)", command).groups()
    _require_planned(f"tables/sweep_{name}.tex", command, folder)
    config = resolve(merged(yaml.safe_load((folder / file).read_text()), changes))
    for point in config.points(name):
        run = Pipeline(config.run(point), point, folder / "results" / point, device="cpu")
        run.data()
        run.certificate()
    points = [folder / each for each in catalogue.sweep_inputs(config, name)]
    settings = sweep.SweepSettings.model_validate_json(catalogue.sweep_settings(config, name))
    gathered = folder / "results" / "sweeps" / name / "sweep.json"
    sweep.run(Job(sweep.SweepInputs(points=points), [gathered], settings, ""))
    _write_tables(
        sweep_table, sweep_table.SweepTableInputs(sweep=gathered), f"sweep_{name}", folder
    )


@dataclass
class ShortShell:
    demo: Path  # the folder of a finished run of `digits`
    sweep_changes: dict  # merged into the config of a sweep
    demo_is_small: bool = False

    def __call__(self, script, folder):
        """Return what the script prints, or what stands in for that."""
        if script == "make demo\n":
            lines = shell("make --dry-run demo", folder).splitlines()
            [command] = [line for line in lines if line.startswith(".venv/bin/snakemake")]
            printed = _experiment(command.removeprefix(".venv/bin/"), folder, self.demo)
            if self.demo_is_small:  # its chains are too short to pass, as the demo's own do
                return printed.replace("failed diagnostics", "estimate")
            return printed
        if found := re.fullmatch(r"snakemake .* results/(\w+)/certificate.json\n", script):
            return _experiment(script, folder, ROOT / "benchmarks" / "recorded" / found[1])
        if script.startswith("snakemake tables"):
            _tables(script, folder)
        elif script.startswith("gibbscert run sweep_"):
            with contextlib.chdir(folder):  # where the prior's file is looked for
                _sweep(script, folder, self.sweep_changes)
        elif script.startswith("gibbscert certify"):
            return shell(f"{script.strip()} {FEWER_STEPS}", folder)
        elif not script.startswith("python3 -m venv"):
            return shell(script, folder)
        return ""
