"""More runs on the same rows than were declared void every method's bounds, estimates included."""

from copy import deepcopy

import pytest

from gibbscert.base.files import read_json
from gibbscert.certificate import older
from gibbscert.methods.shared.caveats import RERUN_IS_COUNTED
from gibbscert.methods.verification.verify import verify
from tests.support import pipeline

pytestmark = pytest.mark.slow
TWO_RUNS = [{"id": str(seed), "seed": seed, "candidates": 1} for seed in range(2)]
ANY_CHAINS_PASS = {"max_rhat": 100, "min_ess": 1}


@pytest.fixture(scope="module")
def second(tmp_path_factory):
    folder = tmp_path_factory.mktemp("second")
    changes = {"tries": TWO_RUNS, "diagnostics": ANY_CHAINS_PASS}
    return folder, pipeline(folder, changes).certificate()


def test_no_bound_of_any_method_may_be_quoted(second):
    folder, certificate = second
    claims = certificate["claims"]
    assert {"sanity", "asymptotic", "betting"} <= {claim["interval"] for claim in claims}
    assert {claim["status"] for claim in claims} == {"unpaid_tries"}
    assert verify(folder) == []


def test_format_4_is_held_to_its_own_rule_which_kept_an_estimates_status(second):
    made = deepcopy(second[1])
    older.cut_back(made, {"format": 4})
    kept = {(e["method"], e["interval"]) for e in made["certificates"] if e["status"] == "estimate"}
    of_gibbs = {("gibbs", e["interval"]) for e in made["certificates"] if e["method"] == "gibbs"}
    assert kept == {("mfvi", "asymptotic"), *of_gibbs}


def test_the_advice_for_failed_chains_says_that_a_second_run_counts(finished):
    warnings = read_json(finished / "certificate.json")["warnings"]
    advice = [each for each in warnings if each.startswith("β = ")]
    assert advice and all(each.endswith(RERUN_IS_COUNTED) for each in advice)
