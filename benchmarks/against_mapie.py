"""Thresholds, sets and intervals from MAPIE and from `gibbscert.audit`, on the same scores.

MAPIE's controller gets the same confidence, 95%, and spends it on the target alone. Its sets and
intervals have no confidence: they cover on average over data sets. Run it on an idle machine.

`--widths TABLES` runs another part alone: `CertifiedRegressor`'s intervals on real tables, against
MAPIE's conformalised quantile regression at the level that gives the same guarantee.
"""

import argparse
import time
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from statistics import median
from typing import Any, Self

import numpy as np
import pandas as pd
import torch
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone
from sklearn.datasets import load_diabetes
from sklearn.ensemble import GradientBoostingRegressor
from sklearn.linear_model import QuantileRegressor

import gibbscert
from benchmarks.machine import machine
from benchmarks.markdown import grid
from benchmarks.worlds import ManyClasses, Screening
from gibbscert.base.files import write_json
from gibbscert.bounds.binomial import most_errors
from gibbscert.methods.holdout.spec import HELD_OUT

RECORDED = Path(__file__).parent / "recorded" / "mapie.json"
RECORDED_WIDTHS = RECORDED.with_name("mapie_widths.json")
COVERAGE, DELTA, SPLITS = 0.9, 0.05, 5
NUMERIC_COLUMNS = [("credit", "amount"), ("credit", "age"), ("penguins", "body_mass_g")]
QUANTILE_MODELS = {
    "linear": QuantileRegressor(alpha=0.001),
    "boosting": GradientBoostingRegressor(loss="quantile", random_state=0),
}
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


def regressions(tables: Path) -> dict[str, tuple[pd.DataFrame, pd.Series]]:
    """Return the inputs and the numeric label of each problem. `tables` holds the CSV files."""
    found = {"diabetes": load_diabetes(return_X_y=True, as_frame=True)}
    for name, label in NUMERIC_COLUMNS:
        frame = pd.read_csv(tables / f"{name}.csv").dropna(subset=label).reset_index(drop=True)
        found[f"{name}: {label}"] = frame.drop(columns=label), frame[label]
    return found


def _their_ends(model: Any, x: np.ndarray, y: np.ndarray, parts: list[np.ndarray]) -> np.ndarray:
    """Return MAPIE's intervals on the last of the parts: the training, held-out and test rows.

    Its quantiles are fitted for the coverage. Its correction is then the same order statistic as
    ours, the one that certifies that coverage with probability 1 - δ.
    """
    from mapie.regression import ConformalizedQuantileRegressor

    train, held, test = parts
    tail, spread = (1 - COVERAGE) / 2, y[train].std()
    key = "alpha" if isinstance(model, GradientBoostingRegressor) else "quantile"
    fits = [clone(model).set_params(**{key: level}) for level in (tail, 1 - tail, 0.5)]
    fits = [each.fit(x[train], y[train] / spread) for each in fits]
    misses = most_errors(len(held), 1 - COVERAGE, DELTA)
    assert misses is not None
    level = (len(held) - misses - 0.5) / (len(held) + 1)  # MAPIE rounds the rank up
    intervals = ConformalizedQuantileRegressor(fits, level, prefit=True)
    intervals.conformalize(x[held], y[held] / spread)
    own = intervals.predict_interval(x[held], symmetric_correction=True)[1][:, :, 0] * spread
    assert ((y[held] < own[:, 0] - 1e-6) | (y[held] > own[:, 1] + 1e-6)).sum() <= misses
    ends = intervals.predict_interval(x[test], symmetric_correction=True)[1][:, :, 0]
    return np.asarray(ends * spread)


def _widths_of_split(x: pd.DataFrame, y: pd.Series, seed: int) -> dict[str, list[float]]:
    """Return each way's mean width and coverage on a fifth of the rows. All ways train on the same
    rows, and calibrate on the same others."""
    test, given = np.split(np.random.default_rng(seed).permutation(len(y)), [len(y) // 5])
    asked: dict[str, Any] = {"settings": {"measure": ["coverage"]}, "independent": True}
    ours = gibbscert.CertifiedRegressor(DELTA, coverage=COVERAGE, seed=seed, **asked)
    ours.fit(x.iloc[given], y.iloc[given])
    ends = {"gibbscert": ours.predict_interval(x.iloc[test])}
    held = given[pd.read_csv(ours.result_._files() / "holdout" / HELD_OUT)["row"] - 1]
    train, coded = np.setdiff1d(given, held), pd.get_dummies(x).astype(float)
    known = coded.iloc[train]
    inputs = ((coded - known.mean()) / known.std().clip(1e-9)).fillna(0).to_numpy()
    for name, model in QUANTILE_MODELS.items():
        ends[name] = _their_ends(model, inputs, y.to_numpy(float), [train, held, test])
    truth = y.iloc[test].to_numpy()
    return {
        name: [(high - low).clip(0).mean(), ((low <= truth) & (truth <= high)).mean()]
        for name, (low, high) in ((name, each.T) for name, each in ends.items())
    }


def widths(tables: Path) -> list[dict[str, Any]]:
    """Return each way's mean width and coverage on each problem, over `SPLITS` random splits."""
    rows = []
    for name, (x, y) in regressions(tables).items():
        splits = [_widths_of_split(x, y, seed) for seed in range(SPLITS)]
        means = {way: np.mean([each[way] for each in splits], 0).tolist() for way in splits[0]}
        ways = {way: {"width": width, "covered": share} for way, (width, share) in means.items()}
        rows.append({"problem": name, "rows": len(y), "splits": SPLITS, **ways})
    return rows


def widths_markdown(results: Mapping[str, Any]) -> str:
    ways = ["gibbscert", *QUANTILE_MODELS]
    head = ["label", "rows", "gibbscert", *(f"MAPIE, {way}" for way in ways[1:]), "width ratio"]
    rows = [
        [
            *(row["problem"], f"{row['rows']:,}"),
            *(f"{row[way]['width']:,.5g} ({row[way]['covered']:.1%})" for way in ways),
            f"{row['gibbscert']['width'] / min(row[way]['width'] for way in ways[1:]):.2f}",
        ]
        for row in results["rows"]
    ]
    return f"{grid([head, *rows])}\n\nMAPIE {results['mapie']}."


def markdown(results: Mapping[str, Any]) -> str:
    def pair(row: Mapping[str, Any], key: str, pattern: str) -> str:
        return " / ".join(format(row[who][key], pattern) for who in ("gibbscert", "mapie"))

    head = ["target", "rows", "data sets", "quality", "mean quality", "violated", "milliseconds"]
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
    parser.add_argument("--out", type=Path)
    parser.add_argument("--widths", type=Path, metavar="TABLES", help="the folder of the CSV files")
    given, found = parser.parse_args(), []
    warnings.simplefilter("ignore")
    if given.widths:
        measured = {"mapie": mapie.__version__, "rows": widths(given.widths)}
        write_json(given.out or RECORDED_WIDTHS, measured)
        print(widths_markdown(measured))
        return
    for target, (use, draw, ours, theirs, judge) in cases().items():
        for rows, sets in ((500, 1000), (5000, 300), (100_000, 20)):
            ways = {"gibbscert": ours, "mapie": theirs}
            figures = {who: _measured(draw, way, judge, rows, sets) for who, way in ways.items()}
            found.append(
                {"target": target, "rows": rows, "sets": sets, "measured_by": use, **figures}
            )
    results = {"mapie": mapie.__version__, "machine": machine(torch.device("cpu")), "rows": found}
    write_json(given.out or RECORDED, results)
    print(markdown(results))


if __name__ == "__main__":
    main()
