"""Define `Sample`: the labels and a model's outputs on the rows that its bounds rest on.

outcomes.h5 stores it, and holds no inputs.
"""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from gibbscert.base import hdf5
from gibbscert.data.dataset import Subgroups
from gibbscert.measures.decisions import Rule
from gibbscert.measures.outputs import Outputs

FILE, KIND = "outcomes.h5", "outcomes"
_PARTS = ("outputs", "companions", "planning")


@dataclass(frozen=True)
class Sample:
    """A model's outputs on the independent rows that certify it, with their labels and
    subgroups."""

    outputs: Outputs  # on the independent units: rows, or one random row of each group
    classes: list[str]
    rule: Rule = field(default_factory=Rule)  # the part that was fixed before these rows were seen
    abstains: bool = False  # whether the model abstains by a rule that was fixed beforehand
    subgroups: dict[str, Subgroups] = field(default_factory=dict)  # by their column
    companions: Outputs | None = None  # the other rows of the groups
    group_of: np.ndarray | None = None  # the place of each one's group in `outputs`
    planning: Outputs | None = None  # other rows, which fix the thresholds that are tested

    def __len__(self) -> int:
        return len(self.outputs.y)

    def as_artifact(self) -> hdf5.Artifact:
        """Return the sample as the arrays and the metadata of outcomes.h5."""
        parts = {name: part.arrays() for name in _PARTS if (part := getattr(self, name))}
        arrays = {f"{name}/{key}": array for name in parts for key, array in parts[name].items()}
        arrays |= {f"by/{k}": each.of_row for k, each in enumerate(self.subgroups.values())}
        if self.group_of is not None:
            arrays["group_of"] = self.group_of
        by = [[column, each.names] for column, each in self.subgroups.items()]
        meta = {"classes": self.classes, "rule": self.rule, "abstains": self.abstains, "by": by}
        return hdf5.Artifact(arrays, meta)

    def digest(self) -> str:
        stored = self.as_artifact()
        return hdf5.content_digest(stored.arrays, stored.meta)

    @classmethod
    def of(cls, stored: hdf5.Artifact) -> "Sample":
        """Return the sample that `as_artifact` stored."""
        parts: dict[str, Any] = {n: Outputs(**stored.group(n)) for n in _PARTS if stored.group(n)}
        meta, by = stored.meta, enumerate(stored.meta["by"])
        return cls(
            classes=meta["classes"],
            rule=meta["rule"],
            abstains=meta["abstains"],
            subgroups={column: Subgroups(names, stored[f"by/{k}"]) for k, (column, names) in by},
            group_of=stored.arrays.get("group_of"),
            **parts,
        )
