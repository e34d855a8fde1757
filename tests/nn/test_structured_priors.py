"""Each prior against quadrature over its law, which is written out here without its map.

The network is linear on a row of 1 × 2 pixels, and only the second logit's two weights are free.
"""

import itertools
import math

import numpy as np
import pytest
import torch
from scipy import stats
from scipy.special import expit
from torch import nn

from gibbscert.base.errors import GibbscertError
from gibbscert.config.resolve import resolve
from gibbscert.config.schema import StructureKeys
from gibbscert.nn.compute.energies import make_risk
from gibbscert.nn.compute.potential import NetworkPotential
from gibbscert.nn.cross_entropy import BoundedLoss
from gibbscert.nn.layout import Layout
from gibbscert.nn.networks import Network
from gibbscert.nn.positions import Grid, grids_of
from gibbscert.nn.prior import Prior, layer_scales
from gibbscert.nn.structure import structure_of
from gibbscert.nn.usermodules.maps import own_map
from gibbscert.sampling.chains import ChainSettings, HmcChains
from gibbscert.sampling.langevin_path import certified_langevin_paths
from gibbscert.sampling.pilot import PilotRun, PilotSettings
from tests.support import assert_mean

X = np.random.default_rng(0).standard_normal((16, 2))
Y = (X @ [1, -1] + 0.5 * np.random.default_rng(1).standard_normal(16) > 0).astype(int)
LOSS, LAM, SD = BoundedLoss(0.05, "soft"), 1.0, 1.5
HMC = resolve({"defaults": {"hmc": {"chains": 8, "warmup": 30, "steps": 4}}}).run("digits")
HMC = HMC.experiment.hmc.model_dump(include=set(ChainSettings.__annotations__))


def potential_at(w):
    p = expit((w @ X.T) * (2 * Y - 1))
    return LAM * (np.log(0.05 + 0.95 * p) / math.log(0.05)).sum(-1)


def normal(dimension, nodes=24):
    points, weights = np.polynomial.hermite_e.hermegauss(nodes)
    grid = np.array(list(itertools.product(range(nodes), repeat=dimension)))
    return points[grid].T, (weights / weights.sum())[grid].prod(1)


def on_a_grid(density):
    w = np.stack(np.meshgrid(*[np.linspace(-14, 14, 400)] * 2), -1).reshape(-1, 2)
    return w, density(w) / density(w).sum()


def through(dimension, function, nodes=24):
    z, weights = normal(dimension, nodes)
    return np.stack(function(*z), 1), weights


class Ring(nn.Module):
    size = 2

    def forward(self, z):
        point = (1.5 + 0.2 * z[0]) * torch.stack([z[1].cos(), z[1].sin()])
        return {"layers.0.weight": torch.stack([0 * point, point])}


RHO = math.exp(-1 / 2)
LAWS = {
    "per weight": ({}, lambda: on_a_grid(stats.multivariate_normal(cov=np.diag([0.25, 9])).pdf)),
    "frozen": ({}, lambda: through(1, lambda a: (0 * a, SD * a), 60)),
    "laplace": (
        {"tails": "laplace"},
        lambda: on_a_grid(lambda w: stats.laplace.pdf(w, scale=SD / 2**0.5).prod(1)),
    ),
    "smooth": (
        {"smooth": 2.0},
        lambda: on_a_grid(
            stats.multivariate_normal(cov=SD**2 * np.array([[1, RHO], [RHO, 1]])).pdf
        ),
    ),
    "input scales": (
        {"scales": "input"},
        lambda: through(4, lambda a, b, s, t: (SD * a * np.exp(s - 1), SD * b * np.exp(t - 1)), 18),
    ),
    "layer scale": (
        {"scales": "layer"},
        lambda: through(3, lambda a, b, s: (SD * a * np.exp(s - 1), SD * b * np.exp(s - 1)), 40),
    ),
    "rank": ({"rank": 1}, lambda: through(3, lambda a, b, u: (SD * u * a, SD * u * b), 40)),
    "own map": (
        {"map": "any:name"},
        lambda: through(
            2, lambda r, t: SD * (1.5 + 0.2 * r) * np.array([np.cos(t), np.sin(t)]), 80
        ),
    ),
}
VARIANCES = {"per weight": [0.25, 9], "frozen": [0, SD**2]}


def potential_for(name):
    layout, keys = Layout(Network((1, 2), 2, [])), StructureKeys(**LAWS[name][0])
    variance = {"*.weight": [[0, 0], VARIANCES.get(name, [SD**2] * 2)], "*": 0}
    own = own_map("", Ring(), layout.shapes) if keys.map else None
    structure = structure_of(layout, keys.as_json(), grids_of(layout, (1, 2), []), own)
    prior = Prior(torch.zeros(layout.size), layer_scales(layout, variance), structure)
    risk = make_risk(layout, LOSS, torch.tensor(X).float()[:, None], torch.tensor(Y), 2)
    return NetworkPotential(risk, prior, LAM)


def evidence(name):
    w, mass = LAWS[name][1]()
    return (mass * np.exp(-potential_at(w))).sum()


def works_of(potential, paths):
    pilot = PilotRun(potential, 0, PilotSettings(12, 1.0, 3, 0.6, 0.85))
    while not pilot.done:
        pilot.advance()
    path = certified_langevin_paths(
        potential, [pilot.langevin_plan(5, 2, 0.5, 0.2)], 0, range(paths)
    )
    while not path.done:
        path.advance()
    return (path.complexity + potential.energy(path.phase.position).value).numpy()


@pytest.mark.parametrize("name", LAWS)
def test_the_paths_find_the_priors_own_evidence_and_no_other(name):
    """E exp(-W) = Z. The plain Gaussian prior of the same variance has another Z."""
    ratios = np.exp(-works_of(potential_for(name), 600 if name == "own map" else 3000))
    assert_mean(ratios, evidence(name))
    w, mass = on_a_grid(stats.multivariate_normal(cov=SD**2 * np.eye(2)).pdf)
    with pytest.raises(AssertionError):
        assert_mean(ratios, (mass * np.exp(-potential_at(w))).sum(), sigmas=2)


@pytest.mark.slow
@pytest.mark.parametrize("name", LAWS)
def test_the_chains_find_the_posteriors_mean_loss(name):
    chains = HmcChains(potential_for(name), 0, 1.0, ChainSettings(**HMC))
    while not chains.ready:
        chains.prepare()
    draws = [(chains.draw(), chains.state.potential.numpy())[1] for _ in range(150)]
    w, mass = LAWS[name][1]()
    assert_mean(
        np.array(draws).T, np.average(potential_at(w), weights=mass * np.exp(-potential_at(w)))
    )


@pytest.mark.parametrize("name", LAWS)
def test_the_force_is_the_energys_gradient(name):
    potential, generator = potential_for(name), torch.Generator().manual_seed(0)
    z, along = torch.randn(2, 4, len(potential.scale), generator=generator).double()
    ahead, behind = (potential.energy(z + h * along).value for h in (1e-3, -1e-3))
    slope = (potential.force(z).gradient * along).sum(1)
    torch.testing.assert_close(slope, (ahead - behind) / 2e-3, atol=5e-3, rtol=1e-2)


@pytest.mark.parametrize("seed", range(6))
def test_any_combination_gives_each_weight_the_variance_one_and_leaves_biases_normal(seed):
    pick = np.random.default_rng(seed).choice
    keys = StructureKeys(
        tails=pick(["normal", "laplace"]),
        smooth=pick([0, 0.7, 3]),
        rank=pick([None, 2]),
        scales=pick(["none", "input", "layer"]),
        scale_sd=0.3,
    )
    conv = {"filters": 2, "kernel": 2, "stride": 1, "pool": 2}
    layout = Layout(Network((5, 5), 3, [], conv=conv))
    structure = structure_of(layout, keys.as_json(), grids_of(layout, (5, 5), []), None)
    v = torch.randn(20_000, structure.size, generator=torch.Generator().manual_seed(seed))
    made = structure(v).double()
    errors = (made.square().mean(0) - 1) / (made.square().std(0) / len(v) ** 0.5)
    assert errors.abs().max() < 4.5
    assert stats.kstest(layout.split(made)["layers.0.bias"][:, 0], "norm").pvalue > 1e-4


def test_smoothness_joins_places_and_never_channels():
    layout = Layout(
        Network((5, 7), 2, [], conv={"filters": 2, "kernel": 2, "stride": 1, "pool": 2})
    )
    grids = grids_of(layout, (5, 7), [])
    assert grids["layers.0.weight"] == Grid(1, 2, 3, 2)
    structure = structure_of(layout, StructureKeys(smooth={"layers": 1}).as_json(), grids, None)
    root = layout.split(structure(torch.eye(structure.size)))["layers.0.weight"][:, 0]
    places = np.array(list(np.ndindex(2, 3, 2)))
    apart = np.abs(places[:, None] - places)
    expected = np.exp(-apart[..., :2].sum(-1)) * (apart[..., 2] == 0)
    np.testing.assert_allclose(root.T @ root, expected, atol=1e-6)


def test_the_longest_pattern_counts_in_any_order():
    layout, variance = Layout(Network((2,), 2, [1])), {"*": 1, "layers.1": 4, "layers.1.bias": 9}
    for order in itertools.permutations(variance.items()):
        assert layer_scales(layout, dict(order)).tolist() == [1, 1, 1, 2, 2, 3, 3]


@pytest.mark.parametrize(
    ("variance", "message"),
    [
        ({"layer.0": 1, "*": 1}, r"'layer.0' matches no parameter"),
        ({"*.weight": 1}, r"no value for 'layers.0.bias'"),
        ({"*": [1, 2, 3]}, r"shape \[3\], which does not broadcast"),
        ({"*": 0}, "nothing to sample"),
    ],
)
def test_variances_that_do_not_fit_are_named(variance, message):
    with pytest.raises(GibbscertError, match=message):
        layer_scales(Layout(Network((2,), 2, [])), variance)
