"""Turn another model's predictions into the least and the most that its error on each row may be.

A row without a prediction is in doubt. To count it as an error would flatter the audited model.
"""

from collections.abc import Sequence

import numpy as np

from gibbscert.auditing.predictions import is_missing, outcomes_among, require_no_scores
from gibbscert.base.errors import GibbscertError, listed
from gibbscert.data import labels
from gibbscert.measures.outputs import NO_PREDICTION, UNKNOWN_LABEL

UNSEEN = "The model that it is compared with never saw these rows, and was chosen beforehand."


def _misspelt(texts: set[str], classes: Sequence[str]) -> set[str]:
    """Return those of the texts that may be a class in another spelling."""
    folded = {name.casefold() for name in classes}
    places = labels.class_of_each(texts, classes)
    return {text for text in texts if places[text] is not None or text.casefold() in folded}


def _outside(answers: Sequence[str], predicted: np.ndarray) -> set[str]:
    return {answers[row] for row in np.flatnonzero(predicted == NO_PREDICTION).tolist()}


def require_classes(
    answers: Sequence[str], classes: Sequence[str], listed_by_user: bool, column: str
) -> None:
    """Refuse a column whose answers may be wrong only in how they are written."""
    distinct = [text for text in dict.fromkeys(answers) if text in classes or not is_missing(text)]
    if not distinct:
        raise GibbscertError(f"against: {column!r} holds no prediction. Name another column.")
    if not classes:
        return
    predicted = outcomes_among([], distinct, classes, listed_by_user).predicted
    assert predicted is not None
    outside = _outside(distinct, predicted)
    require_no_scores(outside, f"column {column!r}")
    if unlike := outside if len(outside) == len(distinct) else _misspelt(outside, classes):
        raise GibbscertError(
            f"against: {column!r} has the predictions {listed(sorted(unlike), 5)}, and the classes "
            f"are {listed(classes, 5)}. Spell both alike."
        )


def errors_of(
    answers: Sequence[str], y: np.ndarray, classes: Sequence[str], listed_by_user: bool
) -> np.ndarray:
    """Return [rows, 2]: whether each answer is surely wrong, and whether it may be."""
    predicted = outcomes_among([], answers, classes, listed_by_user).predicted
    assert predicted is not None
    outside = _outside(answers, predicted) if classes else set(answers)
    unclear = set(filter(is_missing, outside)) | (_misspelt(outside, classes) if classes else set())
    doubtful = np.fromiter(map(unclear.__contains__, answers), bool, len(answers))
    doubtful |= y == UNKNOWN_LABEL
    return np.stack([(predicted != y) & ~doubtful, (predicted != y) | doubtful], 1)


def distances_of(values: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Return [rows, 2]: the least and the most that each predicted number is from its label."""
    distance, known = np.abs(values - y), ~np.isnan(values)
    return np.stack([np.where(known, distance, 0.0), np.where(known, distance, np.inf)], 1)


def doubt_warnings(against: np.ndarray, column: str) -> list[str]:
    """Return a warning if some rows of `errors_of` or `distances_of` are in doubt."""
    if not (count := int((against[:, 0] != against[:, 1]).sum())):
        return []
    return [
        f"{count:,} of {len(against):,} rows have no clear prediction in {column!r}. They count "
        "against both bounds on the difference."
    ]
