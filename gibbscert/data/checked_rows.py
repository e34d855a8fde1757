"""Read the labels, check the rows and split them, in one way for files, frames and arrays."""

from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from gibbscert.data import checks, labels, numeric_labels, totals
from gibbscert.data.dataset import Dataset, RowOptions, Subgroups
from gibbscert.data.dependence import ComparedRows, Independence, independent_rows
from gibbscert.data.groups import GIVEN_GROUPS, Groups, record_groups
from gibbscert.data.readers.cells import PLACE, Cells
from gibbscert.data.splits import certified_part, split
from gibbscert.data.subgroups import subgroup_warnings


class ReadLabels(NamedTuple):
    y: np.ndarray  # indices into the classes, or a regression's numbers
    classes: labels.Classes


def labels_in(
    cells: Cells,
    label: str,
    options: RowOptions,
    decimal: str | None = None,
    logits: list[str] | None = None,
) -> ReadLabels:
    """Return the column `label` as classes or numbers. `logits` are the classes, if a module's
    outputs fix them."""
    if options.regression:
        return ReadLabels(numeric_labels.in_table(cells, label, decimal), labels.Classes([]))
    what, written = f"The label {label!r} of {cells.origin}", labels.label_texts(cells, label)
    if not options.classes and cells.unit != PLACE:
        totals.require_none(cells, label)
    classes = labels.classes_of(written, options.classes, what, logits)
    return ReadLabels(labels.class_numbers(written, classes.names, what), classes)


class CheckedRows:
    """The independent units (rows or groups) of a data set, split into those that are certified and
    the preprocessing rows. There are no preprocessing rows unless the preprocessing `fits`
    something."""

    def __init__(
        self,
        origin: str,
        columns: ComparedRows,
        groups: Groups | None,
        options: RowOptions,
        *,
        fits: bool,
    ) -> None:
        """Find the independent units, raising an error if the rows seem dependent, and split
        them."""
        self.columns, self.groups, self.options = columns, groups, options
        self.units = "groups" if groups else "rows"
        one_of_each = groups.counted if groups else None
        self.said = Independence(one_of_each, options.unique, options.independent)
        self.counted = independent_rows(columns, self.said, origin)
        self.parts = split(len(self.counted), fits, options, origin, self.units)

    @property
    def held(self) -> np.ndarray:
        """Return the indices of the preprocessing rows."""
        return np.asarray(self.counted[self.parts.held])

    def dataset(
        self,
        x: np.ndarray,
        known: ReadLabels,
        read_off: list[str],
        subgroups: Mapping[str, Subgroups],
        group: str = GIVEN_GROUPS,
        *,
        may_leak: bool = True,
    ) -> Dataset:
        """Return the certified part of the rows `x`, with all that is assumed of them. `read_off`
        lists what was inferred from all the rows, and `group` the column of the groups. Only if a
        column `may_leak` is each compared with the label."""
        (y, classes), counted, options = known, self.counted, self.options
        dataset = certified_part(x, y, classes.names, counted, self.parts, read_off, self.units)
        dataset.subgroups = {k: each.on(counted[self.parts.kept]) for k, each in subgroups.items()}
        dataset.assumptions += self.said.assumptions
        if may_leak and classes.names:
            inputs = [each.on(counted) for each in self.columns.inputs]
            dataset.warnings += checks.leak_warnings(inputs, y[counted])
        dataset.warnings += [*classes.warnings, *subgroup_warnings(subgroups)]
        if not options.independent:
            dataset.warnings += checks.duplicate_warnings(self.columns.equal[counted].tolist())
        if options.regression:
            preprocessing_labels = y[self.held] if options.scale else y[:0]
            dataset.target = numeric_labels.target_of(preprocessing_labels, options.tolerance)
        if options.unique:
            dataset.notes.append(
                f"{len(y) - len(counted)} of {len(y)} rows were dropped as copies, as asked. The "
                "certificate does not bound the error on future data in which rows really do "
                "repeat."
            )
        if self.groups:
            record_groups(dataset, group, self.groups, x, y, self.parts.kept)
        return dataset
