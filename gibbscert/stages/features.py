"""features.h5: data.h5 with all its preprocessing and a feature map applied, so that later jobs
need not repeat them. It has the format of data.h5."""

import torch

from gibbscert.artifacts import hdf5
from gibbscert.models.precision import repeatable_arithmetic
from gibbscert.models.preprocessing import Preprocessing
from gibbscert.runtime.job import Job, digest
from gibbscert.stages.spec import Features, OnRows

FIXED = "The feature map was fixed without these rows; it carries prior knowledge of images."


@repeatable_arithmetic()
def run(job: Job[OnRows, Features.Settings]) -> None:
    data = hdf5.read(job.inputs.rows, "data")
    steps = [*data.meta["preprocessing"], job.settings.features.as_json()]
    preprocessing = Preprocessing(data.meta["raw_shape"], steps)
    arrays = {
        name: preprocessing(torch.from_numpy(array)).numpy() if name.endswith("/x") else array
        for name, array in data.arrays.items()
    }
    meta = {key: value for key, value in data.meta.items() if key != "provenance"}
    meta |= {"preprocessing": steps, "applied": len(steps), "raw_digest": digest(data)}
    meta["raw_provenance"] = data.meta["provenance"]
    job.write("data", arrays, {**meta, "assumptions": [*meta["assumptions"], FIXED]})
