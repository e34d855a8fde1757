"""annealed/certificate.json, and annealed/network.h5: the network that it certifies."""

from collections.abc import Sequence
from dataclasses import replace

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.certificate import Certificate
from gibbscert.artifacts.files import write_json
from gibbscert.bounds.annealed import Point, annealed_certificates
from gibbscert.bounds.entries import LOSSES, Entry, Setting
from gibbscert.bounds.sections import Annealed, Choice, Recount
from gibbscert.data import scales
from gibbscert.errors import GibbscertError
from gibbscert.methods.annealed.keys import Anneal, Keys
from gibbscert.methods.annealed.spec import Certify
from gibbscert.models.precision import repeatable_arithmetic
from gibbscert.runtime.job import Job, digest
from gibbscert.stages.certifying import Certifying
from gibbscert.stages.delivery import delivered_error
from gibbscert.stages.spec import Claim

SHORTER_STEPS = "Its steps were too long: set anneal.step_scale to {:.2g} or anneal.sampler to hmc."


def _points(path: hdf5.Artifact, setting: Setting) -> list[Point]:
    trace, kept, points = path.group("trace"), path.group("checkpoints"), []
    for index, step in enumerate(kept.get("step", [])):
        train, test = (
            {k: float(kept[f"{part}_{k}"][index]) for k in LOSSES if f"{part}_{k}" in kept}
            for part in ("train", "test")
        )
        beta = float(trace["beta"][step])
        if "kick" in trace:
            complexity = float(kept["complexity"][index])
            work = complexity + beta * setting.n * setting.lam * train["cross_entropy"]
        else:
            work = float(trace["work"][step])
            complexity = work - beta * float(trace["potential"][step])
        points.append(Point(path.meta["path"], index, beta, work, complexity, train, test))
    return points


def _warnings(paths: Sequence[hdf5.Artifact], anneal: Anneal) -> list[str]:
    return [
        f"Path {path.meta['path']} {how} by β = {path['trace/beta'][-1]:.3g}, and any later "
        f"checkpoints are lost. {SHORTER_STEPS.format(anneal.step_scale / 2)} A second run is "
        "a choice: double `candidates` for it."
        for path in paths
        if (how := path.meta.get("stopped"))
    ]


class Paths:
    """The checkpoints of all paths, and the files that can be made of them."""

    def __init__(self, job: Job[Certify.Inputs, Claim]) -> None:
        self.certifying = certifying = Certifying(job)
        self.pilot = hdf5.read(job.inputs.pilot, "pilot", only=["plan/checkpoints"])
        certifying.require_same_inputs(self.pilot.meta, job.inputs.pilot)
        self.files = job.inputs.paths
        self.paths = [hdf5.read(file, "path", skip=["checkpoints/weights"]) for file in self.files]
        for number, (file, path) in enumerate(zip(self.files, self.paths, strict=True)):
            certifying.require_same_inputs(path.meta, file, pilot=digest(self.pilot))
            if path.meta["path"] != number:
                raise GibbscertError(f"{file} is a copy of another path. Delete it and run again.")
        self.points = [_points(path, certifying.setting) for path in self.paths]
        self.warnings = _warnings(self.paths, job.settings.keys(Keys).anneal)
        if not any(self.points):
            raise GibbscertError(
                f"No path reached a checkpoint, so there is no network. {self.warnings[0]}"
            )
        self.recounted: list[Recount] = []

    def recount(self, path: int, checkpoint: int, zero_one: float) -> bool:
        """Raise a network's train error to that of its delivered form. False if it is no higher."""
        point = self.points[path][checkpoint]
        if zero_one <= point.train["zero_one"]:
            return False
        self.points[path][checkpoint] = replace(point, train={**point.train, "zero_one": zero_one})
        self.recounted.append({"path": path, "checkpoint": checkpoint, "zero_one": zero_one})
        return True

    def _certificates(self) -> tuple[list[Entry], Choice]:
        planned = len(self.pilot["plan/checkpoints"])
        return annealed_certificates(self.certifying.setting, self.points, planned)

    def best(self) -> tuple[int, int]:
        """Its path and checkpoint."""
        section = self._certificates()[1]
        return section["path"], section["checkpoint"]

    def network(self, raw: hdf5.Artifact) -> hdf5.Artifact:
        """The content of network.h5. `raw` is data.h5."""
        data, prior = self.certifying.data.meta, self.certifying.prior
        path, checkpoint = self.best()
        arrays = {k: v for k, v in prior.arrays.items() if k.startswith(("buffers/", "signature/"))}
        arrays["weights"] = hdf5.read(self.files[path], "path")["checkpoints/weights"][checkpoint]
        kept = ("raw_shape", "preprocessing", "classes", "columns", "label", "dropped", "unnamed")
        meta = {key: data[key] for key in kept if key in data}
        meta |= {"model": prior.meta["model"], "row_sizes": scales.row_sizes(raw["train/x"], data)}
        return hdf5.Artifact(arrays, meta)

    def content(self, network: hdf5.Artifact) -> Certificate:
        entries, choice = self._certificates()
        section: Annealed = {
            **choice,
            "sampler": self.paths[0].meta.get("sampler", "hmc"),
            "gradients": sum(each.meta["gradients"] for each in (self.pilot, *self.paths)),
            "recounted": self.recounted,
            "network_digest": hdf5.content_digest(network.arrays, network.meta),
        }
        stages = {f"path_{path.meta['path']}": path.meta["provenance"] for path in self.paths}
        stages = {"pilot": self.pilot.meta["provenance"], **stages}
        return self.certifying.content("annealed", entries, section, stages, self.warnings)


def _raw_rows(job: Job[Certify.Inputs, Claim], rows: hdf5.Artifact) -> hdf5.Artifact:
    """data.h5, which the job's rows are or were made from."""
    file = job.inputs.data
    raw = hdf5.read(file, "data", skip=["test"])
    if digest(raw) != rows.meta.get("raw_digest", digest(rows)):
        raise GibbscertError(
            f"{job.inputs.rows} was made from another {file.name} than the present one. "
            "Delete it and run again."
        )
    return raw


@repeatable_arithmetic()
def run(job: Job[Certify.Inputs, Claim]) -> None:
    paths = Paths(job)
    raw = _raw_rows(job, paths.certifying.data)
    network = paths.network(raw)
    while paths.recount(*paths.best(), delivered_error(job, network, raw)):
        network = paths.network(raw)
    hdf5.write(job.outputs[1], "network", network.arrays, network.meta)
    write_json(job.output, paths.content(network))
