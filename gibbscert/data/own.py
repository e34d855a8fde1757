"""A user's files as a `Dataset`."""

from pathlib import Path

from gibbscert.base.errors import GibbscertError
from gibbscert.data.arrays import from_arrays
from gibbscert.data.dataset import Dataset
from gibbscert.data.splits import Settings
from gibbscert.data.tables import from_table
from gibbscert.readers.array_files import ONLY_TEST_ROWS
from gibbscert.readers.cells import Cells, tidy
from gibbscert.readers.files import read_rows
from gibbscert.readers.reading import Arrays, Reading


def _reading(data: Settings) -> Reading:
    named = data["label"] and data["header"] is not False
    keys = ("decimal", "encoding", "sheet", "header", "label", "group", "image_size")
    options = {key: data[key] for key in keys}
    return Reading(**options, expected=[tidy(data["label"])] if named else [])


def _test_rows(data: Settings, reading: Reading) -> Cells | Arrays:
    path = Path(data["test"])
    workbook = path.suffix.lower() in (".xlsx", ".xlsm")
    rows = read_rows(path, reading if workbook else reading._replace(sheet=None))
    return rows.test if isinstance(rows, Arrays) and rows.test else rows


def load_own(data: Settings, seed: int, *, as_given: bool = False) -> Dataset:
    """From the `data` section of an experiment that has `train`."""
    path, reading = Path(data["train"]), _reading(data)
    train = read_rows(path, reading)
    reading = reading._replace(white=train.white if isinstance(train, Arrays) else None)
    test = _test_rows(data, reading) if data["test"] else None
    if isinstance(train, Cells) and not isinstance(test, Arrays):
        return from_table(train, test, data, seed)
    if isinstance(train, Cells) or isinstance(test, Cells):
        raise GibbscertError(
            "One of the train and test files is a table and one holds arrays. Use one kind."
        )
    if data["drop"] or data["categorical"]:
        raise GibbscertError(f"{path} has no named columns. Remove `drop` and `categorical`.")
    for key in filter(data.get, ("group", "text")):
        raise GibbscertError(f"{path} has no named columns, so no `{key}`. Save it as a table.")
    if ONLY_TEST_ROWS in train.notes:
        raise GibbscertError(f"{path} has test images alone. Put the training images there too.")
    if test is None and train.test:
        try:
            return from_arrays(train, train.test, data, seed, as_given=as_given)
        except GibbscertError as error:  # nobody asked for them, and their labels may be withheld
            train = train._replace(notes=[*train.notes, f"Its test rows were not scored. {error}"])
    return from_arrays(train, test, data, seed, as_given=as_given)
