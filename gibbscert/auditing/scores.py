"""Read a model's scores, in one way for the command, Python and the monitor.

Scores are used as the model gives them, so that a threshold can be put on its own output.
"""

import re
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from gibbscert.base.errors import GibbscertError, listed
from gibbscert.data.labels import positive_class

OF_PREDICT = "probability_"  # `gibbscert predict` names a column by this and the class
BY_CHANCE = 1e-4  # the chance that an uninformative score is refused as running backwards
_AS_BITS = {"0": "0|false", "1": "1|true", "False": "false|0", "True": "true|1"}


def _spellings(name: str) -> str:
    name = name.removesuffix(".0")
    return rf"(?:{_AS_BITS.get(name, re.escape(name))})(?:\.0)?"


def _class_of(column: str, classes: Sequence[str]) -> str | None:
    """Return the longest of the classes that the column's name ends in."""
    for flags in (re.NOFLAG, re.IGNORECASE):
        endings = ((name, rf"(.*[\W_]|p)?{_spellings(name)}[)\]]?") for name in classes)
        if found := [name for name, ending in endings if re.fullmatch(ending, column, flags)]:
            return max(found, key=len)
    return None


def own_classes(columns: Sequence[str], labels: Collection[str]) -> list[str]:
    """Return the model's classes if the columns spell them out, since a class may have no rows."""
    names = [re.sub(f"(?i)^{OF_PREDICT}", "", column) for column in columns]
    of_predict = all(name != column for name, column in zip(names, columns, strict=True))
    plain, labelled = ({each.removesuffix(".0") for each in texts} for texts in (names, labels))
    spelt_out = labelled <= plain or (of_predict and not plain.isdisjoint(labelled))
    return names if len(names) > 1 and spelt_out else []


def classes_named(columns: Sequence[str], classes: Sequence[str], in_order: bool) -> list[str]:
    """Return the class of each column: the one that its name ends in, or else the one in its place,
    if the user has listed the classes `in_order`."""
    plain = [re.sub(f"(?i)^{OF_PREDICT}", "", column) for column in columns]
    exact = set(classes)
    named = [name if name in exact else _class_of(name, classes) for name in plain]
    found = [name for name in named if name is not None]
    one_each = len(columns) == len(classes)
    if len(set(found)) == len(columns) and (one_each or exact.issuperset(plain)):
        return found
    if in_order and one_each and all(a in (None, b) for a, b in zip(named, classes, strict=True)):
        return list(classes)
    raise GibbscertError(
        f"The score columns {listed(columns)} do not name the classes {listed(classes)}. Give one "
        "for each class, with a name that ends in it. If the names say nothing of the classes, "
        "list those in the columns' order (--classes, or classes=)."
    )


def of_two_classes(score: np.ndarray, own: int | None, classes: int, log_odds: bool) -> np.ndarray:
    """Return both classes' scores from that of the class `own`: a probability, or its log-odds."""
    if own is None or classes != 2 or not (log_odds or are_probabilities(score)):
        raise GibbscertError(
            "This needs a score for each class. One score will do for two classes, if it is the "
            "probability of the class that `positive` names."
        )
    other = -score if log_odds else 1 - score
    return np.stack([score, other] if own == 0 else [other, score], 1)


def are_probabilities(scores: np.ndarray) -> bool:
    return not ((scores < 0) | (scores > 1)).any()


class ModelScores(NamedTuple):
    """A model's scores, [rows] or [rows, columns].

    A single score is that of the class `of`. Without one it is the positive class's or, without
    that too, the confidence in the prediction.
    """

    values: np.ndarray
    classes: Sequence[str] = ()  # the class of each column
    of: str | None = None
    log_odds: bool = False

    def by_class(self, classes: Sequence[str]) -> np.ndarray:
        """Return [rows, classes], or the single score. A class that the model lacks has -inf."""
        if self.of is not None:
            own = positive_class(self.of, classes)
            return of_two_classes(self.values, own, len(classes), self.log_odds)
        if self.values.ndim == 1:
            return self.values
        places = {name: k for k, name in enumerate(classes)}
        own_places = [
            places[c] if c in places else positive_class(c, classes) for c in self.classes
        ]
        ordered = np.full((len(self.values), len(classes)), -np.inf)
        ordered[:, own_places] = self.values
        return ordered


def _chance_of_so_low(score: np.ndarray, own: np.ndarray) -> float:
    """Return the p-value of Mann and Whitney's test that the `own` rows' scores are the lower."""
    known = ~np.isnan(score)
    ours, others = score[known & own], np.sort(score[known & ~own])
    if not (pairs := len(ours) * len(others)):
        return 1.0
    above = (others.searchsorted(ours, "left") + others.searchsorted(ours, "right")).sum() / 2
    return float(ndtr((above - pairs / 2) / np.sqrt(pairs * (known.sum() + 1) / 12)))


def falling(scores: np.ndarray, y: np.ndarray, positive: int | None) -> int | None:
    """Return a class whose score is clearly lower on its own rows than on the others, if any."""
    if scores.ndim == 1:
        columns = {} if positive is None else {positive: scores}
    else:
        columns = dict(sorted(enumerate(scores.T), key=lambda pair: pair[0] != positive))
    chances = ((k, _chance_of_so_low(score, y == k)) for k, score in columns.items())
    return next((k for k, chance in chances if chance * len(columns) < BY_CHANCE), None)
