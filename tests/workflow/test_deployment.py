"""Environments, profiles, resources, the shared cache and killed runs."""

import os
import re
import signal
import subprocess
import sys
import time
import tomllib
from importlib import import_module
from pathlib import Path
from typing import get_args, get_type_hints

import psutil
import pytest
import yaml

from gibbscert.base import hdf5
from gibbscert.config.resolve import merged, resolve
from gibbscert.jobs.code_digests import code_digest, files_of
from gibbscert.jobs.stage import resources_of
from gibbscert.methods.gibbs.spec import Chains
from gibbscert.methods.shared.spec import PriorStage
from gibbscert.run.pipeline import jobs_for
from gibbscert.run.rules import Directives, Site
from tests.support import ROOT, SCRIPTS, SMALL, planned, snakemake

pytestmark = pytest.mark.slow

PIP_NAMES = {"pytorch": "torch", "matplotlib-base": "matplotlib", "sklearn": "scikit-learn"}
PIP_NAMES |= {"arff": "liac-arff", "PIL": "pillow"}
PIP_NAMES |= {"huggingface_hub": "huggingface-hub"}
CONFIG = {"device": "cpu", "experiments": {"digits": SMALL}}
LONGER = {
    "run": ["digits"],
    "checkpoint_seconds": 0.2,
    "experiments": {"digits": {"hmc": {"draws": 500}}},
}
PIP_NAMES["sentence_transformers"] = "sentence-transformers"


def conda_pins(flavour):
    environment = yaml.safe_load((ROOT / "envs" / f"{flavour}.yaml").read_text())
    assert environment["channels"] == ["conda-forge"]
    listed = (
        each["pip"] if isinstance(each, dict) else [each] for each in environment["dependencies"]
    )
    pins = (re.split("=+", each)[:2] for group in listed for each in group if "=" in each)
    return {PIP_NAMES.get(name, name): version for name, version in pins if name != "python"}


@pytest.mark.parametrize("flavour", ["cpu", "cuda"])
def test_pip_and_conda_pins_agree(flavour):
    listed = (ROOT / "constraints.txt").read_text().splitlines()
    assert conda_pins(flavour).items() <= dict(e.split("==") for e in listed if "==" in e).items()


def test_the_environment_has_all_that_a_job_imports():
    files = {file for script in [*SCRIPTS, "gibbscert.jobs.launch"] for file in files_of(script)}
    pattern = re.compile(r"^\s*(?:from (\w+)[\w.]* import|import (\w+)[\w.]*(?: as \w+)?$)", re.M)
    names = {a or b for f in files if f.suffix == ".py" for a, b in pattern.findall(f.read_text())}
    foreign = {PIP_NAMES.get(n, n) for n in names - sys.stdlib_module_names - {"gibbscert"}}
    brought_along = {"typing_extensions", "markupsafe"}  # by pydantic and by jinja2
    assert foreign - brought_along == set(conda_pins("cpu"))
    assert conda_pins("cuda") == conda_pins("cpu")


def test_resources_follow_the_work_and_grow_on_retry():
    config, target = resolve({}), Path("annealed/certificate.json")
    small, large, again = (
        resources_of(jobs_for(config.run(name), name, target)["path_0"], attempt, False)
        for name, attempt in (("digits", 1), ("mnist", 1), ("mnist", 2))
    )
    assert small.mem_mb < large.mem_mb < again.mem_mb
    assert small.runtime < large.runtime < again.runtime
    assert large.gpu is None


def test_the_gpu_profile_asks_for_a_card_per_sampling_job(tmp_path):
    flags = "--profile", ROOT / "workflow/profiles/gpu", "-n", "results/digits/annealed/pilot.h5"
    flags += "--default-resources", "gpu_model=a100"
    printed = snakemake(tmp_path, {}, *flags, env={"CUDA_VISIBLE_DEVICES": "0,1"}).stdout
    assert re.findall(r"^\s+resources:.*gpu_model=a100.*", printed, re.M) == re.findall(
        r"^\s+resources:.* gpu=1.*", printed, re.M
    )
    assert len(re.findall(r"^\s+resources:.* gpu=1", printed, re.M)) == 1


@pytest.mark.parametrize(
    ("cards", "device", "flags", "environment", "told"),
    [
        ("0", "auto", [], "cuda", "auto"),
        ("", "auto", [], "cpu", "auto"),
        ("0", "cpu", [], "cpu", "cpu"),
        ("", "cuda", [], "cuda", "cuda"),
        ("0", "auto", ["--resources", "gpu=0"], "cpu", "cpu"),
        ("0", "cuda", ["--resources", "gpu=0"], "cpu", "cpu"),
    ],
)
def test_the_environment_and_device_of_a_sampling_job(
    tmp_path, cards, device, flags, environment, told
):
    (tmp_path / "Snakefile").write_text(
        f"include: {str(ROOT / 'Snakefile')!r}\n"
        "print(rules.chains.rule.conda_env(None), SITE._launch.text)"
    )
    options = {"snakefile": "Snakefile", "env": {"CUDA_VISIBLE_DEVICES": cards}}
    printed = snakemake(tmp_path, {"device": device}, "--list-rules", *flags, **options).stdout
    assert f"envs/{environment}.yaml" in printed
    assert f'"device":"{told}"' in printed


def test_a_schedulers_job_gets_the_cuda_environment_only_with_a_card_of_its_own(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    assert Site(resolve({}), uses_conda=True).environment(here=False).endswith("cpu.yaml")


def test_a_second_folder_reuses_the_cache_and_nothing_collides(tmp_path):
    def chains(folder, config, *betas):
        (tmp_path / folder).mkdir()
        targets = [f"results/digits/chains/beta_{beta}.h5" for beta in betas]
        cache = {"SNAKEMAKE_OUTPUT_CACHE": str(tmp_path / "cache")}
        snakemake(tmp_path / folder, config, *targets, "--cache", env=cache)
        logs = (tmp_path / folder).glob("results/digits/logs/*")
        ran = {log.stem for log in logs if "Done in" in log.read_text()}
        return ran, [hdf5.read(tmp_path / folder / target, "chains") for target in targets]

    (tmp_path / "cache").mkdir()
    _, [first] = chains("a", CONFIG, 1.0)
    ran, [same, other_beta] = chains("b", CONFIG, 1.0, 0.2)
    assert ran == {"chains_0.2"}
    assert (same["draws/potential"] == first["draws/potential"]).all()
    assert other_beta.meta["beta"] == 0.2
    _, [other_seed] = chains("c", {**CONFIG, "seed": 1}, 1.0)
    assert other_seed.meta["settings"]["seed"] == 1


def test_a_users_file_counts_by_its_content(tmp_path):
    table, target = tmp_path / "t.csv", "results/mine/data.h5"
    config = {"experiments": {"mine": {"data": {"train": "t.csv", "label": "y"}}}}
    table.write_text("x,y\n" + "1,a\n2,b\n" * 10)
    snakemake(tmp_path, config, target)
    table.touch()
    assert not planned(snakemake(tmp_path, config, "-n", target))
    table.write_text("x,y\n" + "1,a\n3,b\n" * 10)
    assert planned(snakemake(tmp_path, config, "-n", target)) == {"mine/data.h5"}


def test_after_sigkill_of_snakemake_the_same_command_continues(tmp_path):
    config = merged(CONFIG, LONGER)
    target = "results/digits/chains/beta_1.0.h5"
    (tmp_path / "test.yaml").write_text(yaml.safe_dump(config))
    flags = "-c1", "-s", ROOT / "Snakefile", target, "--configfile", "test.yaml"
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE}
    with subprocess.Popen(
        [sys.executable, "-m", "snakemake", *flags], cwd=tmp_path, **quiet
    ) as run:
        while not list(tmp_path.glob("results/digits/checkpoints/chains/*/state.h5")):
            assert run.poll() is None
            time.sleep(0.05)
        run.kill()
        assert b"the next run continues" in run.stderr.read()
    assert "Continuing from the checkpoint" in snakemake(tmp_path, config, target).stdout
    assert len(hdf5.read(tmp_path / target, "chains")["draws/potential"]) == 500


def test_the_package_has_floors_and_no_pins():
    listed = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["dependencies"]
    assert all(re.fullmatch(r"[\w-]+>=[\d.]+", each) for each in listed)


def test_no_job_asks_for_more_than_a_day(tmp_path):
    long = yaml.safe_load((ROOT / "config/long.yaml").read_text())
    flags = "-n", "results/mnist/certificate.json", "--resources", "mem_mb=64000"
    runtimes = re.findall(r"[ ,]runtime=(\d+)", snakemake(tmp_path, long, *flags).stdout)
    assert max(map(int, runtimes)) == 1440 > min(map(int, runtimes))


def test_a_cap_of_no_time_is_refused(capsys):
    with pytest.raises(SystemExit):
        Site(resolve({}), uses_conda=False, max_runtime=0)
    assert "max_runtime" in capsys.readouterr().err


def test_retries_follow_the_selected_jobs_of_each_rule():
    long = yaml.safe_load((ROOT / "config/long.yaml").read_text())

    def retries(stage, run):
        return Directives(Site(resolve({**long, "run": run}), uses_conda=False), stage).retries

    assert retries(Chains, ["mnist"]) > 20
    assert retries(Chains, ["digits"]) == retries(PriorStage, ["mnist"]) == 0


def test_each_rule_runs_the_script_whose_digest_it_records(tmp_path):
    printed = snakemake(tmp_path, {"run": ["digits"]}, "-np", "all", "toy").stdout
    commands = set(re.findall(r"' (gibbscert[\w.]+) .* --code (\w+)", printed))
    assert len(commands) > 15
    assert commands == {(script, code_digest(script)) for script, _ in commands}


def test_each_rule_hands_its_script_the_inputs_that_it_declares(tmp_path):
    config = {"run": ["digits"], "experiments": {"digits": {"betas": [0.2, 1.0]}}}
    printed = snakemake(tmp_path, config, "-np", "all", "toy", "free_energy").stdout
    commands = set(re.findall(r"' (gibbscert[\w.]+) (.*?)--outputs", printed))
    assert len(commands) > 15
    for script, options in commands:
        inputs, _ = get_args(get_type_hints(import_module(script).run)["job"])
        assert set(re.findall(r"--(\w+)", options)) == set(inputs.model_fields), script


def test_a_job_that_is_stopped_at_the_cap_goes_on_from_its_checkpoint(tmp_path):
    """A scheduler ends a job by SIGTERM, as this does."""
    config = merged(CONFIG, LONGER)
    target = "results/digits/chains/beta_1.0.h5"
    (tmp_path / "test.yaml").write_text(yaml.safe_dump(config))
    flags = "-c1", "-s", ROOT / "Snakefile", target, "--configfile", "test.yaml"
    command = [sys.executable, "-m", "snakemake", *flags, "--resources", "max_runtime=5"]
    with subprocess.Popen(command, cwd=tmp_path, stderr=subprocess.PIPE) as run:
        while not list(tmp_path.glob("results/digits/checkpoints/chains/*/state.h5")):
            assert run.poll() is None
            time.sleep(0.05)
        for job in psutil.Process(run.pid).children():
            os.kill(job.pid, signal.SIGTERM)
        assert b"Continuing from the checkpoint" in run.stderr.read()
    assert len(hdf5.read(tmp_path / target, "chains")["draws/potential"]) == 500
