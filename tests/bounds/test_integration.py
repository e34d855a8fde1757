import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from gibbscert.bounds import integration
from gibbscert.bounds.intervals import Estimate
from gibbscert.methods.gibbs.integrated import convexity, gibbs_claims, kl_limit
from gibbscert.methods.shared.pac_bayes import Setting

grids = st.sets(st.floats(0.001, 0.999), max_size=6).map(lambda s: [0.0, *sorted(s), 1.0])


def node(beta, prior, u, n=100, m=500):
    prior, u = np.array(prior), np.array(u, float)
    p = prior * np.exp(-beta * u) / (prior @ np.exp(-beta * u))
    g, errors = p @ u, dict.fromkeys(["mcse", "variance_mcse", "third_moment_mcse"], 1e-3)
    moments = {"mean": g, "variance": p @ (u - g) ** 2, "third_moment": p @ (u - g) ** 3}
    loss = {"mean": g / n, "mcse": 1e-3 / n, "thinned_mean": g / n, "m": m}
    train = {"zero_one": loss, "cross_entropy": loss}
    return {"beta": beta, "potential": moments | errors, "train": train, "test": {}, "passed": True}


def test_the_trapezium_is_no_bound():
    nodes = [node(beta, (0.1, 0.9), (0, 2)) for beta in (0.0, 1.0)]
    _, section = gibbs_claims(Setting(100, 0.05), nodes)
    assert section["neg_log_z"] == pytest.approx(1.449147, abs=1e-6)
    assert section["neg_log_z"] < 1.505971
    assert section["left_sum"]["neg_log_z"] == pytest.approx(1.8)
    assert section["convexity"]["verdict"] == "contradicted"


def test_a_convex_integrand_is_recognised():
    nodes = [node(beta, (0.9, 0.1), (0, 2)) for beta in (0.0, 0.5, 1.0)]
    assert convexity(nodes)["verdict"] == "supported"


@given(grids, st.sampled_from(integration.RULES))
def test_a_constant_potential(betas, rule):
    assert integration.weights(betas, rule).sum() * 10 == pytest.approx(10)
    assert integration.kl_weights(betas, rule).sum() == pytest.approx(0, abs=1e-12)


@given(grids, st.floats(0.01, 0.99), st.floats(0, 30))
def test_the_left_sum_is_a_bound(betas, p, height):
    g = [node(beta, (p, 1 - p), (0, height))["potential"]["mean"] for beta in betas]
    exact = -np.log(p + (1 - p) * np.exp(-height))
    assert integration.weights(betas, "left_sum") @ g >= exact - 1e-9


def test_the_last_node_takes_a_lower_limit():
    nodes = [node(beta, (0.5, 0.5), (20, 23)) for beta in (0.0, 1.0)]
    first, last = (Estimate(**each["train"]["cross_entropy"]) for each in nodes)
    limit = kl_limit(Setting(100, 0.05), nodes, "trapezium", "kl_inverse", 0.01)
    assert limit == pytest.approx(100 * (first.upper(0.005) - last.lower(0.005)) / 2)


def test_one_failed_node_marks_every_figure():
    nodes = [node(beta, (0.9, 0.1), (0, 2)) for beta in (0.0, 0.5, 1.0)]
    assert {e["status"] for e in gibbs_claims(Setting(100, 0.05), nodes)[0]} == {"estimate"}
    nodes[1]["passed"] = False
    entries, _ = gibbs_claims(Setting(100, 0.05), nodes)
    assert {entry["status"] for entry in entries} == {"failed_diagnostics"}
