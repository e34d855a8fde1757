from pathlib import Path

from gibbscert.methods.one_draw.keys import OneDrawKeys

from gibbscert.jobs.stage import FORWARD, Cost
from gibbscert.methods.shared import spec


class Draw(spec.AfterPrior):
    name = "draw"
    script = "gibbscert.methods.one_draw.draw"
    outputs = ("one_draw/losses.h5",)

    class Settings(spec.Scored):
        number: int

    def settings(self):
        run = self.run
        return self.Settings(
            seed=run.seed, loss=run.experiment.loss, number=run.keys(OneDrawKeys).draw_number
        )

    def cost(self, size):
        return Cost(gradients=FORWARD, bytes=7e6)


class CertifyDraw(spec.CertifyStage):
    method = "one_draw"
    name = "certify_one_draw"
    script = "gibbscert.methods.one_draw.certify"
    outputs = ("one_draw/certificate.json",)

    class Inputs(spec.OnNetwork):
        losses: Path

    def inputs(self):
        return self.Inputs(**dict(super().inputs()), losses=Draw.at())


STAGES = (Draw, CertifyDraw)
