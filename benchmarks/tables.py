"""`gibbscert certify` on four public tables, beside a plain hold-out with scikit-learn.

Every table gets the same defaults. docs/results.md says where the files come from.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import pandas as pd
import torch
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from benchmarks.machine import machine
from benchmarks.markdown import grid
from gibbscert.artifacts.certificate import read_certificate
from gibbscert.artifacts.files import write_json
from gibbscert.base.held_out import held_out_rows
from gibbscert.bounds.binomial import binomial_upper
from gibbscert.bounds.entries import find
from gibbscert.report.wording import rounded_up

RECORDED = Path(__file__).parent / "recorded" / "tables.json"
SEEDS = range(5)
METHODS = ("annealed", "holdout", "scikit-learn")


class Table(NamedTuple):
    label: str
    header: bool


TABLES = {
    "penguins": Table("species", header=True),
    "credit": Table("default", header=True),
    "phoneme": Table("last", header=False),
    "mammography": Table("last", header=False),
}


def ours(file: Path, table: Table, seed: int) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as out:
        flags = ["--label", table.label, "--header" if table.header else "--no-header"]
        flags += ["--seed", str(seed), "--out", out, "--device", "cpu"]
        started = time.perf_counter()
        command = [sys.executable, "-m", "gibbscert", "certify", str(file), *flags]
        subprocess.run(command, check=True, capture_output=True)
        seconds = time.perf_counter() - started
        certificate = read_certificate(Path(out, "certificate.json"))
    entries = {m: find(certificate["certificates"], m) for m in ("annealed", "holdout")}
    return {
        **{m: {"bound": e["value"], "error": e["risk"]} for m, e in entries.items() if e},
        "majority_error": certificate["data"]["majority_error"],
        "seconds": seconds,
    }


def peer(file: Path, table: Table, seed: int) -> dict[str, float]:
    """The best of three models by cross-validation on the first part, with our share held out."""
    frame = pd.read_csv(file, header=0 if table.header else None).rename(columns=str)
    y = frame.pop(frame.columns[-1] if table.label == "last" else table.label)
    x, held_x, y, held_y = train_test_split(
        pd.get_dummies(frame).astype(float), y, test_size=held_out_rows(len(y)), random_state=seed
    )
    models: list[BaseEstimator] = [
        make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression(max_iter=1000)),
        RandomForestClassifier(random_state=seed),
        HistGradientBoostingClassifier(random_state=seed),
    ]
    folds = KFold(3, shuffle=True, random_state=seed)
    best = max(models, key=lambda model: cross_val_score(model, x, y, cv=folds).mean())
    errors = int((best.fit(x, y).predict(held_x) != held_y).sum())
    return {"bound": binomial_upper(errors, len(held_y), 0.05), "error": errors / len(held_y)}


def markdown(results: Mapping[str, Any]) -> str:
    def row(name: str) -> list[str]:
        runs = [run for run in results["runs"] if run["table"] == name]

        def cell(method: str) -> str:
            bounds = [run[method]["bound"] for run in runs]
            low, middle, high = (rounded_up(f(bounds)) for f in (min, median, max))
            error = median(run[method]["error"] for run in runs)
            return f"**{middle}** ({low} to {high}); {error:.4f}"

        seconds = [run["seconds"] for run in runs]
        majority = median(run["majority_error"] for run in runs)
        return [
            name,
            f"{majority:.4f}",
            *map(cell, METHODS),
            f"{median(seconds):.0f} ({max(seconds):.0f})",
        ]

    head = ["table", "majority's error", *METHODS, "seconds (longest)"]
    return f"{grid([head, *map(row, TABLES)])}\n\nOn {results['machine']}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"with {', '.join(TABLES)}, each as NAME.csv")
    parser.add_argument("--out", type=Path, default=RECORDED)
    given, runs = parser.parse_args(), []
    for seed in SEEDS:
        for name, table in TABLES.items():
            file = given.folder / f"{name}.csv"
            figures = {**ours(file, table, seed), "scikit-learn": peer(file, table, seed)}
            runs.append({"table": name, "seed": seed, **figures})
            print(runs[-1], flush=True)
            write_json(given.out, {"machine": machine(torch.device("cpu")), "runs": runs})


if __name__ == "__main__":
    main()
