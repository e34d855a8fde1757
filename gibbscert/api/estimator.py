"""The certificate for a table, as scikit-learn estimators."""

import inspect
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import KW_ONLY, dataclass
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gibbscert.api.calls import certified, warning_once
from gibbscert.api.given_columns import given_column, other_predictions
from gibbscert.api.given_subgroups import column_names, subgroups_given
from gibbscert.base.errors import GibbscertError
from gibbscert.base.moved import with_format, without_format
from gibbscert.config.delivery import ESTIMATOR
from gibbscert.config.guarantees import Asked
from gibbscert.config.plain import plain
from gibbscert.config.resolve import Run, merged, resolve
from gibbscert.data.arrays import from_arrays
from gibbscert.data.dataset import Dataset, Subgroups
from gibbscert.data.groups import GIVEN_GROUPS
from gibbscert.data.numeric_labels import require_no_times
from gibbscert.data.readers.cells import Arrays, is_error
from gibbscert.data.readers.frames import as_pandas, from_frame
from gibbscert.data.tables import from_table
from gibbscert.methods.shared.own_files import column_options, compare_with_other_model, row_options
from gibbscert.nn.delivery import rules
from gibbscert.nn.delivery.network import in_blocks
from gibbscert.nn.networks import GIVEN
from gibbscert.run.requests import NAME, RowSource, config_of
from gibbscert.sampling.precision import torch_defaults

LABEL, GROUP = "(y)", GIVEN_GROUPS  # the columns that `fit` adds to a frame
NUMBERS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}
_KEYS = ("deliver", "balance", *Asked.model_fields)  # the arguments that are keys of an experiment


class InputError(GibbscertError, ValueError):
    """scikit-learn's tools expect a ValueError of bad input."""


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except GibbscertError as error:
        raise InputError(str(error)) from None


@dataclass
class _FittedRows(RowSource):
    """The rows that `fit` was given, which it has read already."""

    dataset: Dataset

    def read(self, run: Run) -> Dataset:
        return self.dataset


@dataclass(eq=False, repr=False)
class _Certified(BaseEstimator):
    """The arguments are fields. One that is a config key of the same name is passed on as that, and
    an estimator that was pickled before a field was added has its default."""

    delta: float = 0.05
    _: KW_ONLY
    deliver: str = "best"
    independent: bool = False
    seed: int = 0
    device: str = "auto"
    settings: Mapping[str, Any] | None = None
    verbose: bool = False
    name: str | None = None
    coverage: float | None = None
    by: Any = None
    against: Any = None
    measure: str | Sequence[str] | None = None
    require: str | Sequence[str] | None = None
    _fixed: ClassVar[Mapping[str, Any]] = {}

    def __getstate__(self) -> dict[str, Any]:
        state = dict(super().__getstate__())
        if "result_" in state and state.get("network_") is state["result_"].network:
            del state["network_"]  # the result has it, in a form that names no inner class
        return with_format(state)

    def __setstate__(self, pickled: Mapping[str, Any]) -> None:
        _, state = without_format(pickled)
        if "result_" in state:
            state.setdefault("network_", state["result_"].network)
        super().__setstate__(state)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _keys(self, by: list[Any]) -> dict[str, Any]:
        """Return the experiment's keys. An argument at its default gives way to `settings`."""
        keys, arguments = dict(self.settings or {}), {**self.get_params(False), "by": by or None}
        if not isinstance(self.against, str | None):
            arguments["against"] = "against"
        for key, parameter in inspect.signature(type(self)).parameters.items():
            given = key in _KEYS and (value := plain(arguments[key])) != parameter.default
            if given and plain(keys.setdefault(key, value)) != value:
                raise GibbscertError(f"`{key}` is given twice, and differs. Remove one.")
        return {**keys, **self._fixed}

    def _subgroups(self, x: Any) -> tuple[list[Any], dict[str, Subgroups]]:
        """Return the names in `by`, and the subgroups if it holds them in place of columns."""
        if (names := column_names(self.by, x, len(x))) is not None:
            return names, {}
        subgroups = subgroups_given(self.by, x, len(x))
        return list(subgroups), subgroups

    def _run(self, grouped: bool, by: list[Any]) -> Run:
        data: dict[str, Any] = {
            "train": GIVEN,
            "label": LABEL,
            **({"group": GROUP} if grouped else {}),
        }
        data |= {"independent": True} if self.independent else {}
        keys = merged(self._keys(by), {"data": data})
        return resolve(config_of(ESTIMATOR, keys, self.seed, self.delta, self.device)).run(NAME)

    def _dataset(
        self, x: Any, y: np.ndarray, groups: Any, subgroups: Mapping[str, Subgroups], run: Run
    ) -> Dataset:
        data, task = run.experiment.data, run.experiment.task
        if data.classes:
            raise GibbscertError("The classes are those of y: remove data.classes.")
        options = row_options(data, run.seed, task)
        if isinstance(x, pd.DataFrame) or data.group or data.drop or data.categorical or task.by:
            added = {LABEL: y} | ({} if groups is None else {GROUP: np.asarray(groups)})
            self._columns: list[Any] | None = list(pd.DataFrame(x).columns)
            frame = pd.DataFrame(x).set_axis(list(map(str, self._columns)), axis=1).assign(**added)
            roles = column_options(data, task)
            roles = roles if isinstance(self.against, str | None) else roles._replace(against=None)
            return from_table(from_frame(frame, "X"), None, roles, options, subgroups)
        self._columns = None
        return from_arrays(Arrays("X", x, y), None, options)

    def _compare(self, dataset: Dataset, x: Any, run: Run) -> None:
        """Add the errors of the model `against`. A column of the frame has been read already."""
        task = run.experiment.task
        if task.against and dataset.against is None:
            column = given_column(
                "against", task.against if self.against is None else self.against, x
            )
            found = other_predictions(
                column, x, len(x), dataset.classes, regression=task.regression
            )
            dataset.against = found[dataset.places]
        compare_with_other_model(dataset, run.experiment.data, task)

    def _labels(self, y: np.ndarray) -> tuple[np.ndarray, list[str]]:
        """Return the labels as a `Dataset` has them, and the names of the classes."""
        with _as_value_errors():
            require_no_times(y, "y")
        return y, []

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """Train and certify a network on `X`, a data frame or an array. Rows with equal `groups`
        share a patient or a device."""
        X = as_pandas(X)
        self._from_frame = isinstance(X, pd.DataFrame)
        x, y = validate_data(
            self, X, y, skip_check_array=self._from_frame, ensure_min_samples=2, **NUMBERS
        )
        y = column_or_1d(y, warn=True)
        check_consistent_length(x, y, groups)
        if pd.isna(y).any():
            raise InputError(
                f"y[{pd.isna(y).argmax()}] is missing (NaN). Fill it in, or remove its row."
            )
        y, classes = self._labels(y)
        with _as_value_errors(), torch_defaults():
            by, subgroups = self._subgroups(x)
            run = self._run(groups is not None, by)
            dataset = self._dataset(x, y, groups, subgroups, run)
            dataset.classes = classes
            self._compare(dataset, x, run)
            rows, options = _FittedRows(dataset), {"device": self.device}
            result = certified(run, rows, options, warning_once(), verbose=self.verbose)
        self.result_, self.network_, self.certificate_ = result, result.network, result.certificate
        self.bound_, self.bounds_, self.statements_ = result.value, result.bounds, result.statements
        self.threshold_, self.passed_ = result.threshold, result.passed
        return self

    def _logits(self, X: Any) -> torch.Tensor:
        """Return the logits before any rule. A frame's columns go by name, in any order."""
        check_is_fitted(self, "network_")
        X = as_pandas(X)
        if not (self._from_frame and isinstance(X, pd.DataFrame)):
            X = validate_data(self, X, reset=False, **NUMBERS)
            X = X if self._columns is None else pd.DataFrame(X, columns=self._columns)
        with _as_value_errors(), torch_defaults():
            return in_blocks(self.network_, self.network_.encode(X))

    def _outputs(self, X: Any, *names: str) -> list[np.ndarray]:
        logits, network = self._logits(X), self.network_
        outputs = rules.applied(logits, network.rule, network.description.get("target"))
        if names[0] not in outputs:
            raise InputError("That needs `coverage`, and enough rows to support it.")
        return [outputs[name].numpy() for name in names]


@dataclass(eq=False, repr=False, kw_only=True)
class CertifiedClassifier(ClassifierMixin, _Certified):
    """A network for a table, with a bound on its true error that holds with probability 1 - δ.

    **The bound is void if a step before it in a pipeline was fitted on the same rows**, such as a
    scaler, an imputer or a selector, and if a grid search or any other choice among fits surrounds
    it. It scales, imputes, encodes and tunes by itself. To choose among N fits that are listed
    beforehand, give each `settings={"candidates": N}`.

    `deliver` is "best", "annealed" or "holdout"; with a guarantee or `groups`, "best" gives way to
    "holdout". `balance` weights the classes in training, and `verbose` prints the progress.
    Evidence that the rows are dependent stops `fit`, unless it gets `groups` or `independent` gives
    your word. `settings` are an experiment's config keys, and `name` heads the report. The other
    arguments are the command's guarantees. After `fit`, `bound_` is the bound, `certificate_` the
    content of certificate.json, and `network_` the torch module.
    """

    __module__ = "gibbscert"  # the name that a pickle holds

    balance: bool = False
    positive: Any = None
    threshold: float | None = None
    sensitivity: float | None = None
    specificity: float | None = None
    precision: float | None = None
    max_error: float | None = None
    per_class: bool = False

    def _labels(self, y: np.ndarray) -> tuple[np.ndarray, list[str]]:
        if errors := [label for label in pd.unique(y) if is_error(label)]:
            raise InputError(f"The label {errors[0]!r} is a spreadsheet's error. Correct it.")
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has only one class. A classifier needs two or more.")
        return numbers, list(map(str, self.classes_))

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's class by the certified rule, or "abstain" where the rule abstains."""
        [logits], answers = self._outputs(X, "logits"), self.classes_
        if len(self.network_.classes) > len(answers):
            answers = np.array([*answers, self.network_.classes[-1]], object)
        return np.asarray(answers[logits.argmax(1)])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy, in which a row that is referred is not right."""
        return float(np.average(self.predict(X) == column_or_1d(y), weights=sample_weight))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability. The certificate does not say that it is calibrated."""
        return self._logits(X).double().softmax(1).numpy()

    def predict_set(self, X: Any) -> np.ndarray:
        """Return whether each of `classes_` is in each row's set. It needs `coverage`."""
        return self._outputs(X, "set")[0]


@dataclass(eq=False, repr=False, kw_only=True)
class CertifiedRegressor(RegressorMixin, _Certified):
    """`CertifiedClassifier` for a numeric label, with the same cautions.

    With a `tolerance`, such as 2.5 or "10%", `bound_` is on the share of rows that are off by more.
    Without one it is on the mean error, in which no row counts for more than `clip`.
    """

    __module__ = "gibbscert"  # the name that a pickle holds

    deliver: str = "holdout"
    tolerance: float | str | None = None
    clip: float | None = None
    _fixed: ClassVar[Mapping[str, Any]] = {"regression": True}

    def predict(self, X: Any) -> np.ndarray:
        return self._outputs(X, "value")[0]

    def predict_interval(self, X: Any) -> np.ndarray:
        """Return the low and the high end of each row's interval. It needs `coverage`."""
        return np.stack(self._outputs(X, "low", "high"), 1)
