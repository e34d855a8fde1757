"""BlackJAX's HMC, as the benchmark drives it, on the demo's posterior."""

import numpy as np
import pytest

from benchmarks.mixing import rates
from benchmarks.problems import load_problem
from gibbscert.methods.gibbs.keys import Sampler

pytestmark = pytest.mark.slow

peer = pytest.importorskip("benchmarks.mixing.peer", reason="needs the `bench` extra")


def test_the_peer_finds_the_mean_that_our_chains_do(tmp_path, monkeypatch):
    monkeypatch.setattr(rates, "FEWEST_DRAWS", 60)
    problem, run = load_problem("digits", tmp_path, "resources", "cpu")
    chains, start = rates.warm_chains(problem, run.experiment.lam, Sampler(chains=8, warmup=60))
    ours, blackjax = rates.rate_of(chains, 0), peer.Peer(problem, run.experiment.lam, start)
    for mass in peer.MASSES:
        theirs = rates.rate_of(blackjax.tuned(mass), 0)
        error = np.hypot(ours["mcse"], theirs["mcse"])
        assert abs(ours["mean"] - theirs["mean"]) < 4 * error < 0.1 * ours["mean"]
