"""The thesis's experiments, loaded by the workflow's own stages."""

from pathlib import Path

from gibbscert.config import slices
from gibbscert.config.resolve import resolve
from gibbscert.pipeline import Pipeline
from gibbscert.stages.problem import Problem


def load_problem(name: str, scratch: Path, data_dir: str, device: str) -> tuple[Problem, Pipeline]:
    run = resolve({}).run(name)
    pipeline = Pipeline(run, name, scratch / name, data_dir=data_dir, device=device)
    pipeline.data()
    pipeline.prior()
    return Problem(
        pipeline.job("chains", slices.chains(run, 1.0), pipeline.base, "unused")
    ), pipeline
