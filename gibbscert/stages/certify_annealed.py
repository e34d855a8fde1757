"""annealed/certificate.json, and annealed/network.h5: the network that it certifies."""

from collections.abc import Mapping, Sequence
from typing import Any

from gibbscert.artifacts import hdf5
from gibbscert.bounds.annealed import Point, annealed_certificates
from gibbscert.bounds.entries import LOSSES, Setting
from gibbscert.errors import GibbscertError
from gibbscert.stages.certifying import Certifying
from gibbscert.stages.job import Job, digest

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


def _warnings(paths: Sequence[hdf5.Artifact], anneal: Mapping[str, Any]) -> list[str]:
    return [
        f"Path {path.meta['path']} {how} by β = {path['trace/beta'][-1]:.3g}, and any later "
        f"checkpoints are lost. {SHORTER_STEPS.format(anneal['step_scale'] / 2)} A second run is "
        "a choice: double `candidates` for it."
        for path in paths
        if (how := path.meta.get("stopped"))
    ]


def run(job: Job) -> None:
    certifying = Certifying(job)
    pilot = hdf5.read(job.inputs[2], "pilot", only=["plan/checkpoints"])
    files = job.inputs[3:]
    paths = [hdf5.read(file, "path", skip=["checkpoints/weights"]) for file in files]
    for number, (file, path) in enumerate(zip(files, paths, strict=True)):
        certifying.require_same_inputs(path.meta, file, pilot=digest(pilot))
        if path.meta["path"] != number:
            raise GibbscertError(f"{file} is a copy of another path. Delete it and run again.")
    points = [_points(path, certifying.setting) for path in paths]
    warnings = _warnings(paths, certifying.config["anneal"])
    if not any(points):
        raise GibbscertError(f"No path reached a checkpoint, so there is no network. {warnings[0]}")
    planned = len(pilot["plan/checkpoints"])
    entries, section = annealed_certificates(certifying.setting, points, planned)
    section["sampler"] = paths[0].meta.get("sampler", "hmc")
    section["gradients"] = sum(each.meta["gradients"] for each in (pilot, *paths))

    data, prior = certifying.data.meta, certifying.prior
    weights = hdf5.read(files[section["path"]], "path")["checkpoints/weights"]
    arrays = {k: v for k, v in prior.arrays.items() if k.startswith(("buffers/", "signature/"))}
    arrays["weights"] = weights[section["checkpoint"]]
    meta = {key: data[key] for key in ("raw_shape", "preprocessing", "classes", "columns", "label")}
    meta |= {"model": prior.meta["model"], "dropped": data["dropped"]}
    hdf5.write(job.outputs[1], "network", arrays, meta)

    stages = {f"path_{path.meta['path']}": path.meta["provenance"] for path in paths}
    section["network_digest"] = hdf5.content_digest(arrays, meta)
    stages = {"pilot": pilot.meta["provenance"], **stages}
    certifying.write("annealed", entries, section, stages, warnings)
