"""Read a user's training and test files into a `Dataset`."""

from pathlib import Path

from gibbscert.auditing import other_model
from gibbscert.base.errors import GibbscertError
from gibbscert.config.schema import DataKeys
from gibbscert.config.task import Task
from gibbscert.data.arrays import from_arrays
from gibbscert.data.dataset import ColumnOptions, Dataset, RowOptions
from gibbscert.data.readers.array_files import ONLY_TEST_ROWS
from gibbscert.data.readers.cells import Arrays, Cells, Reading, tidy
from gibbscert.data.readers.files import read_rows
from gibbscert.data.tables import from_table


def row_options(data: DataKeys, seed: int, task: Task) -> RowOptions:
    said = data.scale == "auto", data.unique, data.independent
    return RowOptions(seed, data.train_size, data.classes, *said, task.regression, task.tolerance)


def column_options(data: DataKeys, task: Task) -> ColumnOptions:
    own = {k: getattr(data, k) for k in ColumnOptions._fields if k not in Task.model_fields}
    return ColumnOptions(**own, by=task.by, against=task.against)


def compare_with_other_model(dataset: Dataset, data: DataKeys, task: Task) -> None:
    """Turn the predictions in `dataset.against`, if there are any, into that model's errors."""
    if dataset.against is None:
        return
    column, listed = str(task.against), bool(data.classes)
    if task.regression:
        dataset.against = other_model.distances_of(dataset.against, dataset.y)
    else:
        answers = dataset.against.tolist()
        other_model.require_classes(answers, dataset.classes, listed, column)
        dataset.against = other_model.errors_of(answers, dataset.y, dataset.classes, listed)
    dataset.assumptions.append(other_model.UNSEEN)
    dataset.warnings += other_model.doubt_warnings(dataset.against, column)


def _reading(data: DataKeys) -> Reading:
    keys = ("decimal", "encoding", "sheet", "header", "label", "group", "image_size")
    expected = [tidy(data.label)] if data.label and data.header is not False else []
    return Reading(**{key: getattr(data, key) for key in keys}, expected=expected)


def _test_rows(path: Path, reading: Reading) -> Cells | Arrays:
    workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    rows = read_rows(path, reading if workbook else reading._replace(sheet=None))
    return rows.test if isinstance(rows, Arrays) and rows.test else rows


def load_own(
    data: DataKeys, seed: int, task: Task | None = None, *, as_given: bool = False
) -> Dataset:
    """Return the `Dataset` of the files that an experiment names as `data.train` and `data.test`.

    Both are tables (`Cells`), or both hold arrays or images (`Arrays`). If `task.against` names a
    column of another model's predictions, the dataset gets that model's errors. Test pictures with
    16 bits take the training pictures' value for white. `as_given` says that the rows go to a
    user's own module, so that an image's axes are left in their order.

    A training file may hold test rows of its own. They are used if no test file is named, and are
    left out with a note if they cannot be scored.
    """
    path, reading, task = Path(str(data.train)), _reading(data), task or Task()
    train, options = read_rows(path, reading), row_options(data, seed, task)
    reading = reading._replace(white=train.white if isinstance(train, Arrays) else None)
    test = _test_rows(Path(data.test), reading) if data.test else None
    if isinstance(train, Cells) and not isinstance(test, Arrays):
        dataset = from_table(train, test, column_options(data, task), options)
        compare_with_other_model(dataset, data, task)
        return dataset
    if isinstance(train, Cells) or isinstance(test, Cells):
        raise GibbscertError(
            "One of the train and test files is a table and one holds arrays. Use one kind."
        )
    if data.drop or data.categorical:
        raise GibbscertError(f"{path} has no named columns. Remove `drop` and `categorical`.")
    if data.group or data.text or task.by or task.against:
        key = "group" if data.group else "text" if data.text else "by" if task.by else "against"
        raise GibbscertError(f"{path} has no named columns, so no `{key}`. Save it as a table.")
    if ONLY_TEST_ROWS in train.notes:
        raise GibbscertError(f"{path} has test images alone. Put the training images there too.")
    if test is None and train.test:
        try:
            return from_arrays(train, train.test, options, as_given=as_given)
        except GibbscertError as error:  # such test rows often have their labels withheld
            train = train._replace(notes=[*train.notes, f"Its test rows were not scored. {error}"])
    return from_arrays(train, test, options, as_given=as_given)
