"""What drives a certified Langevin path."""

from gibbscert.base.errors import GibbscertError
from gibbscert.methods.annealed.spec import Walked
from gibbscert.nn.building import function_named
from gibbscert.nn.compute.driven import Driven, OwnForce, minibatches
from gibbscert.nn.compute.potential import NetworkPotential
from gibbscert.sampling.plan import LangevinPlan
from gibbscert.sampling.potential import Potential


def driven(
    potential: NetworkPotential, settings: Walked, given: OwnForce | None, plan: LangevinPlan
) -> Potential:
    """`given` is a function that was passed in Python."""
    keys, steps, rows = settings.anneal, len(plan.betas) - 1, len(potential.risk)
    if keys.minibatch and keys.minibatch < rows:
        return Driven(potential, minibatches(rows, keys.minibatch, settings.seed), steps)
    if not keys.force:
        return potential
    if not callable(force := given or function_named("anneal.force", keys.force)):
        raise GibbscertError(f"anneal.force: {keys.force} is no function.")
    return Driven(potential, force, steps)
