"""Walk a batch of certified paths, and collect what each leaves for its path_<k>.h5."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError
from gibbscert.measures import outputs
from gibbscert.measures.decisions import Decisions, error_totals
from gibbscert.measures.totals import CROSS_ENTROPY, ERROR, mean, of_classes
from gibbscert.methods.annealed.spec import Walked
from gibbscert.methods.shared.problem import Problem
from gibbscert.nn.building import function_named
from gibbscert.nn.compute.backends.autograd import Risk
from gibbscert.nn.compute.driven import Driven, OwnForce, minibatches
from gibbscert.nn.compute.potential import NetworkPotential
from gibbscert.nn.layout import Layout
from gibbscert.nn.scores import mean_losses
from gibbscert.nn.usermodules.copies import copy_of
from gibbscert.sampling.annealing import certified_paths
from gibbscert.sampling.langevin_path import certified_langevin_paths
from gibbscert.sampling.plan import LangevinPlan, Plan, plan_fields
from gibbscert.sampling.potential import Potential, Saved

NOT_FINITE, OVERHEATED = "stopped being finite", "overheated"
SCORED_ROWS = {"cpu": 1000, "cuda": 4000}


def driven(
    potential: NetworkPotential, settings: Walked, given: OwnForce | None, plan: LangevinPlan
) -> Potential:
    """Return the potential with the force that `anneal` asks for: minibatches, or a user's own.

    `given` is a force that was passed in Python.
    """
    keys, steps, rows = settings.anneal, len(plan.betas) - 1, len(potential.risk)
    if keys.minibatch and keys.minibatch < rows:
        return Driven(potential, minibatches(rows, keys.minibatch, settings.seed), steps)
    if not keys.force:
        return potential
    if not callable(force := given or function_named("anneal.force", keys.force)):
        raise GibbscertError(f"anneal.force: {keys.force} is not a function.")
    return Driven(potential, force, steps)


class _Scorer:
    """This computes the losses that get certified, by the plain module in float32 and float64."""

    def __init__(self, problem: Problem, risk: Risk) -> None:
        """Use blocks no larger than those of `risk`, which shrink to fit the device."""
        self.problem, self.double = problem, Layout(copy_of(problem.layout.module).double())
        self.risk = risk

    def _logits(self, layout: Layout, weights: Tensor, x: Tensor) -> Tensor:
        rows = min(self.risk.block_rows, SCORED_ROWS[x.device.type])
        blocks = (b.to(weights.dtype) if x.is_floating_point() else b for b in x.split(rows))
        return torch.cat([layout.logits(weights, block) for block in blocks]).double()

    @torch.no_grad()
    def __call__(self, weights: Tensor) -> dict[str, Any]:
        """Return one network's error and bounded cross-entropy on the training and test rows, with
        its training errors in each class."""
        losses: dict[str, Any] = {}
        for part, (x, y) in self.problem.rows.items():
            computations = [self._logits(self.problem.layout, weights, x)]
            try:
                computations.append(self._logits(self.double, weights.double(), x))
            except torch.OutOfMemoryError:
                raise
            except RuntimeError:
                pass  # a module that insists on float32
            classes, labels = self.problem.classes, y.cpu().numpy()
            logits = [each.cpu().numpy() for each in computations]
            if classes:
                made = outputs.of_classifier(logits, labels)
            else:
                made = outputs.of_regressor(logits, *labels.astype(float).T)
            totals = error_totals(Decisions(made), classes)
            smooth = mean_losses(computations[-1].T, y, self.problem.loss)[CROSS_ENTROPY]
            losses |= {
                f"{part}_{ERROR}": mean(totals[ERROR]),
                f"{part}_{CROSS_ENTROPY}": float(smooth),
            }
            if part == "train" and classes:
                by_class = [total["sum"] for total in of_classes(totals, classes)]
                losses["class_errors"] = np.array(by_class, dtype=np.int64)
        return losses


class Walk:
    """A batch of annealed paths, which are named by their `numbers` and advance together. It reads
    from the device only at checkpoints."""

    def __init__(
        self, problem: Problem, settings: Walked, pilot: hdf5.Artifact, numbers: Sequence[int]
    ) -> None:
        """Read the pilot's plan, and any state that an interrupted job saved."""
        self.problem, self.seed, self.numbers = problem, settings.seed, numbers
        fields = plan_fields(pilot.group("plan"))
        self.plan: Plan | LangevinPlan = (LangevinPlan if "friction" in fields else Plan)(**fields)
        self.checkpoint = problem.checkpoint()
        self.saved = problem.restore(self.checkpoint)
        fast = isinstance(self.plan, LangevinPlan)
        self.potential = problem.path_potential(settings, pilot, fast=fast)
        self._settings = settings
        self._losses = _Scorer(problem, self.potential.risk)
        # Why a path has stopped and at which step, by its place in the batch.
        self.stops: list[tuple[str, int] | None] = [None] * len(numbers)

    def _trace(self, **values: Tensor) -> None:
        """Record one step's values."""
        self.checkpoint.record({f"trace/{name}": value for name, value in values.items()})

    def _keep(self, place: int, step: int, weights: Tensor, z: Tensor, complexity: Tensor) -> None:
        """Record the weights, complexity and losses of the path at index `place` in the batch, as a
        network that may be certified."""
        point = {"step": step, "weights": weights.cpu().numpy(), "complexity": float(complexity)}
        if self.problem.prior.structure:
            point["latent"] = self.potential.geometry.latent(z)[place].cpu().numpy()
        point |= self.problem.fitting(lambda: self._losses(weights))
        self.checkpoint.record({f"{place}/checkpoints/{k}": v for k, v in point.items()})

    def _metropolised(self, plan: Plan) -> None:
        """Walk the paths by Metropolised HMC steps, and keep their networks at each checkpoint."""
        fitting = self.problem.fitting
        paths = fitting(lambda: certified_paths(self.potential, plan, self.seed, self.numbers))

        def record(acceptance: Tensor) -> None:
            """Record this step in the trace, and keep the finite networks if it is a checkpoint."""
            self._trace(potential=paths.state.potential, work=paths.work, acceptance=acceptance)
            if paths.step in plan.checkpoints:
                each = self.potential.geometry.weights(paths.state.position)
                for place, weights in enumerate(each):
                    if weights.isfinite().all():
                        self._keep(
                            place,
                            paths.step,
                            weights,
                            paths.state.position,
                            paths.complexity[place],
                        )

        if saved := self.saved:
            fitting(lambda: paths.restore(saved.arrays, saved.meta))
        else:
            record(torch.ones_like(paths.work))
        steps = range(paths.step, len(plan.betas) - 1)
        self.problem.run_steps(
            self.checkpoint,
            paths.snapshot,
            steps,
            lambda: record(fitting(paths.advance).acceptance),
        )

    def _langevin(self, plan: LangevinPlan) -> None:
        """Walk Langevin paths. One stops at a checkpoint where it is not finite or overheated."""
        potential = driven(self.potential, self._settings, self.problem.job.force, plan)
        paths = certified_langevin_paths(potential, [plan], self.seed, self.numbers)

        def look() -> None:
            """Keep each running path's network, and stop those that overheated or are not
            finite."""
            weights = self.potential.geometry.weights(paths.phase.position)
            finite = (paths.finite & weights.isfinite().all(1)).tolist()
            for place, overheated in enumerate(paths.overheated.tolist()):
                if self.stops[place] is None and finite[place]:
                    self._keep(
                        place,
                        paths.step,
                        weights[place],
                        paths.phase.position,
                        paths.complexity[place],
                    )
                    self.stops[place] = (OVERHEATED, paths.step) if overheated else None
                elif self.stops[place] is None:
                    self.stops[place] = NOT_FINITE, paths.step

        def advance() -> None:
            """Take one Langevin step on all the paths, unless every one has stopped."""
            if all(self.stops):
                return
            kick = self.problem.fitting(paths.advance)
            self._trace(potential=kick.potential, kick=kick.complexity)
            if paths.step in plan.checkpoints:
                look()

        def snapshot() -> Saved:
            arrays, numbers = paths.snapshot()
            return arrays, {**numbers, "stops": self.stops}

        if self.saved:
            paths.restore(self.saved.arrays, self.saved.meta)
            self.stops = self.saved.meta["stops"]
        else:
            self._trace(potential=paths.complexity + math.nan, kick=paths.complexity)
        self.problem.run_steps(self.checkpoint, snapshot, range(paths.step, paths.steps), advance)

    def _content(self, place: int, records: Mapping[str, np.ndarray]) -> hdf5.Artifact:
        """Return the trace and the checkpoints of the path at `place` in the batch, up to where it
        stopped."""
        all_paths = hdf5.Artifact(dict(records), {})
        trace = {name: series[:, place] for name, series in all_paths.group("trace").items()}
        stopped, last = self.stops[place] or (None, len(self.plan.betas) - 1)
        if stopped == NOT_FINITE:
            last = int(np.flatnonzero(~np.isfinite(trace["kick"])).min(initial=last))
        trace["beta"] = self.plan.betas
        arrays = {f"trace/{name}": series[: last + 1] for name, series in trace.items()}
        meta = {"path": self.numbers[place], "sampler": "langevin", "gradients": last}
        if isinstance(self.plan, Plan):
            meta |= {"sampler": "hmc", "gradients": 1 + last * self.plan.leapfrog_steps}
        return hdf5.Artifact(arrays | all_paths.group(str(place)), {**meta, "stopped": stopped})

    def contents(self) -> list[hdf5.Artifact]:
        """Walk to the end, resuming if a state was saved, and return each path's content."""
        if isinstance(self.plan, LangevinPlan):
            self._langevin(self.plan)
        else:
            self._metropolised(self.plan)
        records = self.checkpoint.records()
        return [self._content(place, records) for place in range(len(self.numbers))]
