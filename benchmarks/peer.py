"""A plain hold-out with scikit-learn, as a command: the best of three models by cross-validation on
the first part, with gibbscert's share held out. It imports no more than a user's script would."""

import json
import sys
from pathlib import Path

import pandas as pd
from scipy.special import betaincinv
from sklearn.base import BaseEstimator
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import KFold, cross_val_score, train_test_split
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from gibbscert.base.held_out import held_out_rows


def peer(file: Path, label: str, seed: int) -> dict[str, float]:
    """The label `last` is the last column of a file without a header."""
    frame = pd.read_csv(file, header=None if label == "last" else 0).rename(columns=str)
    y = frame.pop(frame.columns[-1] if label == "last" else label)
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
    errors, rows = int((best.fit(x, y).predict(held_x) != held_y).sum()), len(held_y)
    return {"bound": float(betaincinv(errors + 1, rows - errors, 0.95)), "error": errors / rows}


if __name__ == "__main__":
    file, label, seed, out = sys.argv[1:]
    Path(out).write_text(json.dumps(peer(Path(file), label, int(seed))))
