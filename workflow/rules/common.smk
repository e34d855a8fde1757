import json
import sys

from snakemake.settings.types import DeploymentMethod

# A checkout runs the library beside it, and any other copy of the workflow the installed one.
ROOT = Path(str(workflow.current_basedir)).resolve().parent.parent
if (ROOT / "gibbscert" / "__init__.py").is_file():
    sys.path.insert(0, str(ROOT))

from gibbscert.config.methods import METHODS
from gibbscert.config.resolve import resolve
from gibbscert.run import catalogue
from gibbscert.run import ownership
from gibbscert.run import tries
from gibbscert.run.rules import USUAL_CAP, Directives, Site, stopping
from gibbscert.jobs.code_digests import BUNDLE

with stopping():
    CONFIG = resolve(config)

# Profiles speak through resources, since a --config would replace any config of theirs.
LIMITS = workflow.resource_settings.resources
if "gpu" in LIMITS and LIMITS["gpu"].value == 0:
    CONFIG.study.device = "cpu"
elif "gpu" in LIMITS and CONFIG.study.device == "auto":
    CONFIG.study.device = "cuda"
DEFAULTS = workflow.resource_settings.default_resources or {}
SITE = Site(
    CONFIG,
    uses_conda=DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method,
    max_runtime=int(LIMITS["max_runtime"].value) if "max_runtime" in LIMITS else USUAL_CAP,
    gpu_model=DEFAULTS.get("gpu_model"),
)
CPU_ENV = str(BUNDLE / "envs" / "cpu.yaml")
if workflow.is_main_process:
    ownership.clear_stale_locks(Path.cwd() / ".snakemake")


wildcard_constraints:
    experiment=r"(?!(tables|figures|sweeps|toy|logs)/)\w[\w.-]*|sweeps/[\w.-]+/at_[\w.+-]*",
    figure=r"[\w.-]+",
    sweep=r"[\w.-]+",
    beta=r"[\d.e+-]+",
    number=r"0|[1-9]\d*",


def device_env(wildcards):
    """Return the environment that tells a job its device. It is a function, since Snakemake
    chooses its executor after it has read this file."""
    return SITE.environment(here=workflow.local_exec and not workflow.remote_exec)


def command(script):
    """Return the shell line that runs a script of gibbscert. Each named input of the rule becomes
    an option, such as --rows."""
    files = "{params.inputs} --outputs {output:q} --log {log:q}"
    job = "--threads {threads} --settings {params.settings:q} --code {params.code}"
    return " ".join(["{params.launch}", script, files, job])


def check_before_start():
    with stopping():
        jobs = list(workflow.dag.needrun_jobs())
        ownership.require_writable(path for job in jobs for path in job.output)
        for name in {job.wildcards_dict.get("experiment") for job in jobs} - {None}:
            tries.require_corrected_model_choice(Path("results", name), CONFIG.run(name))
        if SITE.on_gpu and workflow.local_exec and not SITE.uses_conda:
            from gibbscert.jobs.devices import require_gpu

            require_gpu()


def print_summaries():
    from gibbscert.report.summary import summaries

    with stopping():
        print(summaries(Path(path) for job in workflow.dag.jobs for path in job.output), flush=True)


def chosen_ladder(wildcards):
    """Return the job that chooses the βs, on which the number of chains depends."""
    return checkpoints.ladder.get(**wildcards)


def figure_inputs(wildcards):
    kind, _, experiment = wildcards.figure.partition("_")
    if kind == "traces":
        return DIAGNOSTICS.input("chains")({"experiment": experiment})
    with stopping():
        return catalogue.figure_inputs(CONFIG, wildcards.figure)


def sweep_inputs(wildcards):
    with stopping():
        return catalogue.sweep_inputs(CONFIG, wildcards.sweep)


def figure_files(names):
    return expand("results/figures/{name}.{suffix}", name=names, suffix=["png", "pdf"])


def sweep_files(name):
    return [*figure_files([f"sweep_{name}"]), f"results/tables/sweep_{name}.csv"]
