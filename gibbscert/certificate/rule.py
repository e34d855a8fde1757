"""The rule of a certified predictor. It is apart from the bounds, since a path scores by it."""

from typing_extensions import TypedDict


class Rule(TypedDict, total=False):
    """How a model's scores become its answer."""

    positive: int  # the number of a class
    threshold: float  # it is the answer where its score is at least this, and nowhere else
    abstain_below: float  # of the highest score
    set_thresholds: list[float | None]  # by class, as `threshold`; None is in every set
    radius: float  # of the interval about a predicted number
    digits: int  # its thresholds hold for scores that are rounded to this many significant digits
