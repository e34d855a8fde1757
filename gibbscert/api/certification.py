"""Provide `gibbscert.certify`, which trains and certifies a torch module in one call."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import nn

from gibbscert.api.calls import certified, warning_once
from gibbscert.api.fingerprints import fingerprint
from gibbscert.api.given_columns import (
    GivenColumn,
    given_column,
    other_predictions,
    require_same_order,
    without_named,
)
from gibbscert.api.given_subgroups import subgroups_given
from gibbscert.api.options import with_shared_options
from gibbscert.api.result import Certification
from gibbscert.base.errors import GibbscertError
from gibbscert.base.hdf5 import content_digest
from gibbscert.config.delivery import FUNCTION
from gibbscert.config.resolve import Run, merged, resolve
from gibbscert.config.values import GIVEN_FUNCTION
from gibbscert.data import images
from gibbscert.data.arrays import checked_x, from_arrays, label_column
from gibbscert.data.dataset import Dataset, Subgroups
from gibbscert.data.encoding import numeric_rows
from gibbscert.data.groups import GIVEN_GROUPS, groups_among
from gibbscert.data.readers import tensors
from gibbscert.data.readers.cells import Arrays
from gibbscert.data.readers.frames import as_pandas, from_frame
from gibbscert.jobs.devices import choose_device
from gibbscert.methods.shared.caveats import state_warnings
from gibbscert.methods.shared.data import as_artifact
from gibbscert.methods.shared.own_files import compare_with_other_model, row_options
from gibbscert.methods.shared.prior import prior_content
from gibbscert.methods.shared.spec import PriorStage
from gibbscert.nn.features.preprocessing import Preprocessing
from gibbscert.nn.loaders import read_once
from gibbscert.nn.networks import GIVEN
from gibbscert.nn.usermodules.checks import outputs_of, probe_places, takes
from gibbscert.nn.usermodules.copies import adopted, copy_of, embeds
from gibbscert.run.pipeline import Pipeline
from gibbscert.run.requests import (
    NAME,
    RowSource,
    config_of,
    with_keys,
)
from gibbscert.sampling.precision import repeatable_arithmetic, torch_defaults

Steps = list[dict[str, Any]]


def _arrays(origin: str, x: Any, y: Any = None, names: Sequence[str] | None = None) -> Arrays:
    """Return rows and labels as arrays. A frame's columns are taken by `names`, if given."""
    x = as_pandas(x)
    if tensors.holds_rows(x):
        x, y = read_once(x, y, origin)
    elif isinstance(x, pd.DataFrame) and not x.columns.is_unique:
        x = x.to_numpy()
    elif isinstance(x, pd.DataFrame):
        cells = from_frame(x, origin)
        names = names or cells.names
        x = numeric_rows(cells, names)
    labels = None if y is None else tensors.as_array(y, origin)
    arrays = Arrays(origin, tensors.as_array(x, origin), labels, names=names)
    return arrays._replace(x=checked_x(arrays, allow_empty_cells=False))


def _test_arrays(test: Any, train: Arrays) -> Arrays | None:
    """Return the argument `test` as arrays, or None if it is empty. It may be a pair (x, y), a data
    set or a loader."""
    if test is None or (isinstance(test, tuple | list) and not test):
        return None
    if tensors.holds_rows(test):
        return _arrays("test", test)
    if not isinstance(test, tuple | list) or len(test) != 2:
        raise GibbscertError("test must be a pair (x, y), a data set or a loader.")
    require_same_order({"test[0]": test[0], "test[1]": test[1]})
    return _arrays("test", test[0], test[1], train.names)


def _ways_in(model: nn.Module, x: np.ndarray) -> Iterator[Steps]:
    """Yield the forms in which the model may want the rows, the likeliest first."""
    whole, indices = x.dtype.kind in "iu", [{"kind": "indices"}]
    if whole and embeds(model):
        yield indices
    yield []
    if whole and not embeds(model):
        yield indices
    if images.channels_last(x.shape[1:]):
        yield [images.TO_CHANNELS_FIRST]


def _dataset(
    model: nn.Module,
    train: Arrays,
    test: Arrays | None,
    run: Run,
    groups: Any,
    by: Mapping[str, Subgroups],
) -> Dataset:
    """Return the rows unscaled. Whole-number labels name logits, so a class may be absent."""
    raw = torch.tensor(train.x[probe_places(len(train.x)).numpy()])
    ways = [(steps, Preprocessing(raw.shape[1:], steps)(raw)) for steps in _ways_in(model, train.x)]
    steps, probe = next((way for way in ways if takes(model, way[1])), ways[0])
    outputs, logits = outputs_of(model, probe, numeric=run.experiment.regression), None
    if (
        outputs
        and (y := label_column(train)).dtype.kind in "iuf"
        and np.isin(y, range(outputs)).all()
    ):
        logits = list(map(str, range(outputs)))
    grouped = None if groups is None else groups_among(groups, len(train.x), run.seed)
    options = row_options(run.experiment.data, run.seed, run.experiment.task)
    dataset = from_arrays(
        train, test, options, logits, as_given=True, grouped=grouped, subgroups=by
    )
    dataset.preprocessing = steps
    return dataset


def _run(settings: Mapping[str, Any], own: Mapping[str, Any], **top: Any) -> Run:
    """Return the resolved config of a call to `certify`. Its `data` and `model` keys are
    placeholders, since the rows and the module are passed as objects."""
    if taken := {"data", "model", "features"} & settings.keys():
        raise GibbscertError(f"certify takes rows and model as arguments: remove {min(taken)!r}.")
    given = {"data": {"train": GIVEN, "scale": "none"}, "model": {"factory": "given:module"}}
    run = resolve(config_of(FUNCTION, merged(settings, given, own), **top)).run(NAME)
    return with_keys(run, model=run.experiment.model.model_copy(update={"factory": GIVEN}))


def _taken_out(settings: dict[str, Any], section: str, key: str) -> Any:
    """Return the user's object at a key, and put a mark in its place, since a config is JSON."""
    keys = settings.get(section)
    if not (isinstance(keys, Mapping) and callable(keys.get(key))):
        return None
    settings[section] = {**keys, key: GIVEN_FUNCTION}
    return keys[key]


@dataclass
class _ModuleRows(RowSource):
    """The rows that `certify` was given, which it reads in the form that the module takes."""

    x: Any
    y: Any
    test: Any
    groups: Any
    subgroups: Mapping[str, Subgroups]
    options: Mapping[str, Any]  # what is passed to the jobs, such as the module
    warn: Callable[[str], None]
    against: GivenColumn | None = None

    def read(self, run: Run) -> Dataset:
        """Return the rows as a `Dataset`, with the errors of the model `against` if there is
        one."""
        tensors.require_aligned(self.x, self.groups)
        train = _arrays("The data", self.x, self.y)
        test = _test_arrays(self.test, train)
        dataset = _dataset(self.options["module"], train, test, run, self.groups, self.subgroups)
        if self.against:
            data, task = run.experiment.data, run.experiment.task
            rows = train.x if tensors.holds_rows(self.x) else self.x  # a loader may reshuffle
            found = other_predictions(
                self.against, rows, len(train.x), data.classes, regression=task.regression
            )
            dataset.against = found[dataset.places]
            compare_with_other_model(dataset, data, task)
        return dataset

    def identity(self, run: Run, dataset: Dataset) -> Any:
        """Return a digest that covers the rows and the module's logits, with the kind of device and
        the user's force. A module that cannot work is refused here, before any file is written."""
        pipeline = Pipeline(run, NAME, Path(), **self.options)
        job, data = pipeline.job(pipeline.stage_for(PriorStage.at())), as_artifact(dataset)
        with repeatable_arithmetic():
            first, *_ = [prior_content(job, design, data) for design in job.settings.designs]
        for warning in (*dataset.warnings, *state_warnings(first.meta["state"])):
            self.warn(warning)
        rows = {name: array for name, array in data.arrays.items() if not name.startswith("test/")}
        device = choose_device(job.device).type
        return [content_digest(rows | first.arrays), device, fingerprint(self.options["force"])]


@with_shared_options
def certify(
    model: nn.Module,
    x: Any,
    y: Any = None,
    *,
    name: str | None = None,
    delta: float | str = 0.05,
    seed: int = 0,
    pretrained: bool = False,
    constants: Sequence[str] = (),
    classes: Sequence[Any] | None = None,
    groups: Any = None,
    unique: bool = False,
    independent: bool = False,
    by: Any = None,
    against: Any = None,
    require: str | Sequence[str] = (),
    test: Any = None,
    out: str | os.PathLike[str] | None = None,
    device: str = "auto",
    **settings: Any,
) -> Certification:
    """Train a copy of `model`, and return it with a bound on its true error.

    By default the annealed method trains on the rows and bounds the error on those same rows. An
    option that asks for more than the error, such as `positive`, uses the hold-out method instead.
    The progress is printed.

    Without `out`, the files and their rows lie in a private temporary folder for as long as the
    result lives.

    Parameters
    ----------
    model : torch.nn.Module
        It maps a batch of rows to logits, deterministically, and is left as it is. Its weights are
        ignored unless `pretrained`, since weights trained on these rows would void the bound.
    x : array_like, tensor, data frame, data set or loader
        The rows. They go to the model unscaled, and no scaling of yours may have been fitted on
        them.
    y : array_like, optional
        The labels. A data set or a loader brings its own.
    {name delta seed}
    pretrained : bool, default False
        Whether to centre the prior on the model's weights. You declare that they never saw these
        rows.
    constants : sequence of str, optional
        Names of the module's buffers and tensor attributes that you declare never saw these rows.
    classes : sequence, optional
        The labels, in the order of the logits.
    {groups unique independent by against require}
    test : (x, y), data set or loader, optional
        Rows that are scored for comparison, and enter no certificate.
    {out device}
    **settings
        The keyword options below, and any other key of an experiment in the config but `data`,
        `model` and `features`, such as ``anneal={"steps": 500}`` or ``deliver="holdout"``. In
        ``prior={"map": ...}`` you may give a module, and in ``anneal={"force": ...}`` a function.
    {positive threshold sensitivity max_error coverage per_class}
    {regression tolerance clip measure}

    Returns
    -------
    Certification
        The bounds, and the `network` that they are about. A target that the rows cannot support
        draws a warning.

    Examples
    --------
    >>> import numpy as np, torch, gibbscert
    >>> x = np.random.default_rng(0).normal(size=(300, 2))
    >>> y = (x[:, 0] > 0).astype(int)
    >>> model = torch.nn.Linear(2, 2)
    >>> quick = {"holdout": {"steps": 100, "penalty": 0.1}}
    >>> result = gibbscert.certify(model, x, y, measure="error", **quick)
    >>> result.value < 0.25
    True
    >>> result.network(torch.tensor([[2.0, 0.0], [-2.0, 0.0]])).argmax(1).tolist()
    [1, 0]
    """
    if not isinstance(model, nn.Module):
        raise GibbscertError(f"model must be a torch.nn.Module, not a {type(model).__name__}.")
    require_same_order({"x": x, "y": y, "groups": groups, "by": by, "against": against})
    prior_map, force = _taken_out(settings, "prior", "map"), _taken_out(settings, "anneal", "force")
    if not isinstance(prior_map, nn.Module | None):
        raise GibbscertError("prior.map must be a torch.nn.Module, or MODULE:FUNCTION.")
    prior_map = None if prior_map is None else copy_of(prior_map)
    data: dict[str, Any] = {"classes": classes, "unique": unique, "independent": independent}
    data["group"] = None if groups is None else GIVEN_GROUPS
    own: dict[str, Any] = {"constants": constants, "data": data, "require": require or []}
    own |= {} if name is None else {"name": name}
    if pretrained:
        own["prior"] = {"mean": "pretrained"}
    tensors.require_aligned(x, by, "by")
    subgroups = {} if by is None else subgroups_given(by, x, len(x))
    own |= {"by": list(subgroups)} if subgroups else {}
    other = None if against is None else given_column("against", against, x)
    own |= {"against": other.name} if other else {}
    run = _run(settings, own, seed=seed, delta=delta, device=device)
    with torch_defaults():
        options: dict[str, Any] = {"device": device, "module": adopted(model)}
        options |= {"prior_map": prior_map, "force": force}
        warn = warning_once()
        rows = _ModuleRows(
            without_named(x, [against]), y, test, groups, subgroups, options, warn, other
        )
        return certified(run, rows, options, warn, out=out)
