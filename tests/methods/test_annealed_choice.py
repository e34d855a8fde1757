import math

import pytest

from gibbscert.base.errors import GibbscertError
from gibbscert.bounds.kl import kl_upper
from gibbscert.certificate.claims import find
from gibbscert.methods.annealed.choice import Point, annealed_claims
from gibbscert.methods.shared.combine import free_energy_check
from gibbscert.methods.shared.pac_bayes import Setting


def path(number, *points):
    return [
        Point(
            number, k, beta, 50.0, c, {"zero_one": e, "cross_entropy": e / 3}, {"zero_one": 1 - e}
        )
        for k, (beta, c, e) in enumerate(points)
    ]


def test_each_choice_is_paid_for():
    paths = [
        path(0, (1, 20, 0.20), (2, 30, 0.10), (4, 90, 0.09)),
        path(1, (1, 22, 0.15), (2, 34, 0.12), (4, 80, 0.10)),
    ]
    entries, section = annealed_claims(Setting(1000, 0.05, candidates=5), paths)
    confidence = math.log(2 * math.sqrt(1000) / 0.05)
    for variant, error, complexity, choices in [
        (None, 0.10, 30, 2 * 3 * 5),
        ("beta_1", 0.15, 22, 2 * 5),
        ("randomised", 0.11, 32, 3 * 5),
    ]:
        expected = kl_upper(error, (complexity + confidence + math.log(choices)) / 1000)
        assert find(entries, "annealed", variant=variant)["value"] == pytest.approx(expected)
    assert (section["path"], section["beta"]) == (0, 2)
    assert section["neg_log_z_upper"] == pytest.approx(50 + math.log(20) / 2)


@pytest.mark.parametrize("complexity", [-20.0, math.nan])
def test_an_impossible_complexity_fails_loudly(complexity):
    with pytest.raises(GibbscertError, match="no certificate"):
        annealed_claims(Setting(1000, 0.05), [path(0, (1, complexity, 0.1))])


def test_lost_checkpoints_are_paid_for_and_enter_no_mean():
    paths = [path(0, (0.5, 20, 0.3), (1, 30, 0.01)), path(1, (0.5, 22, 0.3))]
    _, section = annealed_claims(Setting(1000, 0.05), paths, planned=5)
    assert (section["beta"], section["selection_cost"]) == (1, pytest.approx(math.log(10)))
    assert section["beta_1"]["selection_cost"] == math.log(2)
    randomised = section["randomised"]
    assert (randomised["beta"], randomised["selection_cost"]) == (0.5, math.log(5))
    assert section["neg_log_z_upper"] is None


@pytest.mark.parametrize(("bound", "contradiction"), [(104, True), (106, False)])
def test_only_an_excess_beyond_both_errors_is_a_contradiction(bound, contradiction):
    corrected = {"neg_log_z": 110, "neg_log_z_mcse": 1, "discretisation_error": 3}
    gibbs = {**corrected, "neg_log_z": 150, "discretisation_error": 40, "corrected": corrected}
    assert free_energy_check(gibbs, bound)["contradiction"] == contradiction
