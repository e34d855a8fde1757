"""Run the pilot, and write the plan that every path follows to annealed/pilot.h5.

The pilot is a short anneal that tunes itself and certifies nothing. Its file holds none of its
weights.
"""

from dataclasses import asdict
from functools import partial

import numpy as np

from gibbscert.jobs.devices import on_device
from gibbscert.jobs.job import Job
from gibbscert.methods.annealed import spec
from gibbscert.methods.annealed.keys import Planning
from gibbscert.methods.shared.piloting import finished_pilot
from gibbscert.methods.shared.problem import Problem, bases_of
from gibbscert.methods.shared.rough_bound import effective_rows, error_rate, rough_bound
from gibbscert.methods.shared.spec import OnNetwork
from gibbscert.nn.compute.potential import NetworkPotential
from gibbscert.sampling.pilot import PilotRun, PilotSettings
from gibbscert.sampling.plan import Schedule
from gibbscert.sampling.schedule import smooth, thermodynamic_length

STEPS_PER_NAT = 5  # a path's steps for each nat of C at the pilot's best network
FIRST_LOOK = 0.4  # the β from which the pilot scores its network; checkpoints start at ½
EVEN = 0.1  # the share of δ that is spread evenly, in case the pilot misleads
FEWEST_LOOKS = 4


def shares_of(checkpoints: np.ndarray, looks: dict[str, np.ndarray]) -> np.ndarray:
    """Return the checkpoints' shares of δ: most go where the pilot expects the best certificate.

    Any shares that sum to 1 are valid if they are fixed before the paths start. `checkpoints` are
    βs. `looks` has the pilot's `beta` and `complexity` by step, with the `value` of a rough
    certificate and what one more nat would add to it, `per_nat`.
    """
    even = np.full(len(checkpoints), 1 / len(checkpoints))
    if len(looks["beta"]) < FEWEST_LOOKS:
        return even
    values = smooth(looks["value"], share=0.15)
    best = values.argmin()
    behind = np.interp(checkpoints, looks["beta"], values) - values[best]
    noise = 1 + np.sqrt(max(looks["complexity"][best], 0)) / 2  # of a path's figure, in nats
    with np.errstate(all="ignore"):
        weights = np.exp(-behind / (looks["per_nat"][best] * noise))
        shares: np.ndarray = EVEN * even + (1 - EVEN) * weights / weights.sum()
    return shares if np.isfinite(shares).all() else even


def _plan(pilot: PilotRun, anneal: Planning, looks: dict[str, np.ndarray]) -> Schedule:
    """Return the paths' plan, whose length grows with the complexity C that the pilot found.

    Where C is small, its noise outweighs what a longer path would save.
    """
    complexity = looks["complexity"][np.nan_to_num(looks["value"], nan=2).argmin()]
    wanted = STEPS_PER_NAT * np.nan_to_num(complexity, nan=np.inf)
    steps, checkpoints = int(np.clip(wanted, anneal.least_steps, anneal.steps)), anneal.checkpoints
    if anneal.sampler == "hmc":
        return pilot.plan(steps, checkpoints)
    return pilot.langevin_plan(steps, checkpoints, anneal.step_scale, anneal.friction)


def _with_rough_bounds(looks: dict[str, np.ndarray], rows: float) -> dict[str, np.ndarray]:
    error, complexity = looks["error"], looks["complexity"].clip(0)
    value = rough_bound(error, complexity, rows)
    return {**looks, "value": value, "per_nat": rough_bound(error, complexity + 1, rows) - value}


@on_device
def run(job: Job[OnNetwork, spec.AnnealedPilot.Settings]) -> None:
    """Run a short self-tuning anneal, and write the plan of the certified paths to pilot.h5.

    The plan fixes their βs, step sizes and checkpoints before they start. The pilot's rough bounds
    set their length, and each checkpoint's share of δ.
    """
    problem, anneal = Problem(job), job.settings.anneal
    settings, checkpoint = PilotSettings.among(anneal.as_json()), problem.checkpoint()

    def look(pilot: PilotRun, potential: NetworkPotential) -> None:
        """Record the pilot's error and complexity, once β has reached `FIRST_LOOK`."""
        if pilot.beta >= FIRST_LOOK:
            [error] = error_rate(potential.risk, pilot.state.outputs)
            checkpoint.record(
                {"beta": pilot.beta, "complexity": pilot.complexity[0], "error": error}
            )

    potential_of = partial(problem.path_potential, job.settings, fast=anneal.sampler == "langevin")
    pilot, potential = finished_pilot(problem, checkpoint, settings, potential_of, look)
    looks = _with_rough_bounds(checkpoint.records(), effective_rows(potential.risk))
    plan = _plan(pilot, anneal, looks)
    arrays = {f"plan/{key}": value for key, value in asdict(plan).items()}
    arrays["shares"] = shares_of(plan.betas[plan.checkpoints], looks)
    potentials = pilot.trace()["potentials"]
    arrays |= {
        "trace/beta": pilot.betas,
        "trace/potential": potentials,
        "trace/length": thermodynamic_length(pilot.betas, potentials),
        **bases_of(potential),
    }
    problem.write(
        "pilot", arrays, {"gradients": 1 + settings.pilot_steps * settings.leapfrog_steps}
    )
    checkpoint.clear()
