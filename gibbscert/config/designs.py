"""The networks and priors that an experiment chooses between."""

from typing import Literal

from gibbscert.config.schema import Experiment, Model
from gibbscert.config.values import Section, Variance


class Architecture(Model):
    hidden: list[int]
    factory: str | None  # it may also mark a module that was passed in Python


class Design(Section):
    model: Architecture
    variance: Variance
    mean: Literal["fresh", "zero", "pretrained"]


def _usual_variances(experiment: Experiment) -> list[Variance]:
    if experiment.prior.mean == "pretrained":
        return [1e-4, 1e-3, 1e-2]
    return [0.003, 0.03, 0.3] if experiment.model.factory else [0.03, 0.3, 3.0]


def designs(experiment: Experiment) -> list[Design]:
    """`search` fills in what the config leaves open."""
    model, prior, search = experiment.model, experiment.prior, experiment.search
    fixed = model.hidden is not None or model.factory or model.conv
    widths = [model.hidden or []] if fixed else search.hidden
    searched = search.variance or _usual_variances(experiment)
    variances = searched if prior.variance is None else [prior.variance]
    networks = [Architecture(**{**model.model_dump(), "hidden": hidden}) for hidden in widths]
    return [
        Design(model=network, variance=variance, mean=prior.mean)
        for network in networks
        for variance in variances
    ]
