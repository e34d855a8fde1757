import math

import numpy as np
import pytest

from gibbscert.bounds.kl import kl_upper
from gibbscert.certificate.claims import find
from gibbscert.measures.totals import LOSSES
from gibbscert.methods.mfvi.certify import mean_field_claims
from gibbscert.methods.shared.pac_bayes import Setting


@pytest.mark.parametrize("runs", [1, 100])
def test_a_choice_among_runs_is_paid_for_in_both_inversions(runs):
    setting = Setting(30000, 0.05, candidates=runs, runs=runs)
    entries, _ = mean_field_claims(setting, dict.fromkeys(LOSSES, np.full(1000, 0.1)), 400, 1)
    risk = kl_upper(0.1, math.log(2 * runs / 0.025) / 1000)
    expected = kl_upper(risk, (400 + math.log(2 * math.sqrt(30000) * runs / 0.025)) / 30000)
    assert find(entries, "mfvi", interval="kl_inverse")["value"] == pytest.approx(expected)
