"""Which stage makes an artifact, from which files, with which parameter."""

import hashlib
import json
from functools import cache
from pathlib import Path

from gibbscert.config import slices
from gibbscert.config.resolve import Run
from gibbscert.data.files import files_in
from gibbscert.errors import GibbscertError
from gibbscert.factories import factory_digest, factory_folder
from gibbscert.sources import code_digest


def describe(stage: str, settings: slices.Settings) -> str:
    """All that decides a job's result besides its input files."""
    return json.dumps({"stage": stage, "code": code_digest(stage), "settings": settings})


@cache
def _digest(path: Path, changed: int) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def file_digests(key: str, name: str) -> list[str]:
    """The name of a file within a folder counts too: it may hold a part or a column's value."""
    path, digests = Path(name), []
    try:
        for each in files_in(path):
            digests.append(_digest(each.absolute(), each.stat().st_ctime_ns))
            if each != path:
                digests.append(each.relative_to(path).as_posix())
    except OSError as error:
        raise GibbscertError(
            f"{key}: cannot open {name} ({error.strerror}). Correct the path; it is relative "
            "to the working folder."
        ) from None
    return digests


def data_stage(run: Run) -> tuple[str, slices.Settings]:
    """A user's files count by content. As inputs of the rule, a large one would count by its date,
    and braces in a name would be taken for a wildcard."""
    settings = slices.data(run)
    files = {key: settings["data"][key] for key in ("train", "test") if settings["data"][key]}
    if not files:
        return "data", settings
    return "own_data", {
        **settings,
        "as_given": bool(run.experiment.model.factory),
        "files": [file_digests(f"data.{k}", v) for k, v in files.items()],
    }


def prior_stage(run: Run) -> tuple[str, slices.Settings]:
    settings = slices.prior(run)
    if factory := run.experiment.model.factory:
        for design in settings["designs"]:
            design["factory_digest"] = factory_digest(factory)
            files = (str(Path(factory_folder(), name)) for name in run.experiment.model.files)
            design["file_digests"] = [file_digests("model.files", file) for file in files]
    return "search" if len(settings["designs"]) > 1 else "prior", settings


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
