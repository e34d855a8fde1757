"""Read the arguments `value`, `against`, `low` and `high` of the Python functions.

Each holds something for every row, or names a column of the frame `x`. The check that pandas
arguments agree in their order is here too.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from gibbscert.api.predictors import numbers_on, outputs_on, predictions_in
from gibbscert.auditing.scores import classes_named
from gibbscert.base.errors import GibbscertError, suggestion
from gibbscert.data.numeric_labels import as_floats
from gibbscert.data.readers import tensors
from gibbscert.data.readers.cells import Cell
from gibbscert.data.readers.frames import as_pandas, from_frame


class GivenColumn(NamedTuple):
    """This holds what the user gave for a column, and the name that a report and a monitor use."""

    name: str
    content: Any


def is_model(given: Any) -> bool:
    return callable(given) or hasattr(type(given), "predict")


def frame_columns(option: str, names: Sequence[str], x: Any) -> pd.DataFrame:
    """Return the columns of `x` that the argument `option` names."""
    frame = as_pandas(x)
    columns = list(map(str, getattr(frame, "columns", ())))
    if absent := [name for name in names if name not in columns]:
        hint = suggestion(absent[0], columns) if columns else "Pass its values."
        raise GibbscertError(f"{option}: the rows have no column {absent[0]!r}. {hint}")
    return frame.iloc[:, list(map(columns.index, names))]


def given_column(option: str, given: Any, x: Any) -> GivenColumn:
    """Return the column that the argument `option` holds or names."""
    if not isinstance(given, str):
        tensors.require_aligned(x, None if is_model(given) else given, option)
        own = getattr(given, "name", None) if option == "value" else None
        return GivenColumn(own if own and isinstance(own, str) else option, given)
    return GivenColumn(given, frame_columns(option, [given], x).iloc[:, 0])


def without_named(x: Any, arguments: Iterable[Any]) -> Any:
    """Return the rows without the columns that the `arguments` name, which are no inputs."""
    names = [each for each in arguments if isinstance(each, str)]
    if not names:
        return x
    frame = as_pandas(x)
    return frame.drop(columns=[name for name in frame.columns if str(name) in names])


def _indexes(name: str, given: Any) -> Iterator[tuple[str, pd.Index]]:
    """Yield the index of a pandas argument, or of each pandas column in a dict, with its name."""
    if isinstance(given, pd.Series | pd.DataFrame):
        yield name, given.index
    elif isinstance(given, Mapping):
        for key, column in given.items():
            yield from _indexes(f"{name}[{key!r}]", column)


def _is_reordered(one: pd.Index, other: pd.Index) -> bool:
    if len(one) != len(other) or one.nlevels != other.nlevels or one.equals(other):
        return False
    same_labels = one.isin(other).all() and other.isin(one).all()
    return bool(same_labels) and list(one) != list(other)  # `equals` may tell dtypes apart


def require_same_order(arguments: Mapping[str, Any]) -> None:
    """Refuse two pandas arguments whose indexes hold the same labels in different orders. Either
    the labels or the positions may say which rows belong together."""
    indexes = [each for name, given in arguments.items() for each in _indexes(name, given)]
    for (first, order), (name, index) in combinations(indexes, 2):
        if _is_reordered(order, index):
            raise GibbscertError(
                f"{name} has the index labels of {first} in another order, so it is unclear which "
                f"rows belong together. Pass {name}.loc[{first}.index] to pair them by label, or "
                f"{name}.to_numpy() to pair them by position."
            )


def _require_rows(column: GivenColumn, shape: Sequence[int], rows: int | None) -> None:
    if len(shape) != 1 or rows not in (None, shape[0]) or not shape[0]:
        each = "each row" if rows is None else f"each of the {rows:,} rows"
        raise GibbscertError(f"{column.name!r} has the shape {list(shape)}. Give one for {each}.")


def cells_of(column: GivenColumn, rows: int | None) -> Sequence[Cell]:
    """Return the column's cells. Truth values stay such, and what is missing is empty."""
    content = column.content
    if tensors.is_of_torch(content, "Tensor"):
        content = tensors.as_array(content, column.name)
    values = np.asarray(content, object)
    values = values[:, 0] if values.shape[1:] == (1,) else values
    _require_rows(column, values.shape, rows)
    return from_frame(pd.DataFrame({"given": values}), column.name).columns[0]


def other_predictions(
    column: GivenColumn, x: Any, rows: int, classes: Sequence[str] | None, *, regression: bool
) -> np.ndarray:
    """Return the other model's number or class for each row. `column` holds that model or what it
    returned, and `classes` are the user's list of them, in the order of any scores."""
    given = column.content
    model = given if is_model(given) else lambda _: given
    if regression:
        found = as_floats(numbers_on(model, x), f"Each prediction of {column.name!r}")
    else:
        outputs = outputs_on(model, x)
        places = list(map(str, range(outputs.values.shape[-1]))) if outputs.values.ndim > 1 else []
        names = outputs.classes or classes or outputs.columns or places
        if outputs.columns and classes:
            names = classes_named(outputs.columns, classes, True)
        found = np.array(predictions_in(outputs.values, names), object)
    _require_rows(column, found.shape, rows)
    return found
