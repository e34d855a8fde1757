import pytest
import torch
from scipy.optimize import minimize

from gibbscert.nn.toy import BOX, toy_risk


@pytest.mark.parametrize("minimum", [(21.771, 4.432), (31.514, 3.621), (44.973, 5.470)])
def test_the_three_minima(minimum):
    start = [round(value) for value in minimum]
    found = minimize(lambda w: float(toy_risk(torch.tensor(w))), start, tol=1e-9)
    assert found.x == pytest.approx(minimum, abs=2e-3)


def test_the_risk_fills_the_unit_interval():
    risk = toy_risk(torch.cartesian_prod(*(torch.linspace(*side, 400).double() for side in BOX)))
    assert -1e-5 < risk.min() < 0.001
    assert 0.999 < risk.max() < 1 + 1e-4
