"""From labels as they were written to class numbers."""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from gibbscert.data.cells import tidy
from gibbscert.data.numbers import number
from gibbscert.errors import GibbscertError, listed

MOST_CLASSES = 1000


def _value(label: str) -> float | None:
    value = number(label, ".")
    return number(label, ",") if value is None else value


def _key(label: str) -> str:
    """1 and 1.0 are one class; 1 and 01, or 1.1 and 1.10, are two."""
    return whole[1] if (whole := re.fullmatch(r"(-?\d+)[.,]0+", label)) else label


class Classes(NamedTuple):
    names: list[str]
    warnings: Sequence[str] = ()


def _one_spelling(labels: Sequence[str]) -> Classes:
    """Words that differ in case alone take their commonest spelling. Single letters stay apart,
    since a and A are two classes of handwriting."""
    counts, groups = Counter(labels), defaultdict(list)
    for label in sorted(counts, key=lambda label: (counts[label], label), reverse=True):
        groups[label.casefold()].append(label)
    several = [group for group in groups.values() if len(group) > 1]
    merged = {label: group[0] for group in several for label in group if len(label) > 1}
    apart = [label for group in several for label in group if label not in merged]
    warnings = [
        f"The labels {listed(each)} differ in letter case alone, and {fate}. To decide otherwise, "
        "list the classes (--classes)."
        for each, fate in ((merged, "case is ignored"), (apart, "count as different classes"))
        if each
    ]
    return Classes([merged.get(label, label) for label in labels], warnings)


def classes_of(
    labels: Sequence[str], given: Sequence[str] | None, what: str, logits: list[str] | None = None
) -> Classes:
    """The classes that the user lists, or a module's `logits`, or else those of the labels."""
    if given:
        names = list(map(tidy, given))
        if len(set(map(_key, names))) < len(names):
            raise GibbscertError("`classes` names a class twice. Remove one.")
        return Classes(names)
    spelt, warnings = _one_spelling(labels)
    if logits and len(set(labels)) > 1:
        return Classes(logits)
    names = _class_names(spelt, what)
    return Classes(names, [*warnings, *_look_alikes(names)])


def _look_alikes(names: Sequence[str]) -> list[str]:
    """Warnings for classes that differ in a final stop, or in the width of their letters."""
    groups = defaultdict(list)
    for name in names:
        groups[unicodedata.normalize("NFKC", name).rstrip(".,;:")].append(name)
    return [
        f"The labels {listed(group)} count as different classes. If they are one, spell them alike."
        for word, group in groups.items()
        if word and len(group) > 1
    ]


def _class_names(labels: Sequence[str], what: str) -> list[str]:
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
    folded = Counter(key.casefold() for key in index)
    any_case = {key.casefold(): k for key, k in index.items() if folded[key.casefold()] == 1}
    numbers = {
        label: index.get(_key(label), any_case.get(_key(label).casefold()))
        for label in dict.fromkeys(labels)
    }
    if unknown := [label for label, k in numbers.items() if k is None]:
        raise GibbscertError(
            f"{what} has the class {unknown[0]!r}, which is not one of {listed(classes)}. Correct "
            "it, or list all the classes (--classes)."
        )
    return np.array([numbers[label] for label in labels])
