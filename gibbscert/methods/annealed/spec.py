"""Declare the stages of the annealed method: their files, settings and costs."""

from pathlib import Path
from typing import Any

from gibbscert.config.resolve import Run
from gibbscert.jobs.file_digests import factory_digest
from gibbscert.jobs.sizes import Size
from gibbscert.jobs.stage import Cost
from gibbscert.methods.annealed.keys import Anneal, AnnealedKeys, Driving, Planning
from gibbscert.methods.shared import spec
from gibbscert.methods.shared.spec import AfterPrior, AnnealedSettings, OnNetwork, annealed_settings


class AnnealedPilot(AfterPrior):
    name = "pilot"
    script = "gibbscert.methods.annealed.pilot"
    outputs = ("annealed/pilot.h5",)

    class Settings(AnnealedSettings):
        anneal: Planning

    def settings(self) -> Settings:
        anneal = self.run.keys(AnnealedKeys).anneal
        return self.Settings(**dict(annealed_settings(self.run)), anneal=anneal)

    def cost(self, size: Size) -> Cost:
        anneal = self.run.keys(AnnealedKeys).anneal
        return Cost(
            anneal.pilot_steps * anneal.leapfrog_steps, 68 * size.parameters + 3e6, alone=True
        )


class _OnPilot(OnNetwork):
    pilot: Path


class Walked(AnnealedSettings):
    anneal: Driving
    force_file: str | None  # its digest


def _walked(run: Run) -> dict[str, Any]:
    anneal = run.keys(AnnealedKeys).anneal
    file = factory_digest(anneal.force) if anneal.force else None
    return {**dict(annealed_settings(run)), "anneal": anneal, "force_file": file}


def _walking(anneal: Anneal, size: Size, paths: int) -> Cost:
    steps, kept = anneal.steps * anneal.leapfrog_steps, anneal.checkpoints
    stored = 4 * kept * size.parameters + 24 * steps
    return Cost(paths * (steps + 3 * kept), paths * stored, paths, alone=anneal.paths <= paths)


class Batch(AfterPrior):
    """The stage that walks several paths together. A batch is always full, so that asking for more
    paths changes none of those that exist."""

    name = "batch_{number}"
    script = "gibbscert.methods.annealed.batch"
    outputs = ("annealed/batches/batch_{number}.h5",)

    class Inputs(_OnPilot):
        pass

    class Settings(Walked):
        paths: list[int]

    def inputs(self) -> Inputs:
        return self.Inputs(**dict(super().inputs()), pilot=AnnealedPilot.at())

    def settings(self) -> Settings:
        size, number = self.run.keys(AnnealedKeys).anneal.batch, int(self.wildcards["number"])
        paths = list(range(number * size, (number + 1) * size))
        return self.Settings(**_walked(self.run), paths=paths)

    def cost(self, size: Size) -> Cost:
        anneal = self.run.keys(AnnealedKeys).anneal
        return _walking(anneal, size, anneal.batch)


class CertifiedPath(AfterPrior):
    """The stage that writes one path's file, by walking the path or by copying it out of a
    batch."""

    name = "path_{number}"
    outputs = ("annealed/paths/path_{number}.h5",)

    class Inputs(_OnPilot):
        batch: list[Path]  # one, or none

    class Settings(Walked):
        path: int

    @property
    def script(self) -> str:
        return f"gibbscert.methods.annealed.{'unbatch' if self.inputs().batch else 'path'}"

    def inputs(self) -> Inputs:
        size, number = self.run.keys(AnnealedKeys).anneal.batch, int(self.wildcards["number"])
        batch = [Batch.at(number=number // size)] if size > 1 else []
        return self.Inputs(**dict(super().inputs()), pilot=AnnealedPilot.at(), batch=batch)

    def settings(self) -> Settings:
        number = int(self.wildcards["number"])
        return self.Settings(**_walked(self.run), path=number)

    def cost(self, size: Size) -> Cost:
        walking = _walking(self.run.keys(AnnealedKeys).anneal, size, 1)
        return Cost(bytes=walking.bytes) if self.inputs().batch else walking


class CertifyAnnealed(spec.CertifyStage):
    method = "annealed"
    name = "certify_annealed"
    script = "gibbscert.methods.annealed.certify"
    outputs = ("annealed/certificate.json", "annealed/network.h5")

    class Inputs(OnNetwork):
        data: Path  # the raw rows, on which the stored network's errors are counted
        pilot: Path
        paths: list[Path]

    def inputs(self) -> Inputs:
        paths = [
            CertifiedPath.at(number=k) for k in range(self.run.keys(AnnealedKeys).anneal.paths)
        ]
        return self.Inputs(
            **dict(super().inputs()), data=spec.Data.at(), pilot=AnnealedPilot.at(), paths=paths
        )


STAGES = (AnnealedPilot, Batch, CertifiedPath, CertifyAnnealed)
