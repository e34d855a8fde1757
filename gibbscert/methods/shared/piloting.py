"""Run a pilot as a job that resumes where it was killed."""

from collections.abc import Callable

from gibbscert.base import hdf5
from gibbscert.jobs.checkpoints import Checkpoint
from gibbscert.methods.shared.problem import Problem, bases_of
from gibbscert.nn.compute.potential import NetworkPotential
from gibbscert.sampling.pilot import PilotRun, PilotSettings
from gibbscert.sampling.potential import Saved


def finished_pilot(
    problem: Problem,
    checkpoint: Checkpoint,
    settings: PilotSettings,
    potential_of: Callable[[hdf5.Artifact | None], NetworkPotential],
    after_step: Callable[[PilotRun, NetworkPotential], object] = lambda *_: None,
) -> tuple[PilotRun, NetworkPotential]:
    """Run the pilot to its end, and return it with its potential.

    `potential_of` is given the saved state, if there is one, for its coordinates.
    """
    saved = problem.restore(checkpoint)
    potential = potential_of(saved)
    pilot = problem.fitting(lambda: PilotRun(potential, problem.job.settings.seed, settings))
    if saved:
        problem.fitting(lambda: pilot.restore(saved.arrays, saved.meta))

    def snapshot() -> Saved:
        arrays, numbers = pilot.snapshot()
        return {**arrays, **bases_of(potential)}, numbers

    def advance() -> None:
        problem.fitting(pilot.advance)
        after_step(pilot, potential)

    problem.run_steps(checkpoint, snapshot, range(pilot.step, settings.pilot_steps), advance)
    return pilot, potential
