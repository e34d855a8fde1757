import json
import os
import sys

from snakemake.iocontainers import Wildcards
from snakemake.settings.types import DeploymentMethod

# A checkout runs the library beside it; an installed workflow lies inside its library.
ROOT = Path(str(workflow.current_basedir)).resolve().parent.parent
if (ROOT / "gibbscert" / "__init__.py").is_file():
    sys.path.insert(0, str(ROOT))

from gibbscert import sources
from gibbscert.config import slices
from gibbscert.config.resolve import resolve
from gibbscert.errors import GibbscertError
from gibbscert.orchestration import catalogue, folders, graph, resources as sizing


def or_stop(function, *arguments):
    """Call it, and end Snakemake with the message alone if the input is at fault."""
    try:
        return function(*arguments)
    except GibbscertError as error:
        print(f"Error: {error}", file=sys.stderr, flush=True)
        sys.exit(2)


CONFIG = or_stop(resolve, config)
USE_CONDA = DeploymentMethod.CONDA in workflow.deployment_settings.deployment_method
# The gpu profile declares cards as a resource. A --config would replace a setting of the profile.
if CONFIG.study.device == "auto" and "gpu" in workflow.resource_settings.resources:
    CONFIG.study.device = "cuda"
ON_GPU = CONFIG.study.device == "cuda"
CPU_ENV = str(ROOT / "envs" / "cpu.yaml")
DEVICE_ENV = str(ROOT / "envs" / ("cuda.yaml" if ON_GPU else "cpu.yaml"))

# Where and how jobs run travels in the environment. In `params` it would re-run jobs when it
# changes, and keep two folders from sharing a cache.
OPTIONS = {"device", "data_dir", "mirrors", "checkpoint_seconds"}
os.environ.update(
    GIBBSCERT_PYTHON="python" if USE_CONDA else sys.executable,
    GIBBSCERT_SCRIPT=str(ROOT / "workflow" / "scripts" / "job.py"),
    GIBBSCERT_PACKAGE=str(sources.PACKAGE),
    GIBBSCERT_OPTIONS=CONFIG.study.model_dump_json(include=OPTIONS),
)
if USE_CONDA:
    os.environ.update(PYTHONNOUSERSITE="1")
if ON_GPU:  # a login node without a card can then still solve the CUDA environment
    os.environ.setdefault("CONDA_OVERRIDE_CUDA", "12.9")

if workflow.is_main_process:
    folders.clear_stale_locks(Path(".snakemake"))

COMMAND = (
    'exec "$GIBBSCERT_PYTHON" -P "$GIBBSCERT_SCRIPT" {params.job:q} --threads {threads}'
    " --inputs {input:q} --outputs {output:q} --log {log:q}"
)


wildcard_constraints:
    experiment=r"(?!(tables|figures|sweeps|toy|logs)/)\w[\w.-]*|sweeps/[\w.-]+/at_[\w.+-]*",
    figure=r"[\w.-]+",
    sweep=r"[\w.-]+",
    beta=r"[\d.e+-]+",
    number=r"0|[1-9]\d*",


def run_of(wildcards):
    return or_stop(CONFIG.run, wildcards.experiment)


def job(stage, settings=None):
    """The parameter of a rule: its stage, its slice of the config and the digest of its code."""

    def describe(wildcards):
        if settings is None:
            return graph.describe(stage, getattr(slices, stage)(run_of(wildcards)))
        return graph.describe(stage, settings(wildcards))

    return describe


def data_job(wildcards):
    return graph.describe(*or_stop(graph.data_stage, run_of(wildcards)))


def prior_job(wildcards):
    return graph.describe(*or_stop(graph.prior_stage, run_of(wildcards)))


def chain_settings(wildcards):
    return slices.chains(run_of(wildcards), or_stop(graph.beta_named, wildcards.beta))


def path_settings(wildcards):
    return slices.path(run_of(wildcards), int(wildcards.number))


def certificate_settings(method):
    return lambda w: slices.certificate(run_of(w), w.experiment, method)


def rows(wildcards):
    name = "features" if run_of(wildcards).experiment.features else "data"
    return f"results/{wildcards.experiment}/{name}.h5"


def all_chains(wildcards):
    betas = run_of(wildcards).experiment.betas
    if betas == "auto":
        with checkpoints.ladder.get(**wildcards).output[0].open() as ladder:
            betas = json.load(ladder)["betas"]
    return [f"results/{wildcards.experiment}/chains/beta_{beta}.h5" for beta in betas]


def all_paths(wildcards):
    numbers = range(run_of(wildcards).experiment.anneal.paths)
    return [f"results/{wildcards.experiment}/annealed/paths/path_{k}.h5" for k in numbers]


def mfvi_evaluations(wildcards):
    fits = ["mfvi", "mfvi/weighted"] if run_of(wildcards).experiment.mfvi.kl_weights else ["mfvi"]
    return [f"results/{wildcards.experiment}/{fit}/evaluation.h5" for fit in fits]


def method_certificates(wildcards):
    methods = dict.fromkeys(run_of(wildcards).experiment.methods)
    return [f"results/{wildcards.experiment}/{m}/certificate.json" for m in methods]


def needs(stage, what):
    """A resource of a rule, from the size of its work. Memory and time grow on each retry."""

    def amount(wildcards, attempt):
        beta = float(wildcards.get("beta", 1))
        return getattr(sizing.request(run_of(wildcards), stage, beta, attempt, ON_GPU), what)

    return amount


def threads_of(stage):
    return lambda wildcards: sizing.threads(run_of(wildcards), stage, ON_GPU)


def check_before_start():
    or_stop(
        folders.require_writable,
        [path for job in workflow.dag.needrun_jobs() for path in job.output],
    )
    if ON_GPU and workflow.local_exec and not USE_CONDA:
        from gibbscert.models.devices import require_gpu

        or_stop(require_gpu)


def print_summaries():
    from gibbscert.report.summary import summaries

    outputs = (Path(path) for each in workflow.dag.jobs for path in each.output)
    print(or_stop(summaries, outputs), flush=True)


def figure_inputs(wildcards):
    kind, _, experiment = wildcards.figure.partition("_")
    if kind == "traces":
        return all_chains(Wildcards(fromdict={"experiment": experiment}))
    return or_stop(catalogue.figure_inputs, CONFIG, wildcards.figure)


def figure_files(names):
    return expand("results/figures/{name}.{suffix}", name=names, suffix=["png", "pdf"])


def sweep_files(name):
    return [*figure_files([f"sweep_{name}"]), f"results/tables/sweep_{name}.csv"]
