"""List the designs that an experiment chooses between.

A design is an architecture with its prior and its training loss.
"""

from collections.abc import Sequence
from typing import Literal

from gibbscert.config.schema import Experiment, Model, StructureKeys
from gibbscert.config.values import Section, Variance


class Architecture(Model):
    hidden: list[int]
    factory: str | None  # it may also mark a module that was passed in Python


class Design(Section):
    model: Architecture
    variance: Variance
    mean: Literal["fresh", "zero", "pretrained"]
    structure: StructureKeys | None = None
    path_p_min: float | None = None  # a soft floor that annealed paths take in place of `loss`


def _usual_variances(experiment: Experiment) -> list[Variance]:
    """Return the prior variances to try if the config names none."""
    if experiment.prior.learn:
        return [1e-5, 1e-4, 1e-3, 1e-2]
    if experiment.prior.mean == "pretrained":
        return [1e-4, 1e-3, 1e-2]
    if experiment.encoded:  # an encoded row has length 1, so the weights must be larger
        return [9.0, 36.0, 144.0]
    return [0.003, 0.03, 0.3] if experiment.model.factory else [0.03, 0.3, 3.0]


def architectures(model: Model, widths: list[list[int]]) -> list[Architecture]:
    """Return an architecture for each of `widths`, or else the one that the config fixes."""
    widths = widths if model.is_open else [model.hidden or []]
    return [Architecture(**{**model.model_dump(), "hidden": hidden}) for hidden in widths]


def designs(experiment: Experiment) -> list[Design]:
    """Return the experiment's designs, with `search` filling in what the config leaves open.

    A learnt prior chooses its architecture later, so the largest that it may choose is listed.
    """
    model, prior, search = experiment.model, experiment.prior, experiment.search
    searched = search.variance or _usual_variances(experiment)
    variances = searched if prior.variance is None else [prior.variance]
    widths = [max(prior.training.hidden, key=sum)] if prior.learn else search.hidden
    if model.is_open:
        model = model.model_copy(update={"activation": search.activation})
    return [
        Design(
            model=network,
            variance=variance,
            mean=prior.mean,
            structure=prior.structure or (StructureKeys() if isinstance(variance, dict) else None),
            path_p_min=p_min,
        )
        for network in architectures(model, widths)
        for variance in variances
        for p_min in (None, *(search.p_min or ()))
    ]


def priors_among(among: Sequence[Design]) -> int:
    """Return the number of distinct priors, for which a choice is corrected (a union bound).

    Designs that differ only in the training loss count once. A bound holds for any path from its
    prior, however the rows shaped that path, as long as they did not choose its random numbers.
    """
    return len({design.model_dump_json(exclude={"path_p_min"}) for design in among})


def batches_of(among: Sequence[Design]) -> list[list[int]]:
    """Return the indices of the designs, in batches that differ in the prior's variance alone."""
    batches: dict[str, list[int]] = {}
    for place, design in enumerate(among):
        batches.setdefault(design.model_dump_json(exclude={"variance"}), []).append(place)
    return list(batches.values())
