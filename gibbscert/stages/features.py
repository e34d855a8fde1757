"""features.h5: data.h5 with all its preprocessing and a feature map applied, so that later jobs
need not repeat them. It has the format of data.h5."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import torch

from gibbscert.artifacts import hdf5
from gibbscert.config import schema
from gibbscert.data.texts import TEXT
from gibbscert.errors import GibbscertError
from gibbscert.models import encoders
from gibbscert.models.precision import repeatable_arithmetic
from gibbscert.models.preprocessing import Preprocessing
from gibbscert.runtime.job import Job, digest
from gibbscert.runtime.progress import Progress
from gibbscert.stages.spec import Features, OnRows

FIXED = "The feature map was fixed without these rows; it carries prior knowledge of images."
UNSEEN = (
    "The encoder {!r} never saw these rows. For public data nobody can check that, since it may "
    "have been among what the encoder was trained on."
)
BLOCK_ROWS = 250


def _require_pixels(data: hdf5.Artifact) -> None:
    so_far = Preprocessing(data.meta["raw_shape"], data.meta["preprocessing"])
    pixels = so_far(torch.from_numpy(data["train/x"][:BLOCK_ROWS]))
    if pixels.min() < 0 or pixels.max() > 1:
        raise GibbscertError(
            "An encoder takes pixels from black to white. Store the images as bytes and leave "
            "data.scale as it is, or as numbers from 0 to 1 with data.scale: none."
        )


def _step(features: schema.Features, data: hdf5.Artifact) -> tuple[dict[str, Any], str]:
    """And what it assumes."""
    if features.name is None:
        return features.as_json(), FIXED
    reads = "text" if TEXT in data.meta["preprocessing"] else "images"
    if reads == "images" and len(data.meta["raw_shape"]) > 1:
        _require_pixels(data)
    step = encoders.step_for(features.name, features.revision, reads)
    return step, UNSEEN.format(features.name)


def _mapped(
    job: Job[OnRows, Features.Settings], preprocessing: Preprocessing, x: np.ndarray
) -> np.ndarray:
    """Threads share out whole blocks, so their number changes no result."""
    first, *rest = torch.from_numpy(x).split(BLOCK_ROWS)
    progress, done = Progress(str(job.output), 1 + len(rest), 0), [preprocessing(first)]
    with ThreadPoolExecutor(job.threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        for block in pool.map(preprocessing, rest):
            done.append(block)
            progress.update(len(done))
    return torch.cat(done).numpy()


@repeatable_arithmetic()
def run(job: Job[OnRows, Features.Settings]) -> None:
    data = hdf5.read(job.inputs.rows, "data")
    step, assumption = _step(job.settings.features, data)
    steps = [*data.meta["preprocessing"], step]
    preprocessing = Preprocessing(data.meta["raw_shape"], steps)
    arrays = {
        name: _mapped(job, preprocessing, array) if name.endswith("/x") else array
        for name, array in data.arrays.items()
    }
    meta = {key: value for key, value in data.meta.items() if key != "provenance"}
    meta |= {"preprocessing": steps, "applied": len(steps), "raw_digest": digest(data)}
    meta["raw_provenance"] = data.meta["provenance"]
    job.write("data", arrays, {**meta, "assumptions": [*meta["assumptions"], assumption]})
