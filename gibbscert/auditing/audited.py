"""Turn the outputs of a user's model into the `Sample` that its audit rests on."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from gibbscert.auditing.predictions import GROUP_SEED, Outcomes
from gibbscert.auditing.sample import Sample
from gibbscert.auditing.scores import are_probabilities, falling, of_two_classes
from gibbscert.base.errors import GibbscertError
from gibbscert.base.streams import Streams
from gibbscert.config.guarantees import Asked, AskedOfAudit
from gibbscert.config.values import typed_number
from gibbscert.data import labels, numeric_targets
from gibbscert.data.columns import Column
from gibbscert.data.dataset import Subgroups
from gibbscert.data.groups import Groups
from gibbscert.data.marks import row_digests
from gibbscert.measures.decisions import Decisions, Rule
from gibbscert.measures.digits import DIGITS
from gibbscert.measures.outputs import ABSTAINED, NO_PREDICTION, Outputs, sure_predictions

PLANNING_SHARE, MOST_PLANNING_ROWS = 0.1, 20_000
FEWEST_PLANNED = 10  # the fewest rows from which some can be set aside
CLASSES_READ_OFF = (
    "New rows have only classes that occur in these labels or in the model's outputs."
)


class Abstention(NamedTuple):
    """The user's own rule for abstaining: a prediction that marks it, or a confidence below which
    the model abstains."""

    mark: str | None = None
    below: float | None = None

    @classmethod
    def of(cls, value: object, scored: bool) -> "Abstention":
        """Return the rule that the user typed. Beside scores, a number is a confidence."""
        if value is None:
            return cls()
        if scored and math.isfinite(below := typed_number(value)):
            return cls(below=below)
        if scored and re.fullmatch(r"[\W_]*\d[\W\d_]*", str(value)):
            raise GibbscertError(
                f"abstain: {value!r} is not a level. Write one such as 0.9 or 90%."
            )
        return cls(mark=str(value))

    @property
    def given(self) -> bool:
        return self != Abstention()


@dataclass
class Audited:
    """The labels and a model's outputs on all the given rows, including those that are
    dependent."""

    outputs: Outputs
    classes: list[str] = field(default_factory=list)
    rule: Rule = field(default_factory=Rule)
    abstains: bool = False
    scores: np.ndarray | None = None  # one for each row, or one for each row and class
    subgroups: dict[str, Subgroups] = field(default_factory=dict)
    assumptions: list[str] = field(default_factory=list)
    inputs: list[str] = field(default_factory=list)  # the other columns of a table
    decimal: str | None = None  # the mark that its numbers show
    # Returns the columns by which a folder recognises these rows.
    columns: Callable[[], list[Column]] = list
    notes: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)


def needs_scores(asked: Asked, abstention: Abstention) -> str | None:
    """Return the name of the first option that needs the model's scores, or None."""
    needs = {
        asked.threshold_option or "": asked.threshold_option,
        "max_error": asked.max_error and not abstention.given,
        "auc": asked.ranks_scores,
        "abstain": abstention.below is not None,
        "coverage": asked.coverage and not asked.regression,
    }
    return next((name for name, needed in needs.items() if needed), None)


def require_consistent(asked: Asked, abstention: Abstention) -> None:
    """Refuse `abstain` together with `value`, a regression or an option that sets a threshold."""
    if abstention.given and isinstance(asked, AskedOfAudit) and asked.value:
        raise GibbscertError("abstain is about predictions, and value needs none. Remove one.")
    if abstention.given and (asked.threshold_option or asked.regression):
        other = asked.threshold_option or "regression"
        raise GibbscertError(f"abstain checks a rule that you have, and not with {other}.")


def of_regressor(y: np.ndarray, values: np.ndarray, asked: Asked) -> Audited:
    """Return a regression's labels `y` and predicted `values` as `Audited` rows, with a warning if
    any prediction is not finite."""
    tolerance = numeric_targets.tolerances(y, asked.tolerance) if asked.tolerance else None
    audited = Audited(Outputs(y, value=values, tolerance=tolerance))
    if unknown := int((~np.isfinite(values)).sum()):
        audited.warnings.append(
            f"{unknown:,} of {len(y):,} rows have no number as their prediction. They count as the "
            "largest errors."
        )
    return audited


def add_intervals(audited: Audited, low: np.ndarray, high: np.ndarray) -> None:
    """Add the model's own intervals. One whose ends are crossed is empty until it is widened."""
    audited.outputs, rows = replace(audited.outputs, low=low, high=high), len(low)
    audited.rule["digits"] = DIGITS
    if crossed := int((low > high).sum()):
        audited.warnings.append(
            f"In {crossed:,} of {rows:,} rows the low end is above the high end. They are not "
            "swapped, so such an interval is empty unless the margin closes the gap."
        )
    if unknown := int((np.isnan(low) | np.isnan(high)).sum()):
        audited.warnings.append(
            f"{unknown:,} of {rows:,} intervals lack an end. They count as missing the label."
        )


def _with_scores(audited: Audited, asked: Asked, scores: np.ndarray, abstaining: bool) -> Outputs:
    """Return the outputs with the scores that the options need. A single score is the positive
    class's or, if there is no such class, the confidence in the prediction."""
    outputs, positive = audited.outputs, audited.rule.get("positive")
    single, count = scores.ndim == 1, len(audited.classes)
    if asked.threshold_option or asked.ranks_scores:
        assert positive is not None
        outputs = replace(outputs, score=scores if single else scores[:, positive])
    if asked.threshold_option:
        if count > 2 and single and outputs.predicted is not None:
            others = np.where(outputs.predicted == positive, NO_PREDICTION, outputs.predicted)
            outputs = replace(outputs, otherwise=others)
            audited.notes.append(
                "A row that is not flagged keeps its prediction. Where that is the positive class, "
                "it counts as an error."
            )
        elif count > 2 and single:
            audited.notes.append(
                "A single score cannot tell the other classes apart, so the error has no bound."
            )
        elif count > 2:
            others = np.where(np.arange(count) == positive, -np.inf, scores)
            outputs = replace(outputs, otherwise=sure_predictions([others]))
    predicts = outputs.predicted is None and not asked.threshold_option
    if asked.ranks_scores and single and not (asked.coverage or abstaining):
        predicts = predicts and count == 2 and are_probabilities(scores)  # any scores have an AUC
    if single and (asked.coverage or predicts or (abstaining and positive is not None)):
        scores = of_two_classes(scores, positive, count, log_odds=False)
    if predicts:
        outputs = replace(outputs, predicted=sure_predictions([scores]))
        audited.notes.append("The prediction is taken to be the class with the highest score.")
    if abstaining:
        outputs = replace(outputs, confidence=scores if scores.ndim == 1 else scores.max(1))
    return replace(outputs, scores=scores) if asked.coverage else outputs


def of_classifier(
    outcomes: Outcomes,
    asked: Asked,
    abstention: Abstention,
    scores: np.ndarray | None,
) -> Audited:
    """Return a classifier's outcomes as `Audited` rows, with the fixed part of its rule. `scores`
    has one for each row, or one for each row and each of the outcomes' classes."""
    outputs = Outputs(outcomes.y, outcomes.predicted)
    audited = Audited(outputs, list(outcomes.classes), warnings=list(outcomes.warnings))
    audited.assumptions += [] if outcomes.listed else [CLASSES_READ_OFF]
    audited.abstains = abstention.given
    if not outcomes.classes and (asked.positive is not None or asked.coverage):
        raise GibbscertError(
            "The labels are free answers, and `positive` and `coverage` are about classes. Remove "
            f"those or, if the labels are classes, {labels.LIST_THEM}."
        )
    if not outcomes.classes:
        audited.notes.append(
            "The labels are too varied to be classes, so a prediction is right only if it matches "
            "its label exactly. For a predicted number, ask for a regression."
        )
    # A level that the user has already stands as it is.
    if needs_scores(asked, abstention) and (asked.coverage or abstention.below is None):
        audited.rule["digits"] = DIGITS
    if asked.positive is not None:
        audited.rule["positive"] = labels.positive_class(asked.positive, outcomes.classes)
    if asked.threshold is not None:
        audited.rule |= {"threshold": asked.threshold, "exact_ties": True}
    if abstention.below is not None:
        audited.rule["abstain_below"] = abstention.below
    if scores is None:
        if option := needs_scores(asked, abstention):
            raise GibbscertError(
                f"{option} needs the model's scores. Name their column with --score, or in Python "
                "pass `score` or a model that gives them, such as a pipeline with top_k=None."
            )
        return audited
    audited.scores = scores
    abstaining = abstention.below is not None or bool(asked.max_error and not abstention.given)
    audited.outputs = _with_scores(audited, asked, scores, abstaining)
    if unknown := int(np.isnan(scores.reshape(len(scores), -1)).any(1).sum()):
        audited.warnings.append(
            f"{unknown:,} of {len(scores):,} rows have no score. They count against every bound."
        )
    return audited


def _planning_rows(rows: int) -> np.ndarray:
    """Return the mask of the random rows that are set aside to choose which thresholds to test. It
    is made from raw bits, which every release of numpy gives alike, as `verify` needs."""
    if rows < FEWEST_PLANNED:
        raise GibbscertError(f"Finding a threshold needs at least {FEWEST_PLANNED} rows.")
    lots = Streams(GROUP_SEED, "planning").generator().bit_generator.random_raw(rows)
    count = min(MOST_PLANNING_ROWS, math.ceil(PLANNING_SHARE * rows))
    return np.asarray(lots < np.partition(lots, count)[count])


def sample_of(audited: Audited, asked: Asked, counted: np.ndarray, groups: Groups | None) -> Sample:
    """Return the `Sample` that an audit's bounds are computed from.

    `counted` has the indices of the independent rows: all of them, one of each set of copies, or
    one random row of each of the `groups`. The groups' other rows become the sample's `companions`,
    which only the error per group uses.

    A target on the precision or on the error among answered rows is reached by testing a list of
    thresholds, which must be chosen without the rows that test it. So a random tenth of the rows
    (20,000 at most) is set aside as `planning`. That is not needed if the user has a rule for
    abstaining already, since no threshold is then sought.
    """
    outputs, planning, positive = audited.outputs, None, audited.rule.get("positive")
    if positive is not None and not (outputs.y == positive).any():
        raise GibbscertError(f"positive: no row has the label {audited.classes[positive]!r}.")
    kept = np.arange(len(counted))
    if asked.plans_thresholds and not audited.abstains:
        plans = _planning_rows(len(counted))
        planning, kept = outputs.on(counted[plans]), kept[~plans]
        units = "groups" if groups else "rows"
        audited.notes.append(
            f"A random {int(plans.sum()):,} of the {len(counted):,} {units} were set aside to "
            "choose which thresholds to test, and are not used in any bound."
        )
    rows = counted[kept]
    subgroups = {column: each.on(rows) for column, each in audited.subgroups.items()}
    sample = Sample(outputs.on(rows), audited.classes, audited.rule, audited.abstains, subgroups)
    if groups:
        others, of = groups.others_of(kept)
        sample = replace(sample, companions=outputs.on(others), group_of=of)
    return replace(sample, planning=planning)


def output_columns(outputs: Outputs) -> list[Column]:
    """Return the labels and all that the model made of the rows."""
    own = (each for key, each in outputs.arrays().items() if key not in ("rounding", "against"))
    parts = (each.reshape(len(each), -1) for each in own)
    return [Column("", column + 0.0, True) for part in parts for column in part.T]


def contents_of(outputs: Outputs) -> np.ndarray:
    """Return a digest of each row's label and outputs."""
    return row_digests(output_columns(outputs))


def never_predicted(sample: Sample, rule: Rule) -> list[str]:
    """Return the classes that the model predicts on no row. The list is empty if a threshold makes
    the predictions."""
    predicted = sample.outputs.predicted
    if predicted is None or "threshold" in rule or not sample.classes:
        return []
    counts = np.bincount(predicted[predicted > NO_PREDICTION], minlength=len(sample.classes))
    return [name for name, count in zip(sample.classes, counts, strict=True) if not count]


def check_abstention(audited: Audited, abstain: object) -> None:
    """Refuse a value of `abstain` that seems to be misspelt or on another scale, since hardly any
    row would then count as referred."""
    outputs, typed = audited.outputs, str(abstain).strip()
    if (level := audited.rule.get("abstain_below")) is not None:
        assert outputs.confidence is not None
        shares = are_probabilities(outputs.confidence)
        # Beside logits or percentages, a level such as 0.9 is likely to be meant as a probability.
        by_class = audited.scores is not None and audited.scores.ndim == 2
        unlike = 0 < level < 1 and (by_class or not (outputs.confidence < 1).any())
        if level > 1 if shares else typed.endswith("%") or unlike:
            raise GibbscertError(
                f"abstain: {typed} is not on the scale of the scores, which run from "
                f"{np.nanmin(outputs.confidence):g} to {np.nanmax(outputs.confidence):g}. Give the "
                "score below which a row is referred. For a probability, give probabilities as the "
                "scores, such as the softmax of logits; for any other level below 1, give each "
                "row's highest score alone."
            )
    elif abstain is not None and not np.any(outputs.predicted == ABSTAINED):
        never = f"No prediction is {typed!r}"
        others = outputs.predicted is None or not np.isin(outputs.predicted, outputs.y).all()
        if others or audited.scores is not None or any(map(str.isdigit, typed)):
            raise GibbscertError(
                f"abstain: {never}. Give the prediction that refers a row; or a level such as 0.9, "
                "and the scores with --score (score=)."
            )
        audited.warnings.append(f"{never}, so no row is referred.")


def check_threshold(audited: Audited, threshold: float | None) -> None:
    """Refuse a user's threshold that may be meant on another scale than the scores'."""
    if threshold is None or audited.scores is None or audited.outputs.score is None:
        return
    own, every = (each[np.isfinite(each)] for each in (audited.outputs.score, audited.scores))
    if not len(own):
        return
    scale = f"the scores, which run from {own.min():g} to {own.max():g}"
    shares, as_share = are_probabilities(every), 0 < threshold < 1
    unlike = audited.scores.ndim == 2 or (own.min() >= 0 and np.median(own) > 1)
    if not 0 <= threshold <= 1 if shares else as_share and unlike:
        raise GibbscertError(
            f"threshold: {threshold:g} is not on the scale of {scale}. Give the score from which a "
            "row is flagged. For a probability, give probabilities as the scores, such as the "
            "softmax of logits; for a logit, give the positive class's alone."
        )
    if as_share and not shares:
        audited.warnings.append(
            f"The threshold {threshold:g} is not a probability: it is on {scale}."
        )
    flagged = Decisions(audited.outputs, audited.rule).flagged
    doubtful = flagged.possibly & ~flagged.surely & np.isfinite(audited.outputs.score)
    if doubtful.any():
        audited.warnings.append(
            f"{doubtful.sum():,} of {len(doubtful):,} scores are within rounding of the threshold, "
            f"such as {float(audited.outputs.score[doubtful][0])!r}, and count against every "
            "bound. A threshold that lies clear of them avoids that."
        )
    if ties := int((own == threshold).sum()):
        audited.warnings.append(
            f"{ties:,} rows have the threshold as their score, and count as flagged. That is right "
            "unless these scores were rounded, or yours are rounded before they are compared."
        )


def check_percentage(audited: Audited, typed: object) -> None:
    """Refuse a threshold that was `typed` with a percent sign, unless it is on probabilities."""
    if str(typed).strip().endswith("%") and not are_probabilities(np.asarray(audited.scores)):
        raise GibbscertError(
            f"threshold: {typed} means a probability, and the scores do not lie between 0 and 1. "
            "Give a plain number on their own scale."
        )


def check_direction(audited: Audited) -> None:
    """Refuse a score that falls as its class gets likelier, and intervals that run backwards."""
    low, high = audited.outputs.low, audited.outputs.high
    if low is not None and high is not None and (low > high).sum() > (low <= high).sum():
        raise GibbscertError("In most rows `low` is above `high`. Swap the two columns.")
    scores, positive = audited.scores, audited.rule.get("positive")
    if scores is not None and (k := falling(scores, audited.outputs.y, positive)) is not None:
        raise GibbscertError(
            f"The score of {audited.classes[k]!r} falls as that class gets likelier: it is lower "
            "on its rows than on the others. It may be another class's score, or that of a pair "
            "of classes. Give one that rises, such as 1 minus a probability."
        )
