"""Per-class entries and the choice between two networks, against exact enumeration."""

from itertools import product

import numpy as np
import pytest
from scipy.stats import binom

from gibbscert.bounds import classes
from gibbscert.bounds.annealed import Point, annealed_certificates
from gibbscert.bounds.entries import Setting, find
from gibbscert.bounds.holdout import holdout_certificates
from gibbscert.errors import GibbscertError

ROWS, DELTA = {"common": 12, "rare": 3}, 0.2


def entries(method, errors, rows=ROWS, **setting):
    """Of a network that was fixed before the rows, so C = 0."""
    n = sum(rows.values())
    setting = Setting(n, DELTA, class_rows=rows, **setting)
    if method == "holdout":
        return holdout_certificates(setting, {"rows": list(rows.values()), "errors": errors})
    losses = {"zero_one": sum(errors) / n, "cross_entropy": 0.5}
    return annealed_certificates(setting, [[Point(0, 0, 1.0, 0, 0, losses, {}, errors)]], 1, [1])[0]


def worst_chance_that_a_class_fails(method):
    counts = list(product(*(range(n + 1) for n in ROWS.values())))
    bounds = np.array([[e["value"] for e in entries(method, k) if "class" in e] for k in counts])
    worst = 0
    for truth in product(*(np.minimum(1, np.unique(column) + 1e-9) for column in bounds.T)):
        chances = binom.pmf(counts, list(ROWS.values()), truth).prod(1)
        worst = max(worst, chances[(bounds < truth).any(1)].sum())
    return worst


@pytest.mark.parametrize("method", ["annealed", "holdout"])
def test_all_classes_hold_at_once_and_would_not_without_paying_for_it(method, monkeypatch):
    assert DELTA / 2 < worst_chance_that_a_class_fails(method) <= DELTA
    monkeypatch.setattr(classes, "math", type("Free", (), {"log": lambda _: 0.0}))
    assert worst_chance_that_a_class_fails(method) > DELTA


@pytest.mark.parametrize("method", ["annealed", "holdout"])
def test_a_class_without_rows_or_without_hits_has_the_bound_one(method):
    made = entries(method, [0, 3, 0], {**ROWS, "absent": 0})
    values = [entry["value"] for entry in made if "class" in entry]
    assert values[0] < values[1] == values[2] == 1
    assert find(made, method, variant="balanced")["value"] == pytest.approx(np.mean(values))


@pytest.mark.parametrize("compared", [True, False])
def test_the_smaller_of_two_bounds_holds_only_if_each_has_half_of_delta(compared):
    def chance(method, truth):
        made = (entries(method, [k, 0], compared=compared) for k in range(13))
        return binom.pmf([k for k, e in enumerate(made) if e[0]["value"] < truth], 15, truth).sum()

    truth = entries("annealed", [0, 0], compared=compared)[0]["value"] + 1e-9
    either = 1 - (1 - chance("annealed", truth)) * (1 - chance("holdout", truth))
    assert (either <= DELTA) == compared


def test_a_checkpoint_costs_the_logarithm_of_its_share():
    losses = {"zero_one": 0.1, "cross_entropy": 0.1}
    path = [Point(0, k, beta, 0, 5.0, losses, {}) for k, beta in enumerate((1.0, 2.0))]
    setting = Setting(100, 0.05, candidates=3)
    _, section = annealed_certificates(setting, [path], 2, [0.2, 0.8])
    assert (section["beta"], section["selection_cost"]) == (2, pytest.approx(np.log(3 / 0.8)))
    with pytest.raises(GibbscertError, match="do not sum to 1"):
        annealed_certificates(setting, [path], 2, [0.3, 0.8])
