import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gibbscert.bounds import integration
from gibbscert.methods.gibbs import corrected
from gibbscert.methods.gibbs.integrated import kl_limit
from gibbscert.methods.shared.pac_bayes import Setting

GEOMETRIC = [0.0, 0.002, 0.008, 0.025, 0.07, 0.18, 0.45, 1.0]
STIFFNESS = np.geomspace(0.01, 1000, 400)  # U = Σ h·z²/2 under a standard normal prior
FREE_ENERGY = np.log1p(STIFFNESS).sum() / 2


def node(beta, mean, variance, mcse=0.0, variance_mcse=0.0):
    loss = {"mean": mean / 1e5, "mcse": mcse / 1e5, "thinned_mean": mean / 1e5, "m": 10**6}
    potential = {"mean": mean, "variance": variance, "mcse": mcse, "variance_mcse": variance_mcse}
    return {"beta": beta, "potential": potential, "train": {"cross_entropy": loss}}


def exact(beta):
    spread = STIFFNESS / (1 + beta * STIFFNESS)
    return node(beta, spread.sum() / 2, (spread**2).sum() / 2)


def test_it_mends_the_trapezium_on_a_geometric_ladder():
    nodes = [exact(beta) for beta in GEOMETRIC]
    plain = integration.weights(GEOMETRIC, "trapezium") @ [n["potential"]["mean"] for n in nodes]
    sums = corrected.integrals(nodes)
    miss = abs(sums["neg_log_z"] - FREE_ENERGY)
    assert miss < sums["discretisation_error"] < (plain - FREE_ENERGY) / 3
    assert miss < (plain - FREE_ENERGY) / 50
    kl = FREE_ENERGY - nodes[-1]["potential"]["mean"]
    for interval in ("asymptotic", "kl_inverse"):
        assert kl < kl_limit(Setting(10**5, 0.05), nodes, "corrected", interval, 0.01) < 1.2 * kl


def test_on_an_even_ladder_it_is_exact_for_a_cubic():
    nodes = [node(b, 9 - 3 * b + b**2 - b**3 / 4, 3 - 2 * b + 0.75 * b**2) for b in (0, 0.5, 1)]
    assert corrected.integrals(nodes)["neg_log_z"] == pytest.approx(9 - 1.5 + 1 / 3 - 1 / 16)


@given(st.sets(st.floats(1e-6, 0.999), max_size=6))
def test_a_constant_potential_has_no_kl(inner):
    sums = corrected.integrals([node(beta, 10, 0) for beta in [0, *sorted(inner), 1]])
    assert sums["kl"] == pytest.approx(0, abs=1e-7)
    assert sums["neg_log_z"] == pytest.approx(10)


def test_its_monte_carlo_error_covers_the_spread_of_repeats():
    generator = np.random.default_rng(0)

    def drawn(beta):
        spread = STIFFNESS[::20] / (1 + beta * STIFFNESS[::20])
        u = generator.standard_normal((100, 20)) ** 2 @ spread / 2
        return node(beta, u.mean(), u.var(ddof=1), u.std() / 10, ((u - u.mean()) ** 2).std() / 10)

    repeats = [corrected.integrals([drawn(beta) for beta in GEOMETRIC]) for _ in range(200)]
    stated = np.mean([each["kl_mcse"] for each in repeats])
    assert 0.6 * stated < np.std([each["kl"] for each in repeats]) < 1.1 * stated
