"""Thresholds, sets and intervals from MAPIE and from `gibbscert.audit`, on the same scores.

MAPIE's controller gets the same confidence, 95%, and spends it on the target alone. Its sets and
intervals have no confidence: they cover on average over data sets. Run it on an idle machine.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median
from typing import Any, Self

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin

import gibbscert
from benchmarks.machine import machine
from benchmarks.markdown import grid
from benchmarks.worlds import ManyClasses, Screening
from gibbscert.base.files import write_json

RECORDED = Path(__file__).parent / "recorded" / "mapie.json"
WORLD, CLASSES = Screening(), ManyClasses()
Finder = Callable[[np.ndarray, np.ndarray], Any]  # from labels and scores to a rule, or None
Judge = Callable[[Any], tuple[float, bool]]  # from a rule to its use, and whether it holds


class _Given(BaseEstimator):
    """A fitted model whose rows are its own outputs."""

    classes_, n_features_in_ = np.arange(5), 5

    def fit(self, x: np.ndarray, y: np.ndarray) -> Self:
        return self

    def __sklearn_is_fitted__(self) -> bool:
        return True


class _Classifier(ClassifierMixin, _Given):
    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return x

    def predict(self, x: np.ndarray) -> np.ndarray:
        return np.asarray(x.argmax(1))


class _Regressor(RegressorMixin, _Given):
    n_features_in_ = 1

    def predict(self, x: np.ndarray) -> np.ndarray:
        return x[:, 0]


def _ours(part: str, **asked: Any) -> Finder:
    def find(y: np.ndarray, scores: np.ndarray) -> Any:
        model, score = (lambda x: x, None) if asked.get("regression") else (None, scores)
        audit = gibbscert.audit(model, scores, y, score=score, independent=True, **asked)
        return audit.certificate["rule"].get(part)

    return find


def _controller(risk: str, level: float, best: str) -> Finder:
    from mapie.risk_control import BinaryClassificationController

    def find(y: np.ndarray, scores: np.ndarray) -> Any:
        controller = BinaryClassificationController(
            lambda x: np.hstack([1 - x, x]), risk, level, 0.95, best
        )
        return controller.calibrate(scores[:, None], y).best_predict_param

    return find


def _their_sets(y: np.ndarray, scores: np.ndarray) -> Any:
    from mapie.classification import SplitConformalClassifier

    sets = SplitConformalClassifier(_Classifier(), 0.9).conformalize(scores, y)
    sets.predict_set(scores[:1])  # which finds the quantile
    return 1 - sets._mapie_classifier.quantiles_


def _their_intervals(y: np.ndarray, values: np.ndarray) -> Any:
    from mapie.regression import SplitConformalRegressor

    intervals = SplitConformalRegressor(_Regressor(), 0.9).conformalize(values[:, None], y)
    return intervals.predict_interval(np.zeros((1, 1)))[1][0, 1, 0]


def _flagging(target: str, level: float, use: str) -> Judge:
    def judge(threshold: float | None) -> tuple[float, bool]:
        rates = WORLD.flagging(threshold or 0.0)
        return (0.0, True) if threshold is None else (rates[use], rates[target] >= level)

    return judge


def cases() -> dict[str, tuple[str, Any, Finder, Finder, Judge]]:
    """What makes a rule useful, how rows are drawn, our way, theirs, and the truth."""
    thresholds = [
        ("sensitivity", 0.9, "specificity", "recall", "fpr"),
        ("specificity", 0.9, "sensitivity", "fpr", "recall"),
        ("precision", 0.8, "sensitivity", "precision", "recall"),
    ]
    found: dict[str, Any] = {
        f"{target} {level}": (
            use,
            WORLD.draw,
            _ours("threshold", positive=1, **{target: level}),
            _controller(risk, 1 - level if risk == "fpr" else level, best),
            _flagging(target, level, use),
        )
        for target, level, use, risk, best in thresholds
    }
    found["sets that cover 0.9"] = (
        "classes in a set",
        CLASSES.draw,
        _ours("set_thresholds", coverage=0.9),
        _their_sets,
        lambda t: (CLASSES.set_size(np.array(t)), CLASSES.coverage(np.array(t))[0] >= 0.9),
    )
    found["intervals that cover 0.9"] = (
        "half their width",
        lambda generator, rows: (generator.laplace(size=rows), np.zeros(rows)),
        _ours("radius", regression=True, coverage=0.9),
        _their_intervals,
        lambda radius: (radius, -np.expm1(-radius) >= 0.9),
    )
    return found


def _measured(draw: Any, find: Finder, judge: Judge, rows: int, sets: int) -> dict[str, float]:
    seconds, verdicts = [], []
    for seed in range(sets):
        y, scores = draw(np.random.default_rng([rows, seed]), rows)
        started = time.perf_counter()
        rule = find(y, scores)
        seconds.append(time.perf_counter() - started)
        verdicts.append(judge(rule))
    use, holds = np.mean(verdicts, 0).tolist()
    return {"use": use, "violated": 1 - holds, "milliseconds": 1000 * median(seconds)}


def markdown(results: Mapping[str, Any]) -> str:
    def pair(row: Mapping[str, Any], key: str, pattern: str) -> str:
        return " / ".join(format(row[who][key], pattern) for who in ("gibbscert", "mapie"))

    head = ["target", "rows", "sets", "measured by", "its mean", "violated", "milliseconds"]
    rows = [
        [
            *(row["target"], f"{row['rows']:,}", str(row["sets"]), row["measured_by"]),
            *(
                pair(row, "use", ".3f"),
                pair(row, "violated", ".1%"),
                pair(row, "milliseconds", ".1f"),
            ),
        ]
        for row in results["rows"]
    ]
    return f"{grid([head, *rows])}\n\nMAPIE {results['mapie']}, on {results['machine']}."


def main() -> None:
    import mapie

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=RECORDED)
    given, found = parser.parse_args(), []
    warnings.simplefilter("ignore")
    for target, (use, draw, ours, theirs, judge) in cases().items():
        for rows, sets in ((500, 1000), (5000, 300), (100_000, 20)):
            ways = {"gibbscert": ours, "mapie": theirs}
            figures = {who: _measured(draw, way, judge, rows, sets) for who, way in ways.items()}
            found.append(
                {"target": target, "rows": rows, "sets": sets, "measured_by": use, **figures}
            )
    results = {"mapie": mapie.__version__, "machine": machine(torch.device("cpu")), "rows": found}
    write_json(given.out, results)
    print(markdown(results))


if __name__ == "__main__":
    main()
