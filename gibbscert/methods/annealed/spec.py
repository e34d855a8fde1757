"""The stages of the annealed method."""

from pathlib import Path

from gibbscert.methods.annealed.keys import Keys, Planning
from gibbscert.runtime.sizes import Size
from gibbscert.runtime.stage import Cost
from gibbscert.stages import spec
from gibbscert.stages.spec import AfterPrior, Annealed, OnNetwork, annealed_settings


class Pilot(AfterPrior):
    name = "pilot"
    script = "gibbscert.methods.annealed.pilot"
    outputs = ("annealed/pilot.h5",)

    class Settings(Annealed):
        anneal: Planning

    def settings(self) -> Settings:
        anneal = self.run.keys(Keys).anneal
        return self.Settings(**dict(annealed_settings(self.run)), anneal=anneal)

    def cost(self, size: Size) -> Cost:
        anneal = self.run.keys(Keys).anneal
        return Cost(
            anneal.pilot_steps * anneal.leapfrog_steps, 68 * size.parameters + 3e6, alone=True
        )


class CertifiedPath(AfterPrior):
    name = "path_{number}"
    script = "gibbscert.methods.annealed.path"
    outputs = ("annealed/paths/path_{number}.h5",)

    class Inputs(OnNetwork):
        pilot: Path

    class Settings(Annealed):
        path: int

    def inputs(self) -> Inputs:
        return self.Inputs(**dict(super().inputs()), pilot=Pilot.at())

    def settings(self) -> Settings:
        number = int(self.wildcards["number"])
        return self.Settings(**dict(annealed_settings(self.run)), path=number)

    def cost(self, size: Size) -> Cost:
        anneal = self.run.keys(Keys).anneal
        steps, kept = anneal.steps * anneal.leapfrog_steps, anneal.checkpoints
        return Cost(
            steps + 3 * kept, 4 * kept * size.parameters + 24 * steps, alone=anneal.paths == 1
        )


class Certify(spec.Certify):
    method = "annealed"
    name = "certify_annealed"
    script = "gibbscert.methods.annealed.certify"
    outputs = ("annealed/certificate.json", "annealed/network.h5")

    class Inputs(OnNetwork):
        data: Path  # the raw rows, on which the delivered network is tried
        pilot: Path
        paths: list[Path]

    def inputs(self) -> Inputs:
        paths = [CertifiedPath.at(number=k) for k in range(self.run.keys(Keys).anneal.paths)]
        return self.Inputs(
            **dict(super().inputs()), data=spec.Data.at(), pilot=Pilot.at(), paths=paths
        )


STAGES = (Pilot, CertifiedPath, Certify)
