"""Per-class entries and the choice between two networks, against exact enumeration."""

import math
from itertools import product
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import binom

from gibbscert.base.errors import GibbscertError
from gibbscert.bounds import classes
from gibbscert.bounds.kl import kl_upper
from gibbscert.certificate import sums
from gibbscert.certificate.claims import find
from gibbscert.config.methods import shares_in, with_shares
from gibbscert.methods.annealed import choice
from gibbscert.methods.annealed.choice import Point, annealed_claims
from gibbscert.methods.holdout import certify as holdout
from gibbscert.methods.shared.pac_bayes import Setting

ROWS, DELTA = {"common": 12, "rare": 3}, 0.2


def entries(method, errors, rows=ROWS, **setting):
    """Of a network that was fixed before the rows, so C = 0."""
    n = sum(rows.values())
    setting = Setting(n, DELTA, class_rows=rows, **setting)
    if method == "holdout":
        return holdout.error_claims(setting, list(rows.values()), errors)
    losses = {"zero_one": sum(errors) / n, "cross_entropy": 0.5}
    return annealed_claims(setting, [[Point(0, 0, 1.0, 0, 0, losses, {}, errors)]], 1, [1])[0]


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
    no_correction = SimpleNamespace(log=lambda _: 0.0, fsum=math.fsum, inf=math.inf)
    monkeypatch.setattr(choice if method == "annealed" else holdout, "math", no_correction)
    assert worst_chance_that_a_class_fails(method) > DELTA


@pytest.mark.parametrize("method", ["annealed", "holdout"])
def test_a_class_without_rows_or_without_hits_has_the_bound_one(method):
    made = entries(method, [0, 3, 0], {**ROWS, "absent": 0})
    values = [entry["value"] for entry in made if "class" in entry]
    assert values[0] < values[1] == values[2] == 1
    balanced = find(made, method, measure="balanced_error")["value"]
    assert 2 / 3 < balanced < 1
    assert method == "annealed" or balanced == pytest.approx(np.mean(values))


@pytest.mark.parametrize(
    ("rows", "errors", "complexity", "expected"),
    [([170] * 10, [10] * 10, 210, 0.265283), ([900, 100], [30, 5], 40, 0.270239)],
)
def test_the_joint_bound_has_the_known_values(rows, errors, complexity, expected):
    setting = Setting(sum(rows), 0.05, class_rows=dict(enumerate(rows)))
    losses = {"zero_one": sum(errors) / sum(rows), "cross_entropy": 0.5}
    path = [Point(0, 0, 1.0, 0, complexity, losses, {}, errors)]
    entry = find(annealed_claims(setting, [path], 1, [1])[0], "annealed", measure="balanced_error")
    assert entry["value"] == pytest.approx(expected, abs=1e-6)


@given(
    st.lists(st.tuples(st.integers(1, 5000), st.floats(0, 1)), min_size=1, max_size=6),
    st.floats(0.5, 3000),
)
def test_the_joint_bound_is_the_optimum_of_its_dual(tallies, nats):
    rows, errors = np.array([(n, round(share * n)) for n, share in tallies]).T
    value = classes.joint_upper(rows.tolist(), errors.tolist(), nats)
    assert value == pytest.approx(sums._largest_mean(rows, errors, nats), abs=1e-7)
    single = [kl_upper(k / n, nats / n) for k, n in zip(errors, rows, strict=True)]
    assert np.mean(errors / rows) <= value <= np.mean(single) + 1e-8


def test_the_joint_bound_holds_by_enumeration_and_would_not_without_its_moment(monkeypatch):
    def worst_chance():
        counts = list(product(*(range(n + 1) for n in ROWS.values())))
        bounds = np.array([entries("annealed", k)[-1]["value"] for k in counts])
        return max(
            binom.pmf(counts, list(ROWS.values()), truth).prod(1)[bounds < np.mean(truth)].sum()
            for truth in product(np.linspace(0.02, 0.98, 17), repeat=2)
        )

    assert 0 < worst_chance() <= DELTA
    monkeypatch.setattr(choice, "joint_moment", lambda rows: math.log(DELTA))
    assert worst_chance() > DELTA


@pytest.mark.parametrize("n", range(1, 9))
def test_maurers_factor_holds_for_the_smallest_classes(n):
    k = np.arange(n + 1)
    assert math.log(binom.pmf(k, n, k / n).sum()) <= classes.joint_moment([n, 0]) + 1e-12


@pytest.mark.parametrize("compared", [True, False])
def test_the_smaller_of_two_bounds_holds_only_if_they_share_delta(compared):
    shares = shares_in(with_shares({"compared": compared}))

    def chance(method, truth):
        made = (entries(method, [k, 0], network_shares=shares) for k in range(13))
        return binom.pmf([k for k, e in enumerate(made) if e[0]["value"] < truth], 15, truth).sum()

    truth = entries("annealed", [0, 0], network_shares=shares)[0]["value"] + 1e-9
    either = 1 - (1 - chance("annealed", truth)) * (1 - chance("holdout", truth))
    assert (either <= DELTA) == compared


def test_a_checkpoint_costs_the_logarithm_of_its_share():
    losses = {"zero_one": 0.1, "cross_entropy": 0.1}
    path = [Point(0, k, beta, 0, 5.0, losses, {}) for k, beta in enumerate((1.0, 2.0))]
    setting = Setting(100, 0.05, candidates=3)
    _, section = annealed_claims(setting, [path], 2, [0.2, 0.8])
    assert (section["beta"], section["selection_cost"]) == (2, pytest.approx(np.log(3 / 0.8)))
    with pytest.raises(GibbscertError, match="do not sum to 1"):
        annealed_claims(setting, [path], 2, [0.3, 0.8])
