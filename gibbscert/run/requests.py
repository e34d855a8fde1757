"""What a command or a call asks for, and how that bears on the results in its folder."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Any

from gibbscert.base.errors import GibbscertError
from gibbscert.base.user_files import is_artifact
from gibbscert.certificate.folders import EARLIER, LATEST
from gibbscert.certificate.schema import network_kind, read_certificate
from gibbscert.config.delivery import Caller, delivery
from gibbscert.config.guarantees import Asked
from gibbscert.config.messages import validated
from gibbscert.config.methods import METHODS, WITH_NETWORK
from gibbscert.config.resolve import Run
from gibbscert.data.labels import positive_class

CHARGED = (
    "Figures were shown here before `deliver` changed, so each network is certified at δ/2, as "
    "with `best`."
)


def with_delivery(caller: Caller, experiment: Mapping[str, Any]) -> dict[str, Any]:
    """Return an experiment's keys, which are not checked yet, with `methods` and `deliver` set."""
    asked = validated(Asked, {k: v for k, v in experiment.items() if k in Asked.model_fields})
    named = experiment.get("methods") or []
    named = list(map(str, named if isinstance(named, list | tuple) else [named]))
    grouped = bool(experiment["data"].get("group"))
    methods, deliver = delivery(caller, asked, named, experiment.get("deliver") or None, grouped)
    return {**experiment, "methods": methods or ["annealed"], "deliver": deliver}


def require_classes(asked: Asked, classes: Sequence[str]) -> None:
    """Before any work."""
    if asked.positive is not None:
        positive_class(asked.positive, classes)


def changes_delivery(folder: Path, deliver: str) -> bool:
    """Whether `deliver` is a choice made after a look: the figures in `folder` were shown under
    another, or were charged for such a change themselves."""
    for results, part in product((folder, folder / EARLIER, folder / LATEST), ("", *WITH_NETWORK)):
        with suppress(GibbscertError, KeyError, TypeError):  # there is none, or it is damaged
            config = read_certificate(results / part / "certificate.json")["provenance"]["config"]
            if config.get("compared") or config.get("deliver", "annealed") != deliver:
                return True
    return False


def require_paid_delivery(folder: Path, run: Run) -> None:
    """A workflow's config is the user's, so the charge cannot be put in for them."""
    experiment = run.experiment
    paid = experiment.compared or experiment.deliver == "best"
    if not paid and changes_delivery(folder, experiment.deliver):
        raise GibbscertError(
            f"The figures in {folder} were shown before `deliver` changed, so the change is a "
            "choice. Set `compared: true` for that experiment, which certifies both at δ/2."
        )


def remove_other_certificates(folder: Path, run: Run) -> None:
    """Those of methods that only an earlier request had, which would pass for this one's."""
    for method in set(METHODS).difference(run.experiment.methods):
        for name in (
            "certificate.json",
            f"{network_kind(method)}.h5",
            "outcomes.h5",
            "held_out.csv",
        ):
            if is_artifact(file := folder / method / name):
                file.unlink()
