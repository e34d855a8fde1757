"""Declare the guarantees that a user may ask for, which `audit` and `certify` share."""

import math
import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, model_validator

from gibbscert.config.task import Task
from gibbscert.config.values import Names, Positive, Probability, setting, typed_number

if TYPE_CHECKING:
    from gibbscert.measures.measure import Measure

OF_SUBGROUPS = "subgroup_"  # in a requirement, this goes before a measure's name
LONGEST_RANGE = 1e300
OF_GAP = "_gap"  # in a requirement, this goes after a measure's name
THRESHOLD_TARGETS = ("sensitivity", "specificity", "precision")
LONGEST_NAME = 200


def _level(value: Any) -> float:
    if not 0 < typed_number(value) < 1:
        raise ValueError("it should lie strictly between 0 and 1, such as 0.95 or 95%")
    return typed_number(value)


def _typed_if_text(value: Any) -> Any:
    """Return the number that a text such as "5%" stands for, and anything else as it is."""
    is_number = isinstance(value, str) and not math.isnan(typed_number(value))
    return typed_number(value) if is_number else value


def _threshold(value: Any) -> float:
    if not math.isfinite(typed_number(value)):
        raise ValueError("it should be a plain number on the scale of the scores, such as 0.3")
    return typed_number(value)


def _measures(typed: list[str]) -> list[str]:
    """Return the measures' canonical names, sorted, so that spelling and order do not matter."""
    from gibbscert.measures.catalogue import called, no_such_measure, spelt  # scipy is slow

    names = set()
    for name in map(spelt, (name for each in typed for name in each.strip(",").split(","))):
        if (measure := called(name)) is None:
            raise ValueError(no_such_measure(name).removesuffix("."))
        names.add(measure.name)
    return sorted(names)


def _model_name(text: str) -> str:
    if not 0 < len(text.strip()) <= LONGEST_NAME:
        raise ValueError(f"it should have 1 to {LONGEST_NAME} characters, such as 'loan model 2.3'")
    return text.strip()


ModelName = Annotated[str, AfterValidator(_model_name)]


def _range(value: Any) -> tuple[float, ...]:
    ends = tuple(map(typed_number, value)) if isinstance(value, Iterable) else ()
    if isinstance(value, str) or len(ends) != 2 or not 0 < ends[1] - ends[0] < LONGEST_RANGE:
        raise ValueError("it should be two numbers, the smaller one first, such as 1 and 5")
    return ends


Level = Annotated[float, BeforeValidator(_level)]
Chance = Annotated[Probability, BeforeValidator(_typed_if_text)]  # δ, also as "5%"


class Asked(Task):
    """Holds every guarantee that a user asks for, and the name of the model."""

    name: ModelName | None = setting(
        None, "The model's name and version, which head the report. It changes no figure."
    )
    positive: Annotated[str, BeforeValidator(str)] | None = setting(
        None,
        "The class to be detected. Its sensitivity, specificity, precision and negative "
        "predictive value are bounded.",
    )
    threshold: Annotated[float, BeforeValidator(_threshold)] | None = setting(
        None,
        "Your own decision threshold. The positive class is predicted where its score is at least "
        "this.",
    )
    sensitivity: Level | None = setting(
        None, "Find the threshold that guarantees this sensitivity."
    )
    specificity: Level | None = setting(
        None, "Find the threshold that guarantees this specificity."
    )
    precision: Level | None = setting(None, "Find the threshold that guarantees this precision.")
    max_error: Level | None = setting(
        None,
        "Let the model abstain, so that its error on the rows that it answers is at most this.",
    )
    coverage: Level | None = setting(
        None,
        "Give prediction sets, or intervals for a regression, that contain the label at least "
        "this often.",
    )
    per_class: bool = setting(False, "Guarantee that coverage within each class.")
    clip: Positive | None = setting(
        None,
        "The most that one row's error counts in a regression's mean error. By default it is "
        "chosen from the errors, and the bound is corrected for that.",
    )
    measure: Annotated[Names, AfterValidator(_measures)] = setting(
        [],
        "The measures to bound, such as `[recall, f1]`. Fewer measures share δ, so each bound is "
        "tighter. By default the other keys decide.",
    )
    require: Names = setting(
        [],
        'Requirements, such as `["error<=0.1"]`. The certificate stores whether all are '
        "certified, as `passed`.",
    )

    @classmethod
    def among(cls, config: Mapping[str, Any]) -> "Asked":
        """Return what a result's or an audit's config asks for."""
        keys = AskedOfAudit.model_fields
        return AskedOfAudit(**{key: config[key] for key in keys if key in config})

    @property
    def task(self) -> Task:
        return Task(**{key: getattr(self, key) for key in Task.model_fields})

    @property
    def threshold_target(self) -> str | None:
        return next((name for name in THRESHOLD_TARGETS if getattr(self, name)), None)

    @property
    def threshold_option(self) -> str | None:
        """Return the option by which the positive class is flagged at a threshold, if any."""
        return self.threshold_target if self.threshold is None else "threshold"

    @property
    def targets(self) -> list[str]:
        """Return the names of the measures that have a target."""
        others = {"answered_error": self.max_error, "coverage": self.coverage}
        return [*filter(None, [self.threshold_target]), *filter(others.get, others)]

    def _picked(self) -> list["type[Measure]"]:
        """Return the measures that are named or required."""
        if not (self.measure or self.require):
            return []
        from gibbscert.measures.catalogue import called, spelt  # scipy is slow to import

        typed = (spelt(re.split("[<>≤≥]", text)[0]) for text in self.require)
        required = (name.removeprefix(OF_SUBGROUPS).removesuffix(OF_GAP) for name in typed)
        return list(filter(None, map(called, [*self.measure, *required])))

    @property
    def picks_measures(self) -> bool:
        """Return whether measures are named, or a requirement needs one beyond the usual ones."""
        return bool(self.measure) or not all(each.usual for each in self._picked())

    @property
    def ranks_scores(self) -> bool:
        """Return whether the AUC is asked for, which needs the positive class's scores."""
        return any(each.name == "auc" for each in self._picked())

    @property
    def needs_held_out_rows(self) -> bool:
        """Return whether something is asked for that the annealed method cannot bound.

        That method bounds only the errors of a classifier, or of a regression with a tolerance.
        """
        asked = self.positive is not None or self.max_error or self.coverage or self.by
        asked = bool(asked or self.against)
        return bool(asked or self.picks_measures or (self.regression and not self.tolerance))

    @property
    def anything(self) -> bool:
        """Return whether more is asked for than a bound on a classifier's errors."""
        return self.needs_held_out_rows or self.regression

    @property
    def sets_thresholds(self) -> bool:
        """Return whether the rule is to have a threshold on the scores."""
        return (
            bool(self.threshold_option or self.max_error or self.coverage) and not self.regression
        )

    @property
    def plans_thresholds(self) -> bool:
        """Return whether a list of thresholds is tested, which other rows must fix first."""
        return bool(self.precision or self.max_error)

    @model_validator(mode="after")
    def _no_contradiction(self) -> Self:
        """Refuse options that contradict or lack each other. A tolerance implies a regression."""
        self.regression = self.regression or self.tolerance is not None
        self.by = list(dict.fromkeys(self.by))
        targets = [name for name in (*THRESHOLD_TARGETS, "max_error") if getattr(self, name)]
        targets += ["threshold"] * (self.threshold is not None)
        of_classes = [*targets, *["positive"] * (self.positive is not None)]
        if self.regression and (of_classes or self.per_class):
            name = (*of_classes, "per_class")[0]
            raise ValueError(f"{name} is about classes, and regression has none. Remove one")
        if len(targets) > 1:
            raise ValueError(f"{' and '.join(targets)} would each set the threshold. Keep one")
        if self.threshold_option and self.positive is None:
            raise ValueError(f"{targets[0]} needs positive, the class that is to be found")
        if self.per_class and not self.coverage:
            raise ValueError("per_class is about sets of classes. Add coverage, such as 0.9")
        if self.clip and not self.regression:
            raise ValueError("clip is about the size of a numeric error. Add regression")
        return self


class AskedOfAudit(Asked):
    """Adds the guarantees on columns that only an audit's table has."""

    value: str | None = None
    range: Annotated[tuple[float, float], BeforeValidator(_range)] | None = None
    binary: bool = False
    low: str | None = None
    high: str | None = None

    @property
    def anything(self) -> bool:
        return super().anything or self.value is not None

    @model_validator(mode="before")
    @classmethod
    def _intervals_are_of_numbers(cls, keys: Any) -> Any:
        return {**keys, "regression": True} if isinstance(keys, dict) and keys.get("low") else keys

    @model_validator(mode="after")
    def _columns_fit(self) -> Self:
        """Refuse options on an audit's columns that contradict or lack each other."""
        if "" in (self.value, self.low, self.high, self.against):
            raise ValueError("value, against, low and high each need the name of a column")
        if (self.low or self.high) and not (self.low and self.high and self.coverage):
            raise ValueError("low and high go together, and with a coverage such as 0.9")
        if (self.range or self.binary) and not self.value:
            raise ValueError("range and binary are about a column of values. Name it as value")
        if self.binary and self.range not in (None, (0, 1)):
            raise ValueError("binary values are 0 and 1. Remove range")
        of_models = ("low", "tolerance", "regression", "positive", "max_error", "coverage")
        if self.value and (used := [k for k in of_models if getattr(self, k) not in (None, False)]):
            raise ValueError(f"{used[0]} is about predictions, and value needs none. Remove one")
        return self
