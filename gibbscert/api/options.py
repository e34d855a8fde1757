"""Describe once the options that `audit`, `certify` and the estimators share."""

import inspect
import re
from typing import TypeVar

T = TypeVar("T")

_ENTRIES = """
delta : float or str, default 0.05
    The bounds hold with probability at least 1 − `delta` over the draw of the rows. It may be
    written as "5%".
name : str, optional
    The model's name and version, such as "loan model 2.3". It heads the report.
seed : int, default 0
    The seed of the split and the training. Fix it before you see a bound.
device : {"auto", "cpu", "cuda"}, default "auto"
    Where to train. "auto" takes a GPU if one works.
verbose : bool, default False
    Whether `fit` prints its progress.
settings : dict, optional
    Further keys of an experiment in the config, such as ``{"model": {"hidden": [32]}}``.
groups : array_like, optional
    Each row's subject, such as a patient or a device, if several rows may share one. In `audit`
    it may also be the name of a column of `x`, which the model then does not get.
unique : bool, default False
    Whether equal rows are copies, of which one is kept.
independent : bool, default False
    Whether you declare that the rows are independent. Evidence that they are not stops the run,
    unless this is true or `groups` or the removal of copies accounts for it.
positive : label, optional
    The class that is to be found. Its sensitivity, specificity, precision and negative predictive
    value are bounded from below.
threshold : float, optional
    Your own cut-off: a row is flagged as `positive` if its score is at least this.
sensitivity, specificity, precision : float, optional
    A level between 0 and 1, for at most one of the three. The run sets the threshold that
    guarantees it. It needs `positive`.
max_error : float, optional
    The highest error allowed among the rows that are answered. The run sets a confidence below
    which the model abstains.
coverage : float, optional
    How often a set of classes, or a regression's interval, must hold the label, such as 0.9.
per_class : bool, default False
    Whether the sets must reach `coverage` in each class.
regression : bool, default False
    Whether the label is a number. The mean absolute error is then bounded.
tolerance : float or str, optional
    For a numeric label, the largest error that counts as right, such as 2.5 or "10%" of the label.
    The share of rows that are off by more is bounded.
clip : float, optional
    The most that one row's error counts for in the mean error. By default it is chosen from the
    rows, and the bound is corrected for that choice.
by : str, list of str, array_like or dict, optional
    The subgroups that get bounds of their own: names of a frame's columns, a value for each row,
    or such values by name.
against : model, array_like or str, optional
    Another model that never saw these rows, its predictions, or the name of the column that holds
    them, which is then no input. This model's error minus that one's is bounded from both sides.
measure : str or list of str, optional
    The only measures to bound, beside targets and requirements, such as ``["recall", "f1"]``.
    Each takes a share of δ (a union bound), so fewer measures give tighter bounds.
require : str or list of str, optional
    Requirements, such as ``"error<=0.1"``. The result has passed only if all are certified.
out : str or path, optional
    A folder that keeps the files, for `verify` and `monitor`. It also records repeated runs on the
    same rows, since a choice among those would void the bound.
"""
_BY_FIRST_NAME = {
    re.split("[, ]", entry)[0]: entry for entry in re.split(r"\n(?=\w)", _ENTRIES.strip())
}


def with_shared_options(documented: T) -> T:
    """Replace each line such as `{delta seed}` in the docstring by those options' descriptions."""

    def entries(line: re.Match[str]) -> str:
        return "\n".join(_BY_FIRST_NAME[name] for name in line[1].split())

    text = inspect.cleandoc(documented.__doc__ or "")  # python -OO has removed it
    documented.__doc__ = re.sub(r"^\{([\w ]+)\}$", entries, text, flags=re.MULTILINE)
    return documented
