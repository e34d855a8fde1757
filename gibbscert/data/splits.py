"""Split the rows into those that are certified and those that fit the preprocessing or a prior."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gibbscert.base.errors import GibbscertError
from gibbscert.base.streams import Streams
from gibbscert.data.dataset import Companions, Dataset, Learning, RowOptions

FEWEST_ROWS = 8


class Split(NamedTuple):
    held: np.ndarray
    kept: np.ndarray


def split(rows: int, fits: bool, options: RowOptions, origin: str, units: str = "rows") -> Split:
    """Return the indices of the preprocessing rows and of the certified rows. The split is
    uniformly random, and never looks at what the rows hold. There are preprocessing rows only if
    the preprocessing `fits` something."""
    held = max(2, min(20, rows // 5), min(1000, rows // 20)) if fits else 0
    if rows - held < FEWEST_ROWS:
        extra = f", and {held} more to fit the preprocessing on" if held else ""
        raise GibbscertError(
            f"{origin} has too few {units}: {rows}. The bound needs at least {FEWEST_ROWS}{extra}."
        )
    if (size := options.train_size or rows - held) > rows - held:
        raise GibbscertError(
            f"data.train_size is {size}, but {origin} leaves {rows - held} {units}. Lower it."
        )
    order = Streams(options.seed, "slice").generator().permutation(rows)
    return Split(order[:held], np.sort(order[held : held + size]))


def certified_part(
    x: np.ndarray,
    y: np.ndarray,
    classes: list[str],
    counted: np.ndarray,
    rows: Split,
    read_off: list[str],
    units: str = "rows",
) -> Dataset:
    """Return the certified rows as a `Dataset`. `rows` splits the `counted` ones. `read_off` lists
    what was inferred from all the rows, certified ones included, and becomes an assumption."""
    held, kept = len(rows.held), counted[rows.kept]
    dataset = Dataset(x[kept], y[kept], classes, held_out=held, places=kept)
    dataset.source["unit"] = np.full(len(y), -1)
    dataset.source["unit"][kept] = np.arange(len(kept))
    if read := "; ".join(read_off):
        dataset.assumptions.append(
            f"These were inferred from all the rows, and are taken as known in advance: {read}."
        )
    if blanks := [c for c in classes if c.lower() in ("na", "n/a", "#n/a", "nan", "null", "?")]:
        dataset.warnings.append(
            f"The label {blanks[0]!r} counts as a class. If it means unknown, remove its rows."
        )
    if held:
        dataset.preprocessing_rows = x[counted[rows.held]], y[counted[rows.held]]
        dataset.notes.append(
            f"The inputs' scaling and any lists of categories were fitted on {held:,} random "
            f"preprocessing {units}, which are left out of n."
        )
    if held + len(kept) < len(counted):
        dataset.notes.append(f"train_size took a random {len(kept)} of the {len(counted)} {units}.")
    return dataset


def with_rows_to_learn_from(dataset: Dataset, share: float, seed: int) -> Dataset:
    """Return the dataset with a uniformly random `share` of its certified rows set aside to learn a
    prior from, each with the rest of its group."""
    rows, units = len(dataset.y), "groups" if dataset.group else "rows"
    count = round(share * rows)
    if min(count, rows - count) < FEWEST_ROWS:
        raise GibbscertError(
            f"prior.learn is {share:g}, which leaves {count} {units} to learn from and "
            f"{rows - count} to certify. Each part needs at least {FEWEST_ROWS}."
        )
    learnt = Streams(seed, "learning").generator().permutation(rows) < count
    columns, companions = [dataset.x, dataset.y, np.arange(rows)], None
    places, source = np.where(learnt, -1, np.cumsum(~learnt) - 1), dict(dataset.source)
    if "unit" in source:
        source["unit"] = np.append(places, -1)[source["unit"]]
    if others := dataset.companions:
        columns = [np.concatenate(pair) for pair in zip(columns, others, strict=True)]
        stay = ~learnt[others.of]
        companions = Companions(others.x[stay], others.y[stay], places[others.of[stay]])
    taken = learnt[columns[-1]]
    note = f"The prior was learnt from a random {count} {units}, which are left out of n."
    return replace(
        dataset,
        x=dataset.x[~learnt],
        y=dataset.y[~learnt],
        companions=companions,
        source=source,
        subgroups={column: each.on(~learnt) for column, each in dataset.subgroups.items()},
        places=None if dataset.places is None else dataset.places[~learnt],
        against=None if dataset.against is None else dataset.against[~learnt],
        learning=Learning(*(column[taken] for column in columns)),
        notes=[*dataset.notes, note],
    )
