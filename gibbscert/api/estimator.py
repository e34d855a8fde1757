"""`gibbscert.CertifiedClassifier`: the certificate for a table, as a scikit-learn estimator."""

import tempfile
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from gibbscert.base.errors import GibbscertError
from gibbscert.base.precision import torch_defaults
from gibbscert.config.methods import needed_for
from gibbscert.config.resolve import Run, merged, resolve
from gibbscert.data.arrays import from_arrays
from gibbscert.data.dataset import Dataset
from gibbscert.data.groups import GIVEN_GROUPS
from gibbscert.data.tables import from_table
from gibbscert.delivery.loading import load
from gibbscert.models.networks import GIVEN
from gibbscert.orchestration.pipeline import Pipeline
from gibbscert.readers.cells import is_error
from gibbscert.readers.frames import as_pandas, from_frame
from gibbscert.readers.reading import Arrays
from gibbscert.report.wording import headline
from gibbscert.stages.own_files import column_options, row_options

LABEL, GROUP = "(y)", GIVEN_GROUPS  # the columns that `fit` adds to a frame
NUMBERS: dict[str, Any] = {"dtype": np.float64, "ensure_all_finite": "allow-nan"}


class InputError(GibbscertError, ValueError):
    """scikit-learn's tools expect a ValueError of bad input."""


@contextmanager
def _as_value_errors() -> Iterator[None]:
    try:
        yield
    except GibbscertError as error:
        raise InputError(str(error)) from None


class CertifiedClassifier(ClassifierMixin, BaseEstimator):
    """A network for a table, with a bound on its true error that holds with probability 1 - δ.

    **The bound is void if a step before it in a pipeline was fitted on the same rows**, such as a
    scaler, an imputer or a selector, and if a grid search or any other choice among fits surrounds
    it. It scales, imputes, encodes and tunes by itself. To choose among N fits that are listed
    beforehand, give each
    `settings={"candidates": N}`.

    `deliver` is "annealed", "holdout" or "best". `balance` weights the classes in training.
    Evidence that the rows are dependent stops `fit`, unless it gets `groups` or `independent` gives
    your word. `settings` are an experiment's config keys. After `fit`, `bound_` is the bound,
    `certificate_` the content of certificate.json, and `network_` the torch module.
    """

    def __init__(
        self,
        delta: float = 0.05,
        *,
        deliver: str = "annealed",
        balance: bool = False,
        independent: bool = False,
        seed: int = 0,
        device: str = "auto",
        settings: Mapping[str, Any] | None = None,
    ) -> None:
        self.delta, self.deliver, self.balance = delta, deliver, balance
        self.seed, self.device, self.settings = seed, device, settings
        self.independent = independent

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def _run(self, grouped: bool) -> Run:
        """An argument that is left at its default gives way to `settings`."""
        settings = self.settings or {}
        data = {"train": GIVEN, "label": LABEL, **({"group": GROUP} if grouped else {})}
        own: dict[str, Any] = {
            "data": {**data, **({"independent": True} if self.independent else {})}
        }
        for key, default in (("deliver", "annealed"), ("balance", False)):
            if (value := getattr(self, key)) != default:
                if settings.get(key, value) != value:
                    raise GibbscertError(f"`{key}` is given twice, and differs. Remove one.")
                own[key] = value
        deliver = own.get("deliver", settings.get("deliver", "annealed"))
        experiment = merged({"methods": needed_for(deliver) or ["annealed"]}, settings, own)
        top = {"seed": self.seed, "delta": self.delta, "device": self.device}
        return resolve({**top, "experiments": {"model": experiment}}).run("model")

    def _dataset(self, x: Any, y: np.ndarray, groups: Any, run: Run) -> Dataset:
        """`y` numbers the classes."""
        data, options = run.experiment.data, row_options(run.experiment.data, run.seed)
        if data.classes:
            raise GibbscertError("The classes are those of y: remove data.classes.")
        by_name = data.group or data.drop or data.categorical
        if isinstance(x, pd.DataFrame) or by_name:
            added = {LABEL: y} | ({} if groups is None else {GROUP: np.asarray(groups)})
            self._columns: list[Any] | None = list(pd.DataFrame(x).columns)
            frame = pd.DataFrame(x).set_axis(list(map(str, self._columns)), axis=1).assign(**added)
            dataset = from_table(from_frame(frame, "X"), None, column_options(data), options)
        else:
            self._columns = None
            dataset = from_arrays(Arrays("X", x, y), None, options)
        dataset.classes = list(map(str, self.classes_))
        return dataset

    def fit(self, X: Any, y: Any, groups: Any = None) -> Self:
        """`X` is a data frame or an array. Rows with equal `groups` share a patient or a device."""
        X = as_pandas(X)
        self._from_frame = isinstance(X, pd.DataFrame)
        x, y = validate_data(self, X, y, skip_check_array=self._from_frame, **NUMBERS)
        y = column_or_1d(y, warn=True)
        check_consistent_length(x, y, groups)
        if pd.isna(y).any():
            raise InputError(
                f"y[{pd.isna(y).argmax()}] is missing (NaN). Fill it in, or remove its row."
            )
        if errors := [label for label in pd.unique(y) if is_error(label)]:
            raise InputError(f"The label {errors[0]!r} is a spreadsheet's error. Correct it.")
        check_classification_targets(y)
        self.classes_, numbers = np.unique(y, return_inverse=True)
        if len(self.classes_) < 2:
            raise InputError("y has only one class. A classifier needs two or more.")
        with _as_value_errors(), torch_defaults(), tempfile.TemporaryDirectory() as folder:
            run, threads = self._run(groups is not None), torch.get_num_threads()
            pipeline = Pipeline(run, "model", Path(folder), device=self.device, threads=threads)
            pipeline.data(self._dataset(x, numbers, groups, run))
            self.certificate_, self.network_ = pipeline.certificate(), load(folder)
        self.bound_ = headline(self.certificate_)["value"]
        for warning in self.certificate_["warnings"]:
            warnings.warn(warning, stacklevel=2)
        return self

    def _logits(self, X: Any) -> torch.Tensor:
        """A frame's columns go by name, in any order."""
        check_is_fitted(self, "network_")
        X = as_pandas(X)
        if not (self._from_frame and isinstance(X, pd.DataFrame)):
            X = validate_data(self, X, reset=False, **NUMBERS)
            X = X if self._columns is None else pd.DataFrame(X, columns=self._columns)
        with _as_value_errors(), torch_defaults(), torch.no_grad():
            rows = self.network_.encode(X)
            with warnings.catch_warnings(action="ignore"):  # the scale was judged on all the rows
                return torch.cat([self.network_(block) for block in rows.split(2000)])

    def predict(self, X: Any) -> np.ndarray:
        places = self._logits(X).argmax(1).numpy()
        return np.asarray(self.classes_[places])

    def predict_proba(self, X: Any) -> np.ndarray:
        """The certificate does not say that they are calibrated."""
        return self._logits(X).double().softmax(1).numpy()
