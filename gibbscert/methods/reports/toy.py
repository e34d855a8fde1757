"""Write toy/toy.h5: the surfaces of the toy problem, and the results of HMC and mean-field on
it."""

import torch
from torch import Tensor

from gibbscert.base.streams import Streams
from gibbscert.config.values import Section
from gibbscert.jobs.job import Job
from gibbscert.nn.toy import BOX, ToyPotential, toy_risk, toy_risk_and_gradient
from gibbscert.sampling.chains import ChainSettings, HmcChains
from gibbscert.sampling.mean_field import MeanFieldTrainer, Optimiser, WeightedKL, gaussian_kl
from gibbscert.sampling.noise import Noise
from gibbscert.sampling.potential import state_at
from gibbscert.sampling.precision import repeatable_arithmetic

VARIANCES = (3.0, 200.0, 2000.0)
START, START_VARIANCE, KL_WEIGHT, DRAWS = (32.0, 20.0), 3.0, 0.005, 500
HMC = ChainSettings(
    chains=1,
    sampler="leapfrog",
    steps=10,
    trajectory=None,
    step_size=2.0,
    target_acceptance=0.65,
    persistence=0.0,
    jitter=0.0,
    warmup=100,
    warmup_annealing=0.0,
    warmup_friction=0.3,
    search_draws=1,
)
MFVI = Optimiser("adam", learning_rate=0.05, momentum=0.0, steps=1000)


class ToySettings(Section):
    seed: int


def _sample(potential: ToyPotential, start: Tensor, seed: int) -> tuple[Tensor, float]:
    """Return the draws of one HMC chain that begins at `start`, and its acceptance rate."""
    chains = HmcChains(potential, seed, 1.0, HMC)
    z = ((start - potential.mean) / potential.scale)[None]
    chains.state = state_at(potential, z, chains.state.momentum)
    while not chains.ready:
        chains.prepare()
    accepted, draws = 0, []
    for _ in range(DRAWS):
        accepted += int(chains.draw().accepted)
        draws.append(potential.weights(chains.state.position[0]))
    return torch.stack(draws), accepted / DRAWS


def _objective(potential: ToyPotential, means: Tensor, scale: Tensor) -> Tensor:
    """Return E_G[R] + KL(G‖P) for G = N(mean, scale²) at each mean, by quadrature."""
    # R is smooth in w₀ and has a logarithmic peak at w₁ = 0, which takes many more nodes.
    offsets = torch.cartesian_prod(torch.linspace(-3, 3, 7), torch.linspace(-4, 4, 81)).double()
    weights = (-offsets.square().sum(1) / 2).softmax(0)
    risk = torch.stack([toy_risk(row[:, None] + scale * offsets) @ weights for row in means])
    centred = gaussian_kl(potential.mean, scale, potential.mean, potential.scale)
    return risk + centred + ((means - potential.mean) / potential.scale).square().sum(-1) / 2


@repeatable_arithmetic()
def run(job: Job[Section, ToySettings]) -> None:
    """Run HMC and mean-field inference from the same start on a problem with two weights. Write
    their results, with the risk and the mean-field objective on a grid, to toy/toy.h5."""
    potential, seed = ToyPotential(VARIANCES[-1]), job.settings.seed
    start = torch.tensor(START).double()
    draws, acceptance = _sample(potential, start, seed)
    scale = torch.full_like(start, START_VARIANCE**0.5)
    fit = MeanFieldTrainer(
        (potential.mean, potential.scale), WeightedKL(KL_WEIGHT), MFVI, (start, scale)
    )
    for _ in range(MFVI.steps):
        fit.update(Noise(Streams(seed, "toy")), toy_risk_and_gradient)
    axes = [torch.linspace(max(low, 0.2), high, 130).double() for low, high in BOX]
    grid = torch.stack(torch.meshgrid(*axes, indexing="xy"), -1)
    arrays = {
        "grid": grid,
        "risk": toy_risk(grid),
        "objective": _objective(potential, grid, scale),
        "draws": draws,
        "start": start,
        "prior_mean": potential.mean,
        "mfvi_mean": fit.mean,
        "mfvi_scale": fit.scale,
    }
    meta = {"variances": VARIANCES, "acceptance": acceptance}
    job.write("toy", {name: tensor.numpy() for name, tensor in arrays.items()}, meta)
