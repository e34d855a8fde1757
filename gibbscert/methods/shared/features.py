"""Write features.h5: data.h5 with all its preprocessing and a feature map applied.

Later jobs then need not repeat those. The file has the format of data.h5.
"""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor

from gibbscert.base import hdf5
from gibbscert.base.errors import GibbscertError, first_line
from gibbscert.config import schema
from gibbscert.data.texts import TEXT
from gibbscert.jobs.devices import DeviceError, choose_device, device_name, on_device
from gibbscert.jobs.job import Job, digest
from gibbscert.jobs.progress import Progress
from gibbscert.methods.shared.spec import Features, OnRows
from gibbscert.nn.features import preprocessing as encoders
from gibbscert.nn.features.preprocessing import Preprocessing

FIXED = "The feature map was fixed without these rows; it carries prior knowledge of images."
UNSEEN = (
    "The encoder {!r} never saw these rows. For public data nobody can check that, since it may "
    "have been among what the encoder was trained on."
)
BLOCK_ROWS = 250


def _require_pixels(data: hdf5.Artifact) -> None:
    """Raise an error unless the first images lie in [0, 1] after preprocessing, as an encoder
    needs."""
    so_far = Preprocessing(data.meta["raw_shape"], data.meta["preprocessing"])
    pixels = so_far(torch.from_numpy(data["train/x"][:BLOCK_ROWS]))
    if pixels.min() < 0 or pixels.max() > 1:
        raise GibbscertError(
            "An encoder takes pixels from black to white. Store the images as bytes and leave "
            "data.scale as it is, or as numbers from 0 to 1 with data.scale: none."
        )


def _step(features: schema.FeatureKeys, data: hdf5.Artifact) -> tuple[dict[str, Any], str]:
    """Return the preprocessing step of the feature map, and the assumption that it brings."""
    if features.name is None:
        return features.as_json(), FIXED
    reads = "text" if TEXT in data.meta["preprocessing"] else "images"
    if reads == "images" and len(data.meta["raw_shape"]) > 1:
        _require_pixels(data)
    step = encoders.step_for(features.name, features.revision, reads)
    return step, UNSEEN.format(features.name)


def _on(device: torch.device, preprocessing: Preprocessing, rows: Tensor) -> Tensor:
    """Return the rows' features, computed on `device`, and in halves if they do not fit a GPU."""
    try:
        features: Tensor = preprocessing(rows.to(device))
        return features.cpu()
    except torch.OutOfMemoryError:
        if len(rows) == 1:
            raise
    except (RuntimeError, GibbscertError) as error:
        if device.type == "cpu":
            raise
        raise DeviceError(f"The encoder fails on the GPU ({first_line(error)}).") from None
    return torch.cat([_on(device, preprocessing, half) for half in rows.chunk(2)])


def _mapped(
    job: Job[OnRows, Features.Settings], preprocessing: Preprocessing, x: np.ndarray
) -> np.ndarray:
    """Return the features of `x`. Threads take whole blocks, so their number changes no result."""
    device = choose_device(job.device)
    mapped = partial(_on, device, preprocessing)
    first, *rest = torch.from_numpy(x).split(BLOCK_ROWS)
    progress, done = Progress(str(job.output), 1 + len(rest), 0), [mapped(first)]
    with ThreadPoolExecutor(job.threads, initializer=torch.set_num_threads, initargs=(1,)) as pool:
        # A new thread would take the machine's first GPU, and not the job's.
        for block in (pool.map if device.type == "cpu" else map)(mapped, rest):
            done.append(block)
            progress.update(len(done))
    return torch.cat(done).numpy()


@on_device
def _write(job: Job[OnRows, Features.Settings]) -> None:
    """Add the feature map to the preprocessing steps, apply them all to every part of the rows, and
    write features.h5."""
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
    meta["assumptions"] = [*meta["assumptions"], assumption]
    job.write("data", arrays, meta, device_name(choose_device(job.device)))


def run(job: Job[OnRows, Features.Settings]) -> None:
    """Write the features. Only an encoder is worth a GPU, so other maps run on the CPU."""
    _write(job if job.settings.features.name else replace(job, device="cpu"))
