"""The thesis's experiments, loaded by the workflow's own stages."""

from pathlib import Path

from gibbscert.config.resolve import Run, resolve
from gibbscert.methods.gibbs.spec import Chains
from gibbscert.methods.shared.problem import Problem
from gibbscert.run.pipeline import Pipeline


def load_problem(name: str, scratch: Path, data_dir: str, device: str) -> tuple[Problem, Run]:
    run = resolve({}).run(name)
    pipeline = Pipeline(run, name, scratch / name, data_dir=data_dir, device=device)
    pipeline.data()
    pipeline.make("prior.h5")
    return Problem(pipeline.job(pipeline.stage_for(Chains.at(beta=1.0)))), run
