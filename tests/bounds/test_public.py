import math
import subprocess
import sys

import numpy as np
import pytest
from scipy import stats
from scipy.optimize import minimize_scalar

from gibbscert import GibbscertError, bounds


def test_closed_forms():
    assert bounds.kl_upper(0, 0.1) == pytest.approx(1 - math.exp(-0.1))
    assert bounds.kl_lower(1, 0.1) == pytest.approx(math.exp(-0.1))
    assert bounds.lambda_upper(0.1, 0.05, lam=1) == pytest.approx(0.3)
    assert bounds.lambda_upper(0.1, 0) == 0.1
    assert bounds.binomial_upper(3, 100, 0.05) == pytest.approx(stats.beta.ppf(0.95, 4, 97))
    assert bounds.one_sided_upper(0, 100, math.inf, 0.05) == bounds.kl_upper(0.2, math.inf) == 1


@pytest.mark.parametrize("seed", range(20))
def test_each_bound_lies_where_theory_puts_it(seed):
    generator = np.random.default_rng(seed)
    n, nats, delta = int(generator.integers(50, 5000)), generator.uniform(0, 9), 0.05
    errors = int(generator.integers(n // 4))
    risk, budget = errors / n, (nats + math.log(2 * n**0.5 / delta)) / n
    exact, share = bounds.binomial_upper(errors, n, delta * math.exp(-nats)), errors / n
    assert exact <= bounds.one_sided_upper(share, n, nats, delta) <= bounds.kl_upper(risk, budget)
    assert exact <= bounds.betting_upper(np.arange(n) < errors, nats, delta)
    best = minimize_scalar(lambda lam: (risk + budget / lam) / (1 - lam / 2), bounds=(1e-6, 1.999))
    assert bounds.kl_upper(risk, budget) <= bounds.lambda_upper(risk, budget)
    assert bounds.lambda_upper(risk, budget) == pytest.approx(min(1, best.fun), rel=1e-6)


@pytest.mark.parametrize(
    ("name", "arguments", "message"),
    [
        ("kl_upper", (5, 0.1), "risk must be a number between 0 and 1, not 5"),
        ("kl_lower", (0.1, math.nan), "budget"),
        ("lambda_upper", (0.1, -0.01), "budget"),
        ("lambda_upper", (0.1, 0.01, 2), "lam must be a number strictly between"),
        ("one_sided_upper", (0.123, 10, 0, 0.05), "a share of the 10 rows"),
        ("one_sided_upper", (0.1, 10, 0, 5), "delta"),
        ("binomial_upper", (0.1, 10, 0.05), "errors must be a whole number"),
        ("binomial_upper", (11, 10, 0.05), "errors"),
        ("betting_upper", ([0.1, 2], 0, 0.05), "losses"),
        ("betting_upper", ([[0.1], [0.2]], 0, 0.05), "losses"),
        ("betting_upper", ("abc", 0, 0.05), "losses"),
    ],
)
def test_what_a_theorem_does_not_cover_is_refused(name, arguments, message):
    with pytest.raises(GibbscertError, match=message):
        getattr(bounds, name)(*arguments)


def test_they_import_no_torch():
    script = "import gibbscert, sys; gibbscert.bounds.kl_upper(0, 1); print('torch' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "False\n"
