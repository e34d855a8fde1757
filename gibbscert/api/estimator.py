"""Provide scikit-learn estimators that train a network for a table and certify it."""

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
from gibbscert.api.given_columns import given_column, other_predictions, require_same_order
from gibbscert.api.given_subgroups import column_names, subgroups_given
from gibbscert.api.options import with_shared_options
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
    """This reports bad input as a ValueError, which scikit-learn's tools expect."""


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except GibbscertError as error:
        raise InputError(str(error)) from None


@dataclass
class _FittedRows(RowSource):
    """This holds the rows that `fit` was given, which it has read already."""

    dataset: Dataset

    def read(self, run: Run) -> Dataset:
        return self.dataset


@dataclass(eq=False, repr=False)
class _Certified(BaseEstimator):
    """This is what both estimators share. Their arguments are its fields.

    An argument that is a config key is passed on under its own name. An estimator that was pickled
    before a field was added has its default.
    """

    delta: float | str = 0.05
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
        """Return the resolved config of a fit, from the estimator's parameters."""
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
        """Return the rows as a `Dataset`, and remember their columns for `predict`. A frame, or an
        array with options about columns, is read as the command reads a table."""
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
        """Train a network on the rows, certify it, and return the estimator.

        Parameters
        ----------
        X : data frame or array_like
            The rows. Cells may be missing, and a frame's columns may hold categories.
        y : array_like
            The labels. As in scikit-learn, they go with the rows by position, whatever their index.
        groups : array_like, optional
            Each row's subject, such as a patient or a device, if several rows may share one.

        Returns
        -------
        self

        Examples
        --------
        >>> model.fit(X, y).passed_
        True
        """
        with _as_value_errors():
            require_same_order({"X": X, "groups": groups, "by": self.by, "against": self.against})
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
        """Return the named outputs of the certified rule on `X`, such as prediction sets or the
        ends of intervals. Raise an error if the rule has none."""
        logits, network = self._logits(X), self.network_
        outputs = rules.applied(logits, network.rule, network.description.get("target"))
        if names[0] not in outputs:
            raise InputError("That needs `coverage`, and enough rows to support it.")
        return [outputs[name].numpy() for name in names]


@with_shared_options
@dataclass(eq=False, repr=False, kw_only=True)
class CertifiedClassifier(ClassifierMixin, _Certified):
    """This scikit-learn classifier trains a network for a table, and bounds its true error.

    **The bound is void if a step before it in a pipeline was fitted on the same rows**, such as a
    scaler, an imputer or a selector, or if a grid search or any other choice among fits surrounds
    it. It scales, imputes, encodes and tunes by itself. To choose among N fits that are listed
    beforehand, give each ``settings={"candidates": N}``.

    It takes a data frame or an array, and passes scikit-learn's estimator checks.

    Parameters
    ----------
    {delta}
    deliver : {"best", "annealed", "holdout"}, default "best"
        The method whose network `predict` uses. "best" runs both, and takes the one with the
        smaller bound, which is corrected for that choice. With `groups`, or with a guarantee beyond
        the error, it gives way to "holdout".
    balance : bool, default False
        Whether each class has the same weight in training.
    {independent seed device settings verbose name}
    {positive threshold sensitivity max_error coverage per_class}
    {by against measure require}

    Attributes
    ----------
    bound_ : float or None
        After `fit`, the upper bound on the true error. It is None if `measure` leaves that out.
    classes_ : numpy.ndarray
        The labels, in the order of the columns of `predict_proba` and `predict_set`.
    certificate_ : dict
        The content of certificate.json.
    network_ : CertifiedNetwork
        The torch module that `predict` uses.
    statements_, bounds_, threshold_, passed_
        The result's `statements`, `bounds`, `threshold` and `passed`.
    result_ : Certification
        The whole result, to print, verify, export or plot.

    Examples
    --------
    The examples of the methods continue this one.

    >>> import numpy as np, gibbscert
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> quick = {"holdout": {"hidden": [[]], "steps": 100, "penalty": 0.1}}
    >>> y = np.where(X[:, 0] > 0, "ill", "well")
    >>> model = gibbscert.CertifiedClassifier(deliver="holdout", coverage=0.9, settings=quick)
    >>> model = model.fit(X, y)
    >>> model.bound_ < 0.25
    True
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
        """Set `classes_`, and return each label's index in it, with the classes' names as text."""
        if errors := [label for label in pd.unique(y) if is_error(label)]:
            raise InputError(f"The label {errors[0]!r} is a spreadsheet's error. Correct it.")
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has only one class. A classifier needs two or more.")
        return numbers, list(map(str, self.classes_))

    def predict(self, X: Any) -> np.ndarray:
        """Return each row's class by the certified rule.

        Parameters
        ----------
        X : data frame or array_like
            The rows. A frame's columns go by name, in any order.

        Returns
        -------
        numpy.ndarray
            A label for each row, or "abstain" where the rule abstains.

        Examples
        --------
        >>> model.predict([[2, 0], [-2, 0]]).tolist()
        ['ill', 'well']
        """
        [logits], answers = self._outputs(X, "logits"), self.classes_
        if len(self.network_.classes) > len(answers):
            answers = np.array([*answers, self.network_.classes[-1]], object)
        return np.asarray(answers[logits.argmax(1)])

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return the accuracy on these rows, which is no bound. An abstention counts as wrong.

        Parameters
        ----------
        X : data frame or array_like
            The rows. A frame's columns go by name, in any order.
        y : array_like
            The labels.
        sample_weight : array_like, optional
            A weight for each row.

        Returns
        -------
        float

        Examples
        --------
        >>> model.score([[2, 0], [-2, 0]], ["ill", "ill"])
        0.5
        """
        with _as_value_errors():
            require_same_order({"X": X, "sample_weight": sample_weight})
        return float(np.average(self.predict(X) == column_or_1d(y), weights=sample_weight))

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return each class's probability. The certificate does not say that it is calibrated.

        Parameters
        ----------
        X : data frame or array_like
            The rows. A frame's columns go by name, in any order.

        Returns
        -------
        numpy.ndarray
            A row for each of `X`, and a column for each of `classes_`.

        Examples
        --------
        >>> model.predict_proba([[2, 0]]).round().tolist()
        [[1.0, 0.0]]
        """
        return self._logits(X).double().softmax(1).numpy()

    def predict_set(self, X: Any) -> np.ndarray:
        """Return the set of classes that holds each row's label at the rate `coverage`.

        Parameters
        ----------
        X : data frame or array_like
            The rows. A frame's columns go by name, in any order.

        Returns
        -------
        numpy.ndarray of bool
            Whether each of `classes_` (a column) is in the set of each row.

        Raises
        ------
        GibbscertError
            If there is no `coverage`, or the rows did not support it.

        Examples
        --------
        >>> model.predict_set([[2, 0]]).tolist()
        [[True, False]]
        """
        return self._outputs(X, "set")[0]


@with_shared_options
@dataclass(eq=False, repr=False, kw_only=True)
class CertifiedRegressor(RegressorMixin, _Certified):
    """This scikit-learn regressor trains a network for a table, and bounds its true error.

    The cautions of `CertifiedClassifier` about pipelines and grid searches apply. `score` is
    scikit-learn's R², which is not certified.

    Parameters
    ----------
    {delta tolerance clip coverage}
    deliver : {"holdout", "annealed", "best"}, default "holdout"
        The method whose network `predict` uses. The last two need a `tolerance`, and no other
        guarantee.
    {independent seed device settings verbose name by against measure require}

    Attributes
    ----------
    bound_ : float or None
        After `fit`, the upper bound on the share of rows that are off by more than `tolerance`.
        Without a tolerance it is on the mean error, in which no row counts for more than `clip`.
        It is None if `measure` leaves that out.
    certificate_ : dict
        The content of certificate.json.
    network_ : CertifiedNetwork
        The torch module that `predict` uses.
    statements_, bounds_, threshold_, passed_
        The result's `statements`, `bounds`, `threshold` and `passed`.
    result_ : Certification
        The whole result, to print, verify, export or plot.

    Examples
    --------
    The examples of the methods continue this one.

    >>> import numpy as np, gibbscert
    >>> X = np.random.default_rng(0).normal(size=(400, 2))
    >>> quick = {"holdout": {"hidden": [[]], "steps": 100, "penalty": 0.1}}
    >>> y = 10 + 2 * X[:, 0]
    >>> model = gibbscert.CertifiedRegressor(tolerance=1, coverage=0.9, settings=quick)
    >>> model = model.fit(X, y)
    >>> model.bound_ < 0.25
    True
    """

    __module__ = "gibbscert"  # the name that a pickle holds

    deliver: str = "holdout"
    tolerance: float | str | None = None
    clip: float | None = None
    _fixed: ClassVar[Mapping[str, Any]] = {"regression": True}

    def predict(self, X: Any) -> np.ndarray:
        """Return the predicted number for each row.

        Parameters
        ----------
        X : data frame or array_like
            The rows. A frame's columns go by name, in any order.

        Returns
        -------
        numpy.ndarray

        Examples
        --------
        >>> model.predict([[1, 0]]).round().tolist()
        [12.0]
        """
        return self._outputs(X, "value")[0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Return scikit-learn's R² on these rows, which is no bound.

        Parameters
        ----------
        X : data frame or array_like
            The rows. A frame's columns go by name, in any order.
        y : array_like
            The labels.
        sample_weight : array_like, optional
            A weight for each row.

        Returns
        -------
        float

        Examples
        --------
        >>> model.score(X, y) > 0.9
        True
        """
        with _as_value_errors():
            require_same_order({"X": X, "sample_weight": sample_weight})
        return float(super().score(X, y, sample_weight))

    def predict_interval(self, X: Any) -> np.ndarray:
        """Return the interval that holds each row's label at the rate `coverage`.

        Parameters
        ----------
        X : data frame or array_like
            The rows. A frame's columns go by name, in any order.

        Returns
        -------
        numpy.ndarray
            A row for each of `X`, with the low end and the high end.

        Raises
        ------
        GibbscertError
            If there is no `coverage`, or the rows did not support it.

        Examples
        --------
        >>> [[low, high]] = model.predict_interval([[1, 0]])
        >>> bool(low <= model.predict([[1, 0]])[0] <= high)
        True
        """
        return np.stack(self._outputs(X, "low", "high"), 1)
