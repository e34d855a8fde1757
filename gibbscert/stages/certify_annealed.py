"""annealed/certificate.json, and annealed/network.h5: the network that it certifies."""

from gibbscert.artifacts import hdf5
from gibbscert.bounds.annealed import Point, annealed_certificates
from gibbscert.bounds.entries import LOSSES
from gibbscert.errors import GibbscertError
from gibbscert.stages.certifying import Certifying
from gibbscert.stages.job import Job, digest


def _points(path: hdf5.Artifact) -> list[Point]:
    trace, kept, points = path.group("trace"), path.group("checkpoints"), []
    for index, step in enumerate(kept["step"]):
        beta, potential, work = (float(trace[k][step]) for k in ("beta", "potential", "work"))
        train, test = (
            {k: float(kept[f"{part}_{k}"][index]) for k in LOSSES if f"{part}_{k}" in kept}
            for part in ("train", "test")
        )
        complexity = work - beta * potential
        points.append(Point(path.meta["path"], index, beta, work, complexity, train, test))
    return points


def run(job: Job) -> None:
    certifying, pilot = Certifying(job), hdf5.read(job.inputs[2], "pilot", only=())
    files = job.inputs[3:]
    paths = [hdf5.read(file, "path", skip=["checkpoints/weights"]) for file in files]
    for number, (file, path) in enumerate(zip(files, paths, strict=True)):
        certifying.require_same_inputs(path.meta, file, pilot=digest(pilot))
        if path.meta["path"] != number:
            raise GibbscertError(f"{file} is a copy of another path. Delete it and run again.")
    entries, section = annealed_certificates(certifying.setting, [_points(p) for p in paths])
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
    certifying.write("annealed", entries, section, {"pilot": pilot.meta["provenance"], **stages})
