"""Totals of the certified losses, against sums by hand."""

import math

import pytest
import torch

from gibbscert.bounds.totals import from_counts, mean
from gibbscert.losses.certified import CrossEntropy, Outputs, PerRow, errors, totals_of
from gibbscert.losses.cross_entropy import BoundedLoss

# Right, wrong, tied, not a number, and right in one computation alone.
FIRST = torch.tensor([[2.0, 0, 0], [2, 0, 0], [1, 1, 0], [math.nan, 0, 0], [0, 3, 0]]).double()
SECOND = torch.cat([FIRST[:4], torch.tensor([[3.0, 0, 0]])])
OUTPUTS = Outputs([SECOND, FIRST], torch.tensor([0, 1, 0, 0, 1]))


def test_the_errors_are_counted_overall_and_in_each_class():
    totals = totals_of(errors(3), OUTPUTS)
    assert totals == from_counts([3, 2, 0], [2, 2, 0])
    assert [mean(total) for total in totals.values()] == [4 / 5, 2 / 3, 1, 1]


def test_the_cross_entropy_is_that_of_the_last_computation():
    e = math.e
    chances = [e**2 / (e**2 + 2), 1 / (e**2 + 2), e / (2 * e + 1), 0.2, e**3 / (e**3 + 2)]
    expected = sum(math.log(max(p, 0.2), 0.2) for p in chances)
    totals = totals_of([CrossEntropy(BoundedLoss(0.2))], OUTPUTS)
    assert totals == {"cross_entropy": {"sum": pytest.approx(expected), "count": 5}}


def test_a_new_loss_is_one_class():
    class FalseAlarms:
        name = "false_alarms"

        def per_row(self, outputs):
            return PerRow(outputs.y != 0, outputs.computations[-1][:, 0] > 1.5)

    assert totals_of([FalseAlarms()], OUTPUTS) == {"false_alarms": {"sum": 1, "count": 2}}
    some = OUTPUTS.on(torch.tensor([0, 4]))
    assert totals_of([FalseAlarms()], some) == {"false_alarms": {"sum": 0, "count": 1}}
