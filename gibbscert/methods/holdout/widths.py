"""Fit the widths of a regression's intervals, from the errors on left-out training rows.

The size of an error is a log-linear function of the row and its prediction. No bound rests on that
model: the held-out rows then move both ends until the coverage is certified (Romano et al. 2019).
"""

import warnings

import numpy as np
import torch
from torch import Tensor

from gibbscert.base import hdf5
from gibbscert.nn.features.scaling import network_inputs
from gibbscert.nn.layout import Layout
from gibbscert.nn.networks import Ends

PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0)
FOLDS, FEWEST_ROWS = 5, 20
MOST_INPUTS = 200  # of more, only the prediction is used
OF_PREDICTION = 3.0  # its scale as a feature, so that it is penalised a ninth as much as an input
SMALLEST_ERROR = 0.01  # of their mean, since the likelihood has no room for an error of 0
SHARES_BELOW = np.linspace(0.1, 0.9, 5)  # of the misses


def _scalings(value: np.ndarray, inputs: int) -> list[np.ndarray]:
    """Return a factor for each feature, in each model that is tried: of the prediction alone, with
    the inputs, and with their absolute values too. A factor of 0 leaves the feature out."""
    alone, every = np.zeros(inputs + 1), np.ones(inputs + 1)
    alone[0] = every[0] = OF_PREDICTION / max(float(value.std()), 1e-3)
    halves = [(alone, alone), (every, alone), (every, every)]
    return [np.concatenate(each) for each in (halves if inputs <= MOST_INPUTS else halves[:1])]


def _log_linear(
    features: np.ndarray, sizes: np.ndarray, scalings: list[np.ndarray]
) -> tuple[np.ndarray, float]:
    """Return the weights and the bias of the gamma regression that cross-validates best."""
    from sklearn.linear_model import GammaRegressor  # slow to import, and seldom needed
    from sklearn.model_selection import GridSearchCV, KFold

    def searched(scaling: np.ndarray) -> GridSearchCV:
        folds = KFold(FOLDS, shuffle=True, random_state=0)
        grid, score = {"alpha": PENALTIES}, "neg_mean_gamma_deviance"
        search = GridSearchCV(GammaRegressor(), grid, scoring=score, cv=folds)
        return search.fit(features[:, scaling > 0] * scaling[scaling > 0], sizes)

    with warnings.catch_warnings(action="ignore"):
        searches = list(map(searched, scalings))
    best = int(np.nan_to_num([each.best_score_ for each in searches], nan=-np.inf).argmax())
    model, weights = searches[best].best_estimator_, scalings[best].copy()
    weights[weights > 0] *= model.coef_
    return weights, float(model.intercept_)


@torch.no_grad()
def fitted_ends(x: Tensor, value: Tensor, y: Tensor, coverage: float) -> Ends:
    """Return the layer whose intervals hold about this share of the labels `y`. Each prediction in
    `value` is from a network that did not see its row."""
    with torch.random.fork_rng(devices=[]):  # its first weights are never used
        ends = Ends(x.shape[1])
    Layout(ends).set_weights(torch.zeros(Layout(ends).size))
    features = Ends.features(x, value[:, None]).double().numpy()
    errors = (y - value).double().numpy()
    usable = np.isfinite(errors) & np.isfinite(features).all(1)
    features, errors = features[usable], errors[usable]
    if len(errors) < FEWEST_ROWS or not errors.any():
        return ends  # every interval is then as wide as the others
    sizes = np.abs(errors).clip(SMALLEST_ERROR * np.abs(errors).mean())
    weights, bias = _log_linear(features, sizes, _scalings(features[:, 0], x.shape[1]))
    logs = features @ weights + bias
    below = (1 - coverage) * SHARES_BELOW
    lows, highs = (np.quantile(errors / np.exp(logs), each) for each in (below, below + coverage))
    shortest = int((highs - lows).argmin())
    ends.log_size.weight.copy_(torch.from_numpy(weights))
    ends.log_size.bias.fill_(bias)
    ends.limits.copy_(torch.tensor([logs.min(), logs.max()]))
    ends.multiples.copy_(torch.tensor([lows[shortest], highs[shortest]]))
    return ends


def with_ends(trained: hdf5.Artifact, data: hdf5.Artifact, coverage: float) -> hdf5.Artifact:
    """Return the trained network with the layer `Ends`, whose weights come last. `trained` has the
    predictions for some rows of `data` under `left_out`."""
    arrays = dict(trained.arrays)
    rows, values = (torch.from_numpy(arrays.pop(f"left_out/{k}")) for k in ("rows", "values"))
    x, y = network_inputs(data, "train")
    ends = fitted_ends(x[rows].flatten(1), values, y[rows, 0], coverage)
    arrays["mean"] = np.concatenate([arrays["mean"], Layout(ends).flatten().numpy()])
    model = {**trained.meta["model"], "ends": True}
    return hdf5.Artifact(
        arrays, {**trained.meta, "model": model, "parameters": len(arrays["mean"])}
    )
