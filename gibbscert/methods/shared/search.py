"""Choose among several designs by short anneals, and write the best one's prior.h5.

A design is an architecture with a prior. Its score is a rough bound on the error of the networks
that a short anneal reaches. If there are few designs, each gets one such anneal. Among many, the
anneals are shorter, a wider network is tried only if the one before did well, and the designs close
to the best go on to Langevin paths.

The choice looks at the training rows. That is valid because every certificate is corrected by a
union bound over all the priors, tried or not.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np
from joblib.externals.loky import ProcessPoolExecutor

from gibbscert.base import hdf5
from gibbscert.config.designs import Design, batches_of
from gibbscert.config.schema import PeriodicKeys
from gibbscert.jobs import lifeline
from gibbscert.jobs.checkpoints import Checkpoint
from gibbscert.jobs.devices import on_device
from gibbscert.jobs.job import digest
from gibbscert.jobs.progress import run_steps
from gibbscert.methods.shared.learnt_mean import designs_of, learnt_for
from gibbscert.methods.shared.prior import make_prior, real_rows, write_prior
from gibbscert.methods.shared.search_trials import Score, SearchJob, Trial, scores
from gibbscert.methods.shared.spec import FEW_DESIGNS, FINAL_BATCHES, FINAL_LENGTH, first_round
from gibbscert.sampling.precision import repeatable_arithmetic

MOST_WORKERS = 8
WORTH_WORKERS = 1e6  # the size of data, in cells, from which worker processes save time
CELLS_OF_A_ROW = 50  # a row's loss and hidden units cost about as much as this many cells
NATS_PER_UNIT = 15  # with less complexity C for each hidden unit, a wider network adds little
STEPS_PER_NAT = 0.8  # a finalist's path takes this many steps for each nat of its complexity
Mapper = Callable[[Sequence[Trial]], Iterator[list[Score]]]  # the same on any number of cores


def _scores_in_worker(job: SearchJob, trial: Trial) -> list[Score]:
    with repeatable_arithmetic():
        return scores(job, trial)


@contextmanager
def _trial_scorer(job: SearchJob, cells: int) -> Iterator[Mapper]:
    """Yield a function that scores trials, in worker processes if those are worth starting.

    The workers end with the search, however that ends.
    """
    design = job.settings.designs[0]
    own = design.model.factory or (design.structure and design.structure.map)
    if job.threads == 1 or job.device != "cpu" or own or cells < WORTH_WORKERS:
        yield partial(map, partial(scores, job))
        return
    workers = ProcessPoolExecutor(min(job.threads, MOST_WORKERS), initializer=lifeline.start_worker)
    try:
        yield partial(workers.map, partial(_scores_in_worker, job))
    finally:
        workers.shutdown(kill_workers=True)


def _with_periodic(designs: list[Design], data: hdf5.Artifact, most: int) -> list[Design]:
    """Return the designs, with periodic features (sines and cosines of the inputs) for those that
    have hidden layers, if a row is flat and has at most `most` numbers.

    That depends on the rows' shape, and not on their values.
    """
    [_, *shape] = real_rows(data).shape
    if len(shape) > 1 or shape[0] > most or not data.meta["preprocessing"]:
        return designs
    models = (design.model.model_copy(update={"periodic": PeriodicKeys()}) for design in designs)
    return [
        design.model_copy(update={"model": model}) if model.hidden else design
        for design, model in zip(designs, models, strict=True)
    ]


class _SearchScores:
    """The scores of a search so far, and the means to compute more. They are saved in a checkpoint,
    so a resumed search makes the same choices without repeating a trial."""

    def __init__(
        self, job: SearchJob, designs: list[Design], checkpoint: Checkpoint, mapper: Mapper
    ) -> None:
        """Start from the scores that an interrupted search saved, if there are any."""
        self.job, self.designs, self.checkpoint, self.mapper = job, designs, checkpoint, mapper
        self.done = saved.meta["scores"] if (saved := checkpoint.restore()) else []
        self.begun = 0

    def scored(self, among: Sequence[int], steps: int, path_steps: int = 0) -> dict[int, Score]:
        """Return the scores of the designs with the indices `among`, running only the trials that
        the checkpoint lacks."""
        batches = [[among[k] for k in b] for b in batches_of([self.designs[k] for k in among])]
        trials = [Trial(b, [self.designs[k] for k in b], steps, path_steps) for b in batches]
        first, self.begun = self.begun, self.begun + len(trials)
        coming = self.mapper(trials[len(self.done) - first :])
        run_steps(
            self.job,
            self.checkpoint,
            lambda: ({}, {"scores": self.done}),
            range(len(self.done), self.begun),
            lambda: self.done.append(next(coming)),
        )
        places = (place for batch in batches for place in batch)
        found = (Score(*score) for each in self.done[first : self.begun] for score in each)
        return dict(zip(places, found, strict=True))


def _close(found: dict[int, Score]) -> list[int]:
    """Return the best design, and then those that are behind it by less than its noise."""
    order = sorted(found, key=lambda k: found[k].value)
    return [k for k in order if found[k].value <= found[order[0]].value + found[order[0]].noise]


def _first_scores(search: _SearchScores, steps: int) -> dict[int, Score]:
    """Return the first round's scores, in which the two smallest networks try every design.

    Each larger one needs its predecessor to be close to the best and to be well used, and takes
    that one's best floor and its two best variances.
    """
    designs, by_width = search.designs, dict[str, list[int]]()
    for place in sorted(range(len(designs)), key=lambda k: sum(designs[k].model.hidden)):
        by_width.setdefault(str(designs[place].model.hidden), []).append(place)
    networks = list(by_width.values())
    found = search.scored([place for own in networks[:2] for place in own], steps)
    for before, own in pairwise(networks[1:]):
        ranked = sorted(found.keys() & before, key=lambda k: (found[k].value, k))
        units = sum(designs[ranked[0]].model.hidden)
        if ranked[0] not in _close(found) or found[ranked[0]].complexity < NATS_PER_UNIT * units:
            break
        floor = designs[ranked[0]].path_p_min
        variances = [designs[k].variance for k in ranked if designs[k].path_p_min == floor][:2]
        same = (k for k in own if designs[k].path_p_min == floor)
        found |= search.scored([k for k in same if designs[k].variance in variances], steps)
    return found


def _finalists(designs: list[Design], found: dict[int, Score]) -> list[int]:
    """Return the designs that are close to the best, from the best two batches.

    A short anneal overrates the C of a wide prior, so the best of each batch brings the next
    variance on the list.
    """
    close, finalists = _close(found), list[int]()
    batches = [[k for k in batch if k in found] for batch in batches_of(designs)]
    for place in close:
        [batch] = [each for each in batches if place in each]
        own = [k for k in batch if k in close or batch.index(k) == batch.index(place) + 1]
        if (
            place not in finalists
            and sum(not set(b).isdisjoint(finalists) for b in batches) < FINAL_BATCHES
        ):
            finalists += [place, *(k for k in own if k != place)]
    return finalists


def _choice(search: _SearchScores, steps: int) -> tuple[int, dict[str, dict[int, Score]]]:
    """Return the chosen design's index, and each round's scores by their name in prior.h5."""
    if len(search.designs) <= FEW_DESIGNS:
        found = search.scored(range(len(search.designs)), steps)
        return _close(found)[0], {"score": found}
    found = _first_scores(search, first_round(steps))
    if len(finalists := _finalists(search.designs, found)) == 1:
        return finalists[0], {"score": found}
    wanted = round(STEPS_PER_NAT * found[finalists[0]].complexity)
    length = int(np.clip(wanted, 2 * first_round(steps), FINAL_LENGTH * steps))
    final = search.scored(sorted(finalists), first_round(steps), length)
    # Where two nearly tie, the smaller network's path takes less time and is less noisy.
    smallest = min(_close(final), key=lambda k: (sum(search.designs[k].model.hidden), final[k]))
    best = min(final, key=lambda k: final[k].value - (final[k].noise / 4 if k == smallest else 0))
    return best, {"score": found, "final_score": final}


@on_device
def run(job: SearchJob) -> None:
    """Score the designs by short anneals on the training rows, and write the prior with the lowest
    rough bound to prior.h5, together with every score.

    The module's docstring says which designs are tried, and why the rows may choose the prior. In
    the scores, `p_min` is the floor on probabilities in the loss that drives a design's path.
    """
    data = hdf5.read(job.inputs.rows, "data", skip=["test"])
    designs = _with_periodic(designs_of(job, data), data, job.settings.periodic)
    learnt = learnt_for(job, data)
    for design in designs:  # a design that cannot work stops the job before any is tried
        make_prior(job, design, data, learnt)
    fingerprint = job.fingerprint(digest(data), learnt and learnt.meta["provenance"], job.device)
    checkpoint = Checkpoint(
        job.output.parent / "checkpoints" / "prior", fingerprint, job.checkpoint_seconds
    )
    cells = data["train/x"].size + CELLS_OF_A_ROW * data.meta["n"]
    with _trial_scorer(job, cells) as mapper:
        search = _SearchScores(job, designs, checkpoint, mapper)
        best, found = _choice(search, job.settings.anneal.pilot_steps)
    tried: list[dict[str, Any]] = [
        {"hidden": d.model.hidden, "variance": d.variance, "p_min": d.path_p_min}
        | {name: scored[place].value for name, scored in found.items() if place in scored}
        for place, d in enumerate(designs)
    ]
    write_prior(job, designs[best], data, search=tried)
    checkpoint.clear()
