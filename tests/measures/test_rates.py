"""The upper bound on a coverage, which a gap needs: a row that may be covered counts as covered."""

import numpy as np

from gibbscert.measures.decisions import Decisions
from gibbscert.measures.outputs import Outputs, of_regressor
from gibbscert.measures.rates import Coverage
from gibbscert.nn.delivery import rules


def covered(outputs, rule):
    """Return which rows count as covered for the lower bound, and which for the upper one."""
    decisions = Decisions(outputs, rule)
    missed = Coverage().per_row(decisions).values
    return (~missed).tolist(), Coverage(chosen_side="at_most").per_row(decisions).values.tolist()


def test_a_label_within_the_printed_radius_may_be_covered():
    outputs = Outputs(np.array([0.2, 0.3000005, 0.300002]), value=np.zeros(3))
    assert covered(outputs, {"radius": 0.3000001}) == ([True, False, False], [True, True, False])
    outputs = Outputs(np.array([1.3, 1.4]), value=np.ones(2))
    assert covered(outputs, {"radius": 0.3}) == ([False, False], [True, False])


def test_a_label_within_an_interval_that_was_stretched_to_its_prediction_may_be_covered():
    y, rule = np.array([-2.0, -0.5, 0.5, 1.75, 3.0]), {"margin": -0.5}
    logits = np.tile([1.0, 2.5, -1.0], (5, 1))
    given = rules.applied(logits, rule, {"centre": 0, "spread": 1})
    surely, possibly = covered(of_regressor([logits], y, None), rule)
    assert possibly == ((given["low"] <= y) & (y <= given["high"])).tolist()
    assert surely == [False, False, False, True, False] and sum(possibly) == 3


def test_a_label_on_an_end_of_its_interval_or_without_one_may_be_covered():
    low, high = np.array([0.1, 0.1, np.nan, 0.1]), np.array([1.1, 1.1, 1.1, 1.1])
    outputs = Outputs(np.array([0.8, 0.9, 0.5, 0.5]), low=low, high=high)
    expected = [False, False, False, True], [True, False, True, True]
    assert covered(outputs, {"margin": -0.3}) == expected


def test_a_score_that_rounds_to_the_threshold_of_a_set_may_be_in_it():
    own = np.array([0.4, 0.2999999, 0.29, np.nan])
    outputs = Outputs(np.zeros(4, int), scores=np.stack([own, 1 - own], 1))
    expected = [True, False, False, False], [True, True, False, True]
    assert covered(outputs, {"set_thresholds": [0.3, 0.3], "digits": 6}) == expected
