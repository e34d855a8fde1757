"""How often each guarantee is violated on simulated data, beside the tempting way to get it.

A run counts as violated if any one of its statements is false, since they are said to hold
together. The true rates have closed forms.
"""

import argparse
import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from scipy.special import ndtr

from benchmarks.markdown import grid
from benchmarks.worlds import ManyClasses, Screening
from gibbscert.auditing import audited as auditing
from gibbscert.auditing.assessment import Budget, assess
from gibbscert.auditing.audited import Abstention, Audited
from gibbscert.auditing.predictions import Outcomes
from gibbscert.base.files import write_json
from gibbscert.bounds import watching
from gibbscert.bounds.binomial import binomial_upper, lower_tail, most_errors
from gibbscert.bounds.kl import kl_lower
from gibbscert.certificate.claims import Assessment, Claim
from gibbscert.config.guarantees import Asked
from gibbscert.data.dataset import Subgroups
from gibbscert.data.groups import Groups
from gibbscert.measures.catalogue import measure_in
from gibbscert.measures.outputs import Outputs

RECORDED = Path(__file__).parent / "recorded" / "guarantees.json"
DELTA, WORLD, CLASSES = 0.05, Screening(), ManyClasses()
Generator = np.random.Generator
Trial = Callable[
    [Generator], tuple[bool, bool, bool]
]  # ours failed, ours gave a rule, theirs failed


def assessed(
    audited: Audited, asked: Asked, groups: Groups | None = None, delta: float = DELTA
) -> Assessment:
    counted = groups.counted if groups else np.arange(len(audited.outputs.y))
    return assess(auditing.sample_of(audited, asked, counted, groups), asked, Budget(delta))


def classifier(y: np.ndarray, predicted: Any, scores: Any, asked: Asked) -> Audited:
    classes = list(map(str, range(scores.shape[1] if np.ndim(scores) == 2 else 2)))
    return auditing.of_classifier(
        Outcomes(classes, True, y, predicted, ()), asked, Abstention(), scores
    )


def _false(statement: Claim, truth: float) -> bool:
    if (value := statement["value"]) is None:
        return False
    return bool(truth < value if statement["side"] == "at_least" else truth > value)


def _any_false(statements: Iterable[Claim], truths: Mapping[Any, float]) -> bool:
    """`truths` go by the measure, with the class or the subgroup if there is one."""

    def key(each: Claim) -> Any:
        part = each.get("class", each.get("subgroup"))
        return each["measure"] if part is None else (each["measure"], part)

    return any(_false(each, truths[key(each)]) for each in statements)


def _of_two_classes(rates: Mapping[str, float]) -> dict[Any, float]:
    errors = 1 - rates["specificity"], 1 - rates["sensitivity"]
    by_class = {("class_error", str(k)): error for k, error in enumerate(errors)}
    return {**rates, **by_class, "balanced_error": sum(errors) / 2}


def four_rates(generator: Generator) -> tuple[bool, bool, bool]:
    (y, scores), asked, truths = (
        WORLD.draw(generator, 2000),
        Asked(positive="1"),
        WORLD.flagging(0.5),
    )
    statements = assessed(classifier(y, (scores >= 0.5).astype(int), None, asked), asked)[
        "statements"
    ]
    rates = [each for each in statements if each["side"] == "at_least"]
    alone = (
        1 - binomial_upper(round(s["sum"]), s["count"], DELTA) > truths[s["measure"]] for s in rates
    )
    return _any_false(statements, truths), True, any(alone)


def _class_rate(name: str) -> Trial:
    def trial(generator: Generator) -> tuple[bool, bool, bool]:
        (y, scores), asked = WORLD.draw(generator, 1000), Asked.among({"positive": "1", name: 0.9})
        made = assessed(classifier(y, None, scores, asked), asked)
        truths = WORLD.flagging(made["rule"]["threshold"])
        plain = (
            np.quantile(scores[y == 1], 0.1)
            if name == "sensitivity"
            else np.quantile(scores[y == 0], 0.9)
        )
        return _any_false(made["statements"], truths), True, WORLD.flagging(plain)[name] < 0.9

    return trial


def _any_passing(scores: np.ndarray, bad: np.ndarray, rate: float) -> float | None:
    """The loosest of 100 thresholds that passes a test at δ."""
    limits = np.linspace(0, 0.99, 100)
    passing = scores >= limits[:, None]
    p_values = lower_tail((passing & bad).sum(1), passing.sum(1), rate)
    return float(limits[p_values <= DELTA][0]) if (p_values <= DELTA).any() else None


def precision(generator: Generator) -> tuple[bool, bool, bool]:
    (y, scores), asked = WORLD.draw(generator, 3000), Asked(positive="1", precision=0.8)
    made = assessed(classifier(y, None, scores, asked), asked)
    threshold = made["rule"].get("threshold")
    ours = threshold is not None and _any_false(made["statements"], WORLD.flagging(threshold))
    flagged = np.argsort(-scores)
    seen = y[flagged].cumsum() / np.arange(1, len(y) + 1)
    plain = scores[flagged][np.flatnonzero(seen >= 0.8).max(initial=0)]
    return ours, threshold is not None, WORLD.flagging(plain)["precision"] < 0.8


def useless_score(generator: Generator) -> tuple[bool, bool, bool]:
    """Every threshold has a precision just below the target."""
    y, scores = (generator.random(3000) < 0.799).astype(int), generator.random(3000)
    asked = Asked(positive="1", precision=0.8)
    found = "threshold" in assessed(classifier(y, None, scores, asked), asked)["rule"]
    return found, found, _any_passing(scores, y == 0, 0.2) is not None


def abstention(generator: Generator) -> tuple[bool, bool, bool]:
    (y, scores), asked = WORLD.draw(generator, 3000), Asked(max_error=0.04)
    both, wrong = np.stack([1 - scores, scores], 1), (scores >= 0.5) != y
    made = assessed(classifier(y, None, both, asked), asked)
    below = made["rule"].get("abstain_below")
    truths = _of_two_classes(WORLD.flagging(0.5))
    truths |= {k: v for k, v in WORLD.abstaining(below or 0).items() if k not in truths}
    order = np.argsort(-both.max(1))
    seen = wrong[order].cumsum() / np.arange(1, len(y) + 1)
    plain = both.max(1)[order][np.flatnonzero(seen <= 0.04).max(initial=0)]
    theirs = WORLD.abstaining(plain)["answered_error"] > 0.04
    return _any_false(made["statements"], truths), below is not None, theirs


def _sets(per_class: bool) -> Trial:
    def trial(generator: Generator) -> tuple[bool, bool, bool]:
        (y, scores), asked = CLASSES.draw(generator, 2000), Asked(coverage=0.9, per_class=per_class)
        made, errors = assessed(classifier(y, None, scores, asked), asked), CLASSES.class_errors()
        overall, each = CLASSES.coverage(np.array([t or 0 for t in made["rule"]["set_thresholds"]]))
        truths: dict[Any, float] = {"coverage": overall, "balanced_error": errors.mean()}
        truths |= {"error": 1 - CLASSES.scores.max(1).mean()}
        truths |= {("coverage", str(k)): each[k] for k in range(5)}
        truths |= {("class_error", str(k)): errors[k] for k in range(5)}
        own = scores[np.arange(len(y)), y]
        if per_class:
            ranked = (np.sort(own[y == k]) for k in range(5))
            plain = [ranks[most_errors(len(ranks), 0.1, DELTA) or 0] for ranks in ranked]
            theirs = bool(CLASSES.coverage(np.array(plain))[1].min() < 0.9)
        else:
            theirs = CLASSES.coverage(np.sort(own)[math.floor(0.1 * (len(y) + 1)) - 1])[0] < 0.9
        return _any_false(made["statements"], truths), True, theirs

    return trial


def intervals(generator: Generator) -> tuple[bool, bool, bool]:
    """The size of an error is exponential, with the mean 1."""
    errors, asked = generator.laplace(size=500), Asked(tolerance=2.0, coverage=0.9)
    made = assessed(auditing.of_regressor(np.zeros(500), errors, asked), asked)
    [clip] = [each["clip"] for each in made["statements"] if "clip" in each]
    truths = {"error": math.exp(-2), "mean_error": -math.expm1(-clip)}
    truths["coverage"] = -math.expm1(-made["rule"]["radius"])
    plain = np.sort(np.abs(errors))[math.ceil(0.9 * 501) - 1]
    return _any_false(made["statements"], truths), True, -math.expm1(-plain) < 0.9


def mean_error(generator: Generator) -> tuple[bool, bool, bool]:
    """One error in fifty is 50, and the others are uniform up to 1."""
    errors = np.where(generator.random(100) < 0.02, 50, generator.random(100))
    asked = Asked(regression=True)
    [statement] = assessed(auditing.of_regressor(np.zeros(100), errors, asked), asked)["statements"]

    def truth(clip: float) -> float:
        return 0.02 * min(50, clip) + 0.98 * (0.5 if clip >= 1 else clip - clip**2 / 2)

    normal = errors.mean() + 1.645 * errors.std(ddof=1) / 10
    return _false(statement, truth(statement["clip"])), True, bool(normal < truth(50))


def mean_value(generator: Generator) -> tuple[bool, bool, bool]:
    """One cost in fifty is 100, and the others are uniform up to 1."""
    costs, truth = np.where(generator.random(100) < 0.02, 100, generator.random(100)), 2.49

    def fails(least: float, most: float) -> bool:
        asked = Asked.among({"value": "cost", "range": (least, most)})
        return _any_false(assessed(Audited(Outputs(costs)), asked)["statements"], {"mean": truth})

    return fails(0, 100), True, fails(costs.min(), costs.max())


def difference(generator: Generator) -> tuple[bool, bool, bool]:
    """Both models err on a tenth of the rows, and the audited one on a further fiftieth."""
    y, lots = generator.integers(2, size=100), generator.random(100)
    asked, theirs = Asked(against="old", measure=["difference"]), lots < 0.1
    audited = classifier(y, y ^ (lots < 0.12), None, asked)
    audited.outputs = replace(audited.outputs, against=np.stack([theirs, theirs], 1))
    gaps = (lots < 0.12) & ~theirs
    normal = abs(gaps.mean() - 0.02) > 1.96 * gaps.std(ddof=1) / 10
    return _any_false(assessed(audited, asked)["statements"], {"difference": 0.02}), True, normal


def own_intervals(generator: Generator) -> tuple[bool, bool, bool]:
    """A label is Laplace with the scale 1 or 3, and its interval is ± 3 scales, which is wide."""
    scales = np.array([1.0, 3.0])
    scale = generator.choice(scales, 500)
    audited = Audited(Outputs(scale * generator.laplace(size=500)))
    auditing.add_intervals(audited, -3 * scale, 3 * scale)
    made = assessed(audited, Asked.among({"low": "low", "high": "high", "coverage": 0.9}))

    def covered(margin: float) -> float:
        return float(-np.expm1(-(3 + margin / scales)).mean())

    plain = np.sort(np.abs(audited.outputs.y) - 3 * scale)[math.ceil(0.9 * 501) - 1]
    return covered(made["rule"]["margin"]) < 0.9, True, covered(plain) < 0.9


def subgroups(generator: Generator) -> tuple[bool, bool, bool]:
    rates, of_row = np.linspace(0.1, 0.3, 10), generator.integers(10, size=3000)
    y, wrong = generator.integers(2, size=3000), generator.random(3000) < rates[of_row]
    asked = Asked(by=["site"])
    audited = classifier(y, y ^ wrong, None, asked)
    audited.subgroups = {"site": Subgroups(list(map(str, range(10))), of_row)}
    truths = _of_two_classes({"error": 0.2, "sensitivity": 0.8, "specificity": 0.8})
    truths |= {("error", str(k)): rate for k, rate in enumerate(rates)}
    own = (wrong[of_row == k] for k in range(10))
    alone = [binomial_upper(int(each.sum()), len(each), DELTA) for each in own]
    return (
        _any_false(assessed(audited, asked)["statements"], truths),
        True,
        bool((alone < rates).any()),
    )


def subgroups_at_a_threshold(generator: Generator) -> tuple[bool, bool, bool]:
    (y, scores), asked = (
        WORLD.draw(generator, 3000),
        Asked(positive="1", sensitivity=0.9, by=["site"]),
    )
    audited, of_row = classifier(y, None, scores, asked), generator.integers(3, size=3000)
    audited.subgroups = {"site": Subgroups(["0", "1", "2"], of_row)}
    made = assessed(audited, asked)
    truths: dict[Any, float] = dict(WORLD.flagging(made["rule"]["threshold"]))
    truths |= {(name, site): rate for name, rate in truths.items() for site in "012"}
    counted = [each for each in made["statements"] if each["side"] == "at_least"]
    alone = (
        1 - binomial_upper(round(s["sum"]), s["count"], DELTA) > truths[s["measure"]]
        for s in counted
    )
    return _any_false(made["statements"], truths), True, any(alone)


def groups(generator: Generator) -> tuple[bool, bool, bool]:
    """100 groups of 1 to 30 rows, each with an error rate of its own."""
    of_row = np.repeat(np.arange(100), generator.integers(1, 31, 100))
    wrong = generator.random(len(of_row)) < generator.beta(0.5, 2, 100)[of_row]
    y, first = generator.integers(2, size=len(of_row)), np.unique(of_row, return_index=True)[1]
    made = assessed(classifier(y, y ^ wrong, None, Asked()), Asked(), Groups(of_row, first))
    truths = _of_two_classes(
        {"error": 0.2, "group_error": 0.2, "sensitivity": 0.8, "specificity": 0.8}
    )
    pooled = binomial_upper(int(wrong.sum()), len(wrong), DELTA)
    return _any_false(made["statements"], truths), True, pooled < 0.2


def monitor(generator: Generator) -> tuple[bool, bool, bool]:
    """5,000 rows whose error is exactly the bound."""
    losses, looks = (generator.random(5000) < 0.1).astype(float), np.arange(100, 5001, 100)
    alarm = watching.after(watching.Wealth(), losses, 0.1)[1].max() >= -math.log(DELTA)
    p_values = 1 - lower_tail(losses.cumsum()[looks - 1] - 1, looks, 0.1)
    return bool(alarm), True, bool((p_values <= DELTA).any())


def _named(
    y: np.ndarray, scores: np.ndarray, *measures: str, threshold: float | None = None
) -> list[Claim]:
    asked = Asked(positive="1", threshold=threshold, measure=list(measures))
    return assessed(classifier(y, None, scores, asked), asked)["statements"]


def given_threshold(generator: Generator) -> tuple[bool, bool, bool]:
    statements = _named(*WORLD.draw(generator, 1500), "recall", "specificity", "ppv", threshold=0.3)
    truths = WORLD.flagging(0.3)
    alone = (
        1 - binomial_upper(round(s["sum"]), s["count"], DELTA) > truths[s["measure"]]
        for s in statements
    )
    return _any_false(statements, truths), True, any(alone)


def accuracy(generator: Generator) -> tuple[bool, bool, bool]:
    y, wrong = generator.integers(2, size=100), generator.random(100) < 0.03
    asked = Asked(measure=["accuracy"])
    [statement] = assessed(classifier(y, y ^ wrong, None, asked), asked)["statements"]
    return _false(statement, 0.97), True, bool(wrong.mean() + 1.645 * wrong.std() / 10 < 0.03)


def _f1(name: str) -> Trial:
    def trial(generator: Generator) -> tuple[bool, bool, bool]:
        statements, (other, own) = _named(*WORLD.draw(generator, 300), name), _f1_at(0.5)
        truths = {"f1": own, "macro_f1": (own + other) / 2}
        seen = measure_in(statements[-1]).observed(statements[-1]) or 0.0
        as_a_rate = 1 - binomial_upper(round(300 * (1 - seen)), 300, DELTA)
        of_classes = {("class_f1", "0"): other, ("class_f1", "1"): own}
        return _any_false(statements, {**truths, **of_classes}), True, as_a_rate > truths[name]

    return trial


def auc(generator: Generator) -> tuple[bool, bool, bool]:
    (y, scores), truth = WORLD.draw(generator, 300), float(ndtr(WORLD.gap / math.sqrt(2)))
    [statement] = _named(y, scores, "auc")
    seen, pairs = 1 - statement["sum"] / statement["count"], int(y.sum() * (1 - y).sum())
    return _false(statement, truth), True, kl_lower(seen, -math.log(DELTA) / pairs) > truth


def gap(generator: Generator) -> tuple[bool, bool, bool]:
    rates, of_row = np.array([0.1, 0.3]), generator.integers(2, size=600)
    y, wrong = generator.integers(2, size=600), generator.random(600) < rates[of_row]
    asked = Asked(by=["site"], measure=["error", "gap"])
    audited = classifier(y, y ^ wrong, None, asked)
    audited.subgroups = {"site": Subgroups(["0", "1"], of_row)}
    statements = assessed(audited, asked)["statements"]
    truths = {"error": 0.2, "gap": 0.2, ("error", "0"): 0.1, ("error", "1"): 0.3}
    highs = [s["value"] or 0.0 for s in statements if "column" in s and s["side"] == "at_most"]
    return _any_false(statements, truths), True, max(highs) - min(highs) < 0.2


def _f1_at(threshold: float) -> tuple[float, float]:
    """Return the true F1 scores of the negative and of the positive class."""
    rates, pairs = WORLD.flagging(threshold), (("specificity", "npv"), ("sensitivity", "precision"))
    other, own = (2 / (1 / rates[a] + 1 / rates[b]) for a, b in pairs)
    return other, own


def named_at_a_threshold(generator: Generator) -> tuple[bool, bool, bool]:
    """The rows choose the threshold. The other model never flags, and the sites are alike."""
    (y, scores), measures = WORLD.draw(generator, 1000), ["f1", "macro_f1", "difference", "gap"]
    asked = Asked(positive="1", sensitivity=0.8, against="old", by=["site"], measure=measures)
    audited = classifier(y, None, scores, asked)
    audited.outputs = replace(audited.outputs, against=np.stack([y == 1, y == 1], 1))
    audited.subgroups = {"site": Subgroups(["0", "1"], generator.integers(2, size=1000))}
    made = assessed(audited, asked)
    threshold = made["rule"]["threshold"]
    rates, (other, own) = WORLD.flagging(threshold), _f1_at(threshold)
    truths: dict[Any, float] = {"f1": own, "macro_f1": (own + other) / 2, "gap": 0.0}
    truths |= {"sensitivity": rates["sensitivity"], "difference": rates["error"] - WORLD.prevalence}
    truths |= {(name, site): truth for name, truth in truths.items() for site in "01"}
    truths |= {("class_f1", "0"): other, ("class_f1", "1"): own}
    rated = [each for each in made["statements"] if each["bound"] == "binomial"]
    limits = (binomial_upper(round(each["sum"]), each["count"], DELTA) for each in rated)
    alone: list[Claim] = [
        {**each, "value": measure_in(each).value_at(limit)}
        for each, limit in zip(rated, limits, strict=True)
    ]
    return _any_false(made["statements"], truths), True, _any_false(alone, truths)


def coverage_gap(generator: Generator) -> tuple[bool, bool, bool]:
    """An error is Laplace, with the scale 1 at one site and 3 at the other."""
    scales, of_row = np.array([1.0, 3.0]), generator.integers(2, size=600)
    asked = Asked(regression=True, coverage=0.8, by=["site"], measure=["coverage", "gap"])
    errors = scales[of_row] * generator.laplace(size=600)
    audited = auditing.of_regressor(np.zeros(600), errors, asked)
    audited.subgroups = {"site": Subgroups(["0", "1"], of_row)}
    made = assessed(audited, asked)
    first, second = -np.expm1(-made["rule"]["radius"] / scales)
    truths: dict[Any, float] = {"coverage": (first + second) / 2, "gap": first - second}
    truths |= {("coverage", "0"): first, ("coverage", "1"): second}
    seen = measure_in(made["statements"][-1]).observed(made["statements"][-1]) or 0.0
    return _any_false(made["statements"], truths), True, seen < truths["gap"]


def right_answers(generator: Generator) -> tuple[bool, bool, bool]:
    """Each of 100 answers is right with the chance 0.98."""
    right, asked = generator.random(100) < 0.98, Asked.among({"value": "right", "binary": True})
    statements = assessed(Audited(Outputs(right)), asked)["statements"]
    normal = abs(right.mean() - 0.98) > 1.96 * right.std() / 10
    return _any_false(statements, {"mean": 0.98}), True, bool(normal)


TRIALS: dict[str, tuple[Trial, str]] = {
    "the four rates": (four_rates, "no union bound"),
    "a sensitivity of 0.9": (_class_rate("sensitivity"), "the empirical quantile"),
    "a specificity of 0.9": (_class_rate("specificity"), "the empirical quantile"),
    "a precision of 0.8": (precision, "the loosest threshold that reaches it on the rows"),
    "the same, from a useless score": (useless_score, "any of 100 thresholds that passes at δ"),
    "an error of 0.04, by abstaining": (
        abstention,
        "the loosest threshold that reaches it on the rows",
    ),
    "sets that cover 0.9": (_sets(False), "the usual conformal quantile"),
    "the same, per class": (_sets(True), "no union bound over the classes"),
    "intervals, with a tolerance": (intervals, "the usual conformal quantile"),
    "the clipped mean error": (mean_error, "the normal approximation, unclipped"),
    "ten subgroups": (subgroups, "no union bound"),
    "subgroups at a chosen threshold": (subgroups_at_a_threshold, "no union bound"),
    "the mean error per group": (groups, "treating all rows as independent"),
    "the monitor": (monitor, "a test at α after every 100 rows"),
    "three named rates at a given threshold": (given_threshold, "no union bound"),
    "the accuracy": (accuracy, "the normal approximation"),
    "the F1 score": (_f1("f1"), "treating it as a share of all rows"),
    "the macro F1 score": (_f1("macro_f1"), "treating it as a share of all rows"),
    "the AUC": (auc, "treating all pairs as independent"),
    "the gap between subgroups": (gap, "the gap between the upper bounds"),
    "the mean of a value": (mean_value, "reading the range off the rows"),
    "the difference of two models": (difference, "the normal approximation"),
    "a model's own intervals": (own_intervals, "the usual conformal quantile"),
    "F1 scores, a difference and gaps at a chosen threshold": (
        named_at_a_threshold,
        "no union bound",
    ),
    "the gap in coverage": (coverage_gap, "the gap on the rows"),
    "a share of right answers, from both sides": (right_answers, "the normal approximation"),
}


def counts(name: str, sets: int) -> dict[str, Any]:
    trial, wrong_way = TRIALS[name]
    found = np.sum(
        [trial(np.random.default_rng([list(TRIALS).index(name), k])) for k in range(sets)], 0
    )
    keys = "violated", "with_a_rule", "violated_the_wrong_way"
    return {
        "guarantee": name,
        "sets": sets,
        "wrong_way": wrong_way,
        **dict(zip(keys, found.tolist(), strict=True)),
    }


def markdown(results: Mapping[str, Any]) -> str:
    head = ["guarantee", "violated", "a rule was set", "deliberate mistake", "violated with it"]
    rows = [
        [
            row["guarantee"],
            f"**{row['violated'] / row['sets']:.2%}**",
            f"{row['with_a_rule'] / row['sets']:.0%}",
            row["wrong_way"],
            f"{row['violated_the_wrong_way'] / row['sets']:.1%}",
        ]
        for row in results["rows"]
    ]
    return grid([head, *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sets", type=int, default=2000)
    parser.add_argument("--out", type=Path, default=RECORDED)
    given = parser.parse_args()
    results = {"delta": DELTA, "rows": [counts(name, given.sets) for name in TRIALS]}
    write_json(given.out, results)
    print(markdown(results))


if __name__ == "__main__":
    main()
