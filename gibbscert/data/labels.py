"""From labels as they were written to class numbers."""

import math
import re
from collections.abc import Sequence

import numpy as np

from gibbscert.data.numbers import number
from gibbscert.errors import GibbscertError

MOST_CLASSES = 1000


def _value(label: str) -> float | None:
    value = number(label, ".")
    return number(label, ",") if value is None else value


def _key(label: str) -> str:
    """1 and 1.0 are one class; 1 and 01, or 1.1 and 1.10, are two."""
    return whole[1] if (whole := re.fullmatch(r"(-?\d+)[.,]0+", label)) else label


def class_names(labels: Sequence[str], what: str) -> list[str]:
    """Numbers in rising order, then text in alphabetical order; each as it was spelt."""
    spellings = {_key(label): label for label in sorted(set(labels), key=lambda s: (-len(s), s))}
    values = {key: v for key in spellings if (v := _value(key)) is not None and math.isfinite(v)}
    keys = sorted(spellings, key=lambda key: (values.get(key, math.inf), key))
    numbers = list(values.values())
    if len(keys) < 2:
        raise GibbscertError(
            f"{what} has only one class, {labels[0]!r}. A classifier needs two or more."
        )
    fractional = any(not key.is_integer() for key in numbers)
    many = len(keys) > min(MOST_CLASSES, max(20, len(labels) / 5))
    if many or (fractional and len(keys) > min(10, len(labels) / 2)):
        kind = "is continuous" if len(numbers) == len(keys) else "is free text or an ID"
        raise GibbscertError(
            f"{what} {kind}, with {len(keys)} values in {len(labels)} rows. "
            "A classifier needs classes: choose another column, or bin it at thresholds fixed "
            "in advance."
        )
    return [spellings[key] for key in keys]


def unusable_label(labels: Sequence[str]) -> str | None:
    """An empty label, or among numbers one such as NaN or inf. Among words, "NA" is a word."""
    values = {label: _value(label) for label in dict.fromkeys(labels)}
    if "" in values:
        return ""
    odd = [
        label for label, value in values.items() if value is not None and not math.isfinite(value)
    ]
    numeric = None not in values.values() and len(odd) < len(values)
    return odd[0] if odd and numeric else None


def class_numbers(labels: Sequence[str], classes: Sequence[str], what: str) -> np.ndarray:
    index = {_key(name): k for k, name in enumerate(classes)}
    numbers = {label: index.get(_key(label)) for label in dict.fromkeys(labels)}
    if unknown := [label for label, k in numbers.items() if k is None]:
        raise GibbscertError(
            f"{what} has the class {unknown[0]!r}, which the training rows lack. Correct it."
        )
    return np.array([numbers[label] for label in labels])
