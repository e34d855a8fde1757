"""The certified losses against counts by hand, and the training loss of a regression."""

import math

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from gibbscert.measures import outputs
from gibbscert.measures.catalogue import named
from gibbscert.measures.decisions import Decisions, error_totals
from gibbscert.measures.outputs import Outputs
from gibbscert.measures.totals import mean
from gibbscert.nn.cross_entropy import ToleranceLoss
from gibbscert.nn.delivery import rules

# Right, wrong, tied, not a number, and right in one computation alone.
FIRST = np.array([[2.0, 0, 0], [2, 0, 0], [1, 1, 0], [math.nan, 0, 0], [0, 3, 0]])
SECOND = np.concatenate([FIRST[:4], [[3.0, 0, 0]]])


def counts(loss, decisions):
    counted = loss.per_row(decisions).counted()
    return int(counted.sum()), len(counted)


def test_the_errors_are_counted_overall_and_in_each_class():
    made = outputs.of_classifier([SECOND, FIRST], np.array([0, 1, 0, 0, 1]))
    totals = error_totals(Decisions(made), 3)
    assert list(totals) == ["zero_one", *(f"zero_one_in_class_{k}" for k in range(3))]
    assert [(t["sum"], t["count"]) for t in totals.values()] == [(4, 5), (2, 3), (2, 2), (0, 0)]
    assert [mean(total) for total in totals.values()] == [4 / 5, 2 / 3, 1, 1]


def test_a_row_without_a_prediction_counts_against_every_rate():
    y, predicted = np.array([1, 1, 1, 1, 0, 0, 0, 0, 0]), np.array([1, 1, 0, -1, 0, 0, 0, 1, -1])
    decisions = Decisions(Outputs(y, predicted), {"positive": 1})
    rates = [named(name)() for name in ("sensitivity", "specificity", "precision", "npv")]
    assert [counts(rate, decisions) for rate in rates] == [(2, 4), (2, 5), (2, 4), (2, 5)]


@given(st.integers(0, 10**6), st.sampled_from([2, 4]), st.booleans())
def test_no_rounding_makes_a_deployed_rule_worse_than_it_was_counted(seed, classes, abstains):
    """Many rows lie exactly on the thresholds, as with a table of categories."""
    generator = np.random.default_rng(seed)
    logits = np.repeat(generator.normal(size=(6, classes)) * 4, 10, 0).astype(np.float32)
    y = generator.integers(classes, size=60)
    made = outputs.with_probabilities(outputs.of_classifier([logits], y), [logits], 1)
    rule = {"positive": 1, "set_thresholds": made.scores[10].tolist()}
    rule |= {"abstain_below": made.confidence[0]} if abstains else {"threshold": made.score[0]}
    noisy = torch.tensor(logits * (1 + 1e-6 * generator.normal(size=logits.shape))).float()
    deployed = {name: each.numpy() for name, each in rules.applied(noisy, rule, None).items()}
    assert rules.departures(deployed, Decisions(made, rule)) == 0
    exact = Decisions(Outputs(**{**made.arrays(), "rounding": None}), rule)
    assert rules.departures(deployed, exact) > 0


@pytest.mark.parametrize("floor", ["hard", "soft"])
def test_the_tolerance_loss_has_the_gradient_that_it_states(floor):
    loss, y = ToleranceLoss(0.05, floor), torch.tensor([[0.0, 1], [1, 0.5], [9, 0.2], [2, 1]])
    logits = torch.tensor([[0.3, 0.5, 0, 2]], dtype=torch.float64, requires_grad=True)
    values, gradient = loss.with_gradient(logits.detach(), loss.truth(y, 0))
    loss(logits, loss.truth(y, 0)).sum().backward()
    assert torch.allclose(gradient, logits.grad)
    half = 0.5 if floor == "hard" else 0.525
    assert values[[1, 3]].tolist() == pytest.approx([math.log(half, 0.05), 0])
    assert loss.wrong(logits, y).tolist() == [False, False, True, False]
