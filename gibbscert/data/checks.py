"""Signs that rows are not independent, or that a column is no feature. They change nothing."""

import re
from collections.abc import Sequence

import numpy as np

from gibbscert.data.cells import Cells

_ID_NAME = re.compile(r"(?i:(^|[\W_])(id|uuid|index|key)$|^unnamed|^column 1$)|[a-z](Id|ID)$")


def id_columns(cells: Cells, names: Sequence[str]) -> list[str]:
    found = []
    for name in names:
        values = cells.column(name)
        distinct = set(values)
        if len(distinct) < 0.95 * len(values):
            named = _ID_NAME.search(name) and len(distinct) > 20
            found += [name] if named else []
        elif all(re.fullmatch(r"\d{1,18}(\.0)?", cell) for cell in distinct):
            whole = np.array([float(cell) for cell in values])
            counting = np.ptp(whole) < 2 * len(values) or (np.diff(whole) > 0).all()
            found += [name] if counting or _ID_NAME.search(name) else []
        elif _ID_NAME.search(name) or not any(re.fullmatch(r"[-+−\d.,eE\s]+", c) for c in distinct):
            found.append(name)
    return found


def id_warnings(names: Sequence[str]) -> list[str]:
    return [
        f"Column {name!r} looks like an ID. If it follows the order of the rows or of the classes, "
        "the certificate will not carry over to new rows: list it under `drop`."
        for name in names
    ]


def duplicate_warnings(rows: Sequence[object]) -> list[str]:
    if not (repeats := len(rows) - len(set(rows))):
        return []
    return [
        f"{repeats} of {len(rows)} rows are duplicates of another row; all were kept. If they are "
        "copies and not separate observations, they are dependent and the certificate is void."
    ]
