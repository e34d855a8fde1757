"""Summarise a certified loss by all that a bound needs: its sum, and the number of rows."""

from typing_extensions import TypedDict

ERROR, CROSS_ENTROPY, MEAN_ERROR = "zero_one", "cross_entropy", "mean_error"
LOSSES = (ERROR, CROSS_ENTROPY)  # those that every PAC-Bayes method bounds


class Total(TypedDict):
    sum: float
    count: int


Totals = dict[str, Total]  # by the loss's name


def class_error(label: int) -> str:
    """Return the name of the error on the class with this number."""
    return f"{ERROR}_in_class_{label}"


def mean(total: Total) -> float:
    """Return the mean loss. Without any row it is 1, the worst that a loss may be."""
    return total["sum"] / total["count"] if total["count"] else 1.0


def of_classes(totals: Totals, classes: int) -> list[Total]:
    return [totals[class_error(label)] for label in range(classes)]
