"""Which stage makes an artifact, from which files, with which parameter."""

import json
from pathlib import Path

from gibbscert.config import slices
from gibbscert.config.resolve import Run
from gibbscert.errors import GibbscertError
from gibbscert.factories import factory_digest
from gibbscert.sources import code_digest


def describe(stage: str, settings: slices.Settings) -> str:
    """All that decides a job's result besides its input files."""
    return json.dumps({"stage": stage, "code": code_digest(stage), "settings": settings})


def data_stage(run: Run) -> tuple[str, slices.Settings]:
    return "data" if run.experiment.data.source else "own_data", slices.data(run)


def prior_stage(run: Run) -> tuple[str, slices.Settings]:
    settings = slices.prior(run)
    if factory := run.experiment.model.factory:
        for design in settings["designs"]:
            design["factory_digest"] = factory_digest(factory)
    return "search" if len(settings["designs"]) > 1 else "prior", settings


def own_files(run: Run, name: str) -> list[str]:
    """The user's data files; a folder stands for the IDX files in it."""
    files: list[Path] = []
    for key in ("train", "test"):
        if given := getattr(run.experiment.data, key):
            path = Path(given)
            if not path.exists():
                raise GibbscertError(
                    f"experiments.{name}.data.{key}: {given} does not exist. Correct the path; "
                    "it is relative to the working folder."
                )
            files += sorted(path.glob("*idx*")) if path.is_dir() else [path]
    return [str(path) for path in files]


def beta_named(text: str) -> float:
    """The β of a chain's file name. Each β has one name, the one that Python prints."""
    try:
        beta = float(text)
    except ValueError:
        beta = -1
    if not 0 <= beta <= 1:
        raise GibbscertError(f"chains/beta_{text}.h5: β must be a number in [0, 1].")
    if str(abs(beta)) != text:
        raise GibbscertError(
            f"chains/beta_{text}.h5 is named chains/beta_{abs(beta)}.h5. Ask for that."
        )
    return beta
