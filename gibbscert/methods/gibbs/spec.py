"""Declare the stages of the Gibbs method: their files, settings and costs."""

import math
from pathlib import Path
from typing import ClassVar

from gibbscert.base.errors import GibbscertError
from gibbscert.config.resolve import Run
from gibbscert.config.schema import ShortAnneal
from gibbscert.config.values import Probability, Section
from gibbscert.jobs.sizes import Size
from gibbscert.jobs.stage import FORWARD, Cost, Stage
from gibbscert.methods.annealed import spec as annealed
from gibbscert.methods.gibbs import keys
from gibbscert.methods.gibbs.keys import GibbsKeys, Hmc, Sampler, WorkPlanning
from gibbscert.methods.shared import spec
from gibbscert.methods.shared.spec import AfterPrior, OnNetwork, Tempered, tempered_settings


def _beta_named(text: str) -> float:
    """Return the β in a file's name. Only the spelling that Python prints is accepted, so that each
    β has one file."""
    try:
        beta = float(text)
    except ValueError:
        beta = -1
    if not 0 <= beta <= 1:
        raise GibbscertError(f"chains/beta_{text}.h5: β must be a number in [0, 1].")
    if str(abs(beta)) != text:
        raise GibbscertError(
            f"chains/beta_{text}.h5 is named chains/beta_{abs(beta)}.h5. Ask for that."
        )
    return beta


def _gradients(hmc: Hmc, beta: float) -> float:
    """Return about how many gradients one chain takes, at the step sizes that are usual for the
    built-in networks."""
    draws = hmc.draws_at(beta)
    if beta == 0:
        return draws * FORWARD
    usual, length = (0.004, 0.25) if hmc.sampler == "leapfrog" else (0.05 / beta ** (1 / 3), 1.4)
    step = hmc.step_size if isinstance(hmc.step_size, float) else usual
    grid = hmc.step_size if isinstance(hmc.step_size, list) else []

    def steps(step_size: float) -> float:
        if hmc.trajectory:
            return hmc.trajectory / step_size
        return hmc.steps or math.ceil(length / step_size)

    search = hmc.search_draws * sum(map(steps, grid))
    return search + (hmc.warmup + draws) * steps(step) + draws * FORWARD


class Chains(AfterPrior):
    name = "chains_{beta}"
    script = "gibbscert.methods.gibbs.chains"
    outputs = ("chains/beta_{beta}.h5",)

    class Settings(Tempered):
        beta: float
        hmc: Sampler
        draws: int

    def settings(self) -> Settings:
        run, hmc, beta = self.run, self.run.keys(GibbsKeys).hmc, _beta_named(self.wildcards["beta"])
        exact = Sampler(chains=hmc.chains, keep_every=hmc.keep_every)  # nothing else touches β = 0
        return self.Settings(
            **dict(tempered_settings(run)),
            beta=beta,
            hmc=hmc if beta else exact,
            draws=hmc.draws_at(beta),
        )

    def cost(self, size: Size) -> Cost:
        hmc, beta = self.run.keys(GibbsKeys).hmc, _beta_named(self.wildcards["beta"])
        draws = hmc.draws_at(beta)
        moments = 16 * (size.parameters + size.classes * min(size.rows, 10000))
        kept = 4 * size.parameters * (draws // hmc.keep_every if hmc.keep_every else 0)
        stored = 2 * (moments + 80 * draws + kept) + 24 * size.parameters  # with the checkpoint
        return Cost(hmc.chains * _gradients(hmc, beta), hmc.chains * stored + 3e6, hmc.chains)


class Ladder(Stage):
    name = "ladder"
    script = "gibbscert.methods.gibbs.ladder"
    outputs = ("ladder.json",)

    class Inputs(Section):
        pilot: Path

    class Settings(Section):
        nodes: int

    def inputs(self) -> Inputs:
        return self.Inputs(pilot=annealed.AnnealedPilot.at())

    def settings(self) -> Settings:
        return self.Settings(nodes=self.run.keys(GibbsKeys).auto_nodes)


class Diagnostics(Stage):
    name = "diagnostics"
    script = "gibbscert.methods.gibbs.diagnostics"
    outputs = ("diagnostics.json",)

    class Inputs(Section):
        chains: list[Path]

    def _betas(self) -> list[float]:
        """Return the βs at which chains run. With `betas: auto` they are read from ladder.json, and
        a likely set stands in until that file exists."""
        own = self.run.keys(GibbsKeys)
        if own.betas != "auto":
            return own.betas
        likely = [(k / own.auto_nodes) ** 3 for k in range(own.auto_nodes + 1)]
        return list(ladder["betas"]) if (ladder := self.read(Ladder.at())) else likely

    def inputs(self) -> Inputs:
        return self.Inputs(chains=[Chains.at(beta=beta) for beta in self._betas()])

    def settings(self) -> keys.DiagnosticLimits:
        return self.run.keys(GibbsKeys).diagnostics


class GibbsPilot(AfterPrior):
    name = "gibbs_pilot"
    script = "gibbscert.methods.gibbs.pilot"
    outputs = ("gibbs/pilot.h5",)

    class Settings(Tempered):
        free_energy: WorkPlanning
        pilot: ShortAnneal

    def settings(self) -> Settings:
        own = self.run.keys(GibbsKeys).free_energy
        pilot = ShortAnneal(pilot_steps=own.pilot_steps, beta_max=1)
        return self.Settings(**dict(tempered_settings(self.run)), free_energy=own, pilot=pilot)

    def cost(self, size: Size) -> Cost:
        pilot = self.settings().pilot
        return Cost(pilot.pilot_steps * pilot.leapfrog_steps, 68 * size.parameters + 3e6)


class WorkPath(AfterPrior):
    script = "gibbscert.methods.gibbs.path"
    direction: ClassVar[str]

    class Inputs(OnNetwork):
        pilot: Path
        chains: list[Path]  # those at β = 1, for a backward path

    class Settings(Tempered):
        direction: str
        path: int

    def inputs(self) -> Inputs:
        return self.Inputs(**dict(super().inputs()), pilot=GibbsPilot.at(), chains=[])

    def settings(self) -> Settings:
        number = int(self.wildcards["number"])
        return self.Settings(
            **dict(tempered_settings(self.run)), direction=self.direction, path=number
        )

    def cost(self, size: Size) -> Cost:
        steps = self.run.keys(GibbsKeys).free_energy.steps
        return Cost(steps, 4 * size.parameters + 24 * steps)


class Forward(WorkPath):
    name = "forward_{number}"
    outputs = ("gibbs/paths/forward_{number}.h5",)
    direction = "forward"


class Backward(WorkPath):
    name = "backward_{number}"
    outputs = ("gibbs/paths/backward_{number}.h5",)
    direction = "backward"

    def inputs(self) -> WorkPath.Inputs:
        if int(self.wildcards["number"]) >= (chains := self.run.keys(GibbsKeys).hmc.chains):
            raise GibbscertError(
                f"{self.at(**self.wildcards)}: each backward path starts from a chain of its own, "
                f"and hmc.chains is {chains}."
            )
        return super().inputs().model_copy(update={"chains": [Chains.at(beta=1.0)]})


def _forward_paths(run: Run) -> list[Path]:
    return [Forward.at(number=k) for k in range(run.keys(GibbsKeys).free_energy.paths)]


class CertifyGibbs(spec.CertifyStage):
    method = "gibbs"
    name = "certify_gibbs"
    script = "gibbscert.methods.gibbs.certify"
    outputs = ("gibbs/certificate.json", "gibbs/networks.h5")

    class Inputs(OnNetwork):
        data: Path  # the raw rows, on which the drawn networks' errors are counted
        diagnostics: Path
        chains: list[Path]
        pilot: list[Path]  # this and the paths are empty with stepping stones
        forward: list[Path]

    def inputs(self) -> Inputs:
        diagnostics = Diagnostics(self.run, self.experiment, self.wildcards, self.read)
        by_paths = self.run.keys(GibbsKeys).free_energy.bound == "paths"
        return self.Inputs(
            **dict(super().inputs()),
            data=spec.Data.at(),
            diagnostics=Diagnostics.at(),
            chains=diagnostics.inputs().chains,
            pilot=[GibbsPilot.at()] if by_paths else [],
            forward=_forward_paths(self.run) if by_paths else [],
        )


class BothSides(Stage):
    name = "free_energy"
    script = "gibbscert.methods.gibbs.both_sides"
    outputs = ("gibbs/free_energy.json",)

    class Inputs(Section):
        certificate: Path
        chains: Path  # at β = 1
        forward: list[Path]
        backward: list[Path]

    class Settings(Section):
        delta: Probability

    def inputs(self) -> Inputs:
        own = self.run.keys(GibbsKeys)
        numbers = range(min(own.free_energy.paths, own.hmc.chains))
        return self.Inputs(
            certificate=CertifyGibbs.at(),
            chains=Chains.at(beta=1.0),
            forward=_forward_paths(self.run),
            backward=[Backward.at(number=k) for k in numbers],
        )

    def settings(self) -> Settings:
        return self.Settings(delta=self.run.delta)


STAGES = (Chains, Ladder, Diagnostics, GibbsPilot, Forward, Backward, CertifyGibbs, BothSides)
