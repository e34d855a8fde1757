"""The workflow's stages for one experiment, one after another in this process, without caching."""

from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, get_args

from gibbscert.artifacts.files import read_json
from gibbscert.config import slices
from gibbscert.config.resolve import Run
from gibbscert.config.schema import Method
from gibbscert.data.dataset import Dataset
from gibbscert.orchestration import graph
from gibbscert.sources import code_digest
from gibbscert.stages.assumptions import state_warnings
from gibbscert.stages.data import as_artifact
from gibbscert.stages.job import Job
from gibbscert.stages.prior import make_prior


class Pipeline:
    """`options` are the optional fields of `Job`. Paths are relative to `folder`."""

    def __init__(self, run: Run, name: str, folder: Path, **options: Any) -> None:
        self.run, self.name, self.folder, self.options = run, name, folder, options
        self.base = ["features.h5" if run.experiment.features else "data.h5", "prior.h5"]
        self._has_pilot = False

    def job(
        self, stage: str, settings: slices.Settings, inputs: Sequence[str], *outputs: str
    ) -> Job:
        paths = ([self.folder / name for name in names] for names in (inputs, outputs))
        return Job(next(paths), next(paths), settings, code_digest(stage), **self.options)

    def do(
        self, stage: str, settings: slices.Settings, inputs: Sequence[str], *outputs: str
    ) -> str:
        import_module(f"gibbscert.stages.{stage}").run(self.job(stage, settings, inputs, *outputs))
        return outputs[0]

    def data(self) -> None:
        self.do(*graph.data_stage(self.run), [], "data.h5")

    def check_prior(self, dataset: Dataset) -> list[str]:
        """Refuse a module that cannot work before any file is written, and return its warnings."""
        settings = slices.prior(self.run)
        job, data = self.job("prior", settings, []), as_artifact(dataset)
        built = [make_prior(job, design, data) for design in settings["designs"]]
        return state_warnings(built[0].state)

    def prior(self) -> None:
        if self.run.experiment.features:
            self.do("features", slices.features(self.run), ["data.h5"], "features.h5")
        self.do(*graph.prior_stage(self.run), self.base[:1], "prior.h5")

    def pilot(self) -> str:
        if not self._has_pilot:
            self.do("pilot", slices.pilot(self.run), self.base, "annealed/pilot.h5")
            self._has_pilot = True
        return "annealed/pilot.h5"

    def chains(self, beta: float) -> str:
        return self.do("chains", slices.chains(self.run, beta), self.base, f"chains/beta_{beta}.h5")

    def path(self, number: int) -> str:
        inputs, output = [*self.base, self.pilot()], f"annealed/paths/path_{number}.h5"
        return self.do("path", slices.path(self.run, number), inputs, output)

    def _certify(self, method: str, inputs: Sequence[str], *more: str) -> str:
        settings, output = slices.certificate(self.run, self.name, method), "/certificate.json"
        return self.do(f"certify_{method}", settings, [*self.base, *inputs], method + output, *more)

    def gibbs(self) -> str:
        betas: Any = self.run.experiment.betas
        if betas == "auto":
            ladder = self.do("ladder", slices.ladder(self.run), [self.pilot()], "ladder.json")
            betas = read_json(self.folder / ladder)["betas"]
        chains = [self.chains(beta) for beta in betas]
        self.do("diagnostics", slices.diagnostics(self.run), chains, "diagnostics.json")
        return self._certify("gibbs", ["diagnostics.json"])

    def _mean_field(self, stage: str, folder: str) -> str:
        settings = getattr(slices, stage)(self.run)
        fit = self.do(stage, settings, self.base, f"{folder}/posterior.h5")
        settings = slices.mfvi_evaluate(self.run)
        return self.do("mfvi_evaluate", settings, [*self.base, fit], f"{folder}/evaluation.h5")

    def mfvi(self) -> str:
        draws = [self._mean_field("mfvi_train", "mfvi")]
        if self.run.experiment.mfvi.kl_weights:
            draws.append(self._mean_field("mfvi_weighted", "mfvi/weighted"))
        return self._certify("mfvi", draws)

    def annealed(self) -> str:
        paths = [self.path(number) for number in range(self.run.experiment.anneal.paths)]
        return self._certify("annealed", [self.pilot(), *paths], "annealed/network.h5")

    def certificate(self) -> dict[str, Any]:
        """Everything after data.h5."""
        for stale in self.folder.glob("*/certificate.json"):  # of methods that an earlier run had
            if stale.parent.name in get_args(Method):
                stale.unlink()
        self.prior()
        parts = [getattr(self, method)() for method in dict.fromkeys(self.run.experiment.methods)]
        self.do("combine", slices.certificate(self.run, self.name), parts, "certificate.json")
        return read_json(self.folder / "certificate.json")
