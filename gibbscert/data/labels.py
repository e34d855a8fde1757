"""Turn labels, as they were written, into class numbers.

Taking two classes for one would hide errors. So two spellings are one class only where nothing else
could be meant, or where the user's list of the classes says so.
"""

import math
import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np

from gibbscert.base.errors import GibbscertError, listed, suggestion
from gibbscert.data.readers.cells import Cells, is_error, tidy
from gibbscert.data.readers.numbers import number

MOST_CLASSES = 1000
LIST_THEM = "list all the classes (--classes, or classes=)"
TRUTH_WORDS = {"true": True, "false": False, "yes": True, "no": False}
_ZERO_DECIMALS = re.compile(r"(-?\d+)[.,]0+")
_AS_A_FLOAT = re.compile(r"(-?\d+)[.,]0")


def _value(label: str) -> float | None:
    value = number(label, ".")
    return number(label, ",") if value is None else value


def _key(label: str) -> str:
    """Return a key that the spellings of one class share. 1 and 1.0 are one class; 1 and 01, 1.0
    and 1.00, or 1 and 1,000 are not."""
    return whole[1] if (whole := _AS_A_FLOAT.fullmatch(label)) else label


def _loose_key(label: str) -> str:
    """Return a key that labels share if they might be one class. The letters a and A stay two
    classes, as in handwriting."""
    whole = _ZERO_DECIMALS.fullmatch(label)
    return whole[1] if whole else label.casefold() if len(label) > 1 else label


def _are_truth_words(labels: Collection[str]) -> bool:
    return all(label.casefold() in TRUTH_WORDS for label in labels)


def sure_keys(labels: Collection[str]) -> dict[str, str]:
    """Return a key for each label, which two share only if nothing but one class could be meant."""
    key = str.casefold if _are_truth_words([label for label in labels if label]) else _key
    return {label: key(label) for label in labels}


class Classes(NamedTuple):
    names: list[str]
    warnings: Sequence[str] = ()


def _one_spelling(labels: Sequence[str], what: str) -> list[str]:
    """Return the labels with variants such as Yes and YES in their commonest spelling, if all the
    labels are such words. Other labels that might be one class are refused."""
    counts, first = Counter(labels), dict[str, str]()
    truths = _are_truth_words(counts)
    for label in sorted(counts, key=lambda label: (counts[label], label), reverse=True):
        rival = first.setdefault(_loose_key(label), label)
        if _key(rival) != _key(label) and not truths:
            raise GibbscertError(
                f"{what}: {rival!r} and {label!r} may be one class or two. Spell each class one "
                f"way, or {LIST_THEM}."
            )
    return [first[_loose_key(label)] for label in labels] if truths else list(labels)


def classes_of(
    labels: Sequence[str], given: Sequence[str] | None, what: str, logits: list[str] | None = None
) -> Classes:
    """Return the classes that the user lists, or a module's `logits`, or else those of the
    labels."""
    if given:
        names = list(map(tidy, given))
        if len(set(map(_key, names))) < len(names):
            raise GibbscertError("`classes` names a class twice. Remove one.")
        return Classes(names)
    spelt = _one_spelling(labels, what)
    if logits and len(set(labels)) > 1:
        return Classes(logits)
    names = _class_names(spelt, what)
    return Classes(names, _look_alikes(names))


def appearance(name: str) -> str:
    """Return the name without a final stop, and without its letters' case and width."""
    return unicodedata.normalize("NFKC", name).rstrip(".,;:").casefold()


def _look_alikes(names: Sequence[str]) -> list[str]:
    """Return warnings for classes that differ in a final stop, or in their letters' case or
    width."""
    groups, truths = defaultdict(list), _are_truth_words(names)
    for name in names:  # True and yes look alike too, where there is no other kind of label
        groups[str(TRUTH_WORDS[name.casefold()]) if truths else appearance(name)].append(name)
    return [
        f"The labels {listed(group)} count as different classes. If they are one, spell them alike."
        for word, group in groups.items()
        if word and len(group) > 1
    ]


def are_too_many(values: int, rows: int) -> bool:
    """Return whether so many distinct values cannot be classes."""
    return values > min(MOST_CLASSES, max(20, rows / 5))


def _class_names(labels: Sequence[str], what: str) -> list[str]:
    """Return the distinct classes as they were spelt: numbers in rising order, then texts in
    alphabetical order. A single class is refused, and so are labels too varied to be classes."""
    spellings = {_key(label): label for label in sorted(set(labels), key=lambda s: (-len(s), s))}
    values = {key: v for key in spellings if (v := _value(key)) is not None and math.isfinite(v)}
    keys = sorted(spellings, key=lambda key: (values.get(key, math.inf), key))
    numbers = list(values.values())
    if len(keys) < 2:
        raise GibbscertError(
            f"{what} has only one class, {labels[0]!r}. A classifier needs two or more."
        )
    fractional = any(not key.is_integer() for key in numbers)
    many = are_too_many(len(keys), len(labels))
    if many or (fractional and len(keys) > min(10, len(labels) / 2)):
        kind = "is continuous" if len(numbers) == len(keys) else "is free text or an ID"
        raise GibbscertError(
            f"{what} {kind}, with {len(keys)} values in {len(labels)} rows. "
            "A classifier needs classes: choose another column, or bin it at thresholds fixed "
            "in advance. To predict a number, use --regression (regression=True)."
        )
    return [spellings[key] for key in keys]


def unusable_label(labels: Sequence[str]) -> str | None:
    """Return a label that cannot name a class, if there is one: an empty one, a spreadsheet's
    error, or NaN or inf among numbers. Among words, "NA" is a word."""
    values = {label: _value(label) for label in dict.fromkeys(labels)}
    if (blank := next((each for each in values if not each or is_error(each)), None)) is not None:
        return blank
    odd = [
        label for label, value in values.items() if value is not None and not math.isfinite(value)
    ]
    numeric = None not in values.values() and len(odd) < len(values)
    return odd[0] if odd and numeric else None


def label_texts(cells: Cells, label: str) -> list[str]:
    """Return the column `label` as texts, each of which could name a class."""
    texts = cells.texts(label)
    if (bad := unusable_label(texts)) is not None:
        raise cells.fault(label, bad, "is not a class. Fill in the label, or remove the row.")
    return texts


def class_of_each(labels: Collection[str], classes: Sequence[str]) -> dict[str, int | None]:
    """Return the number of each label's class, or None if it has none. Since `classes` is complete,
    another spelling counts as a class if it could mean only that one."""
    index = {_key(name): k for k, name in enumerate(classes)}
    rivals = Counter(map(_loose_key, classes))
    only = {_loose_key(name): k for k, name in enumerate(classes) if rivals[_loose_key(name)] == 1}
    return {
        label: index.get(_key(label), only.get(_loose_key(label)))
        for label in dict.fromkeys(labels)
    }


def class_numbers(labels: Sequence[str], classes: Sequence[str], what: str) -> np.ndarray:
    """Return each label's index in `classes`. A label outside them raises an error, in which `what`
    names the column."""
    numbers = class_of_each(labels, classes)
    if unknown := [label for label, k in numbers.items() if k is None]:
        raise GibbscertError(
            f"{what} has the class {unknown[0]!r}, which is not one of {listed(classes)}. Correct "
            "it, or list all the classes (--classes, or classes=)."
        )
    return np.fromiter(map(numbers.get, labels), int, len(labels))


def positive_class(name: str, classes: Sequence[str]) -> int:
    """Return the index of the class called `name`. Failing an exact match, it is the only class
    that matches apart from letter case and quotes."""

    def bare(label: str) -> str:
        word = _key(tidy(label).strip("'\"").casefold())
        return {"false": "0", "true": "1"}.get(word, word)

    for key in (lambda label: _key(tidy(label)), bare):
        if len(same := [k for k, each in enumerate(classes) if key(each) == key(name)]) == 1:
            return same[0]
    raise GibbscertError(f"positive: there is no class {name!r}. {suggestion(name, classes)}")
