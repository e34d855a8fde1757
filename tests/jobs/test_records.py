"""A checkpoint gives back the tensors that it recorded, and does not keep the small ones alive."""

import weakref

import numpy as np
import pytest
import torch

from gibbscert.jobs.checkpoints import Checkpoint
from gibbscert.jobs.devices import held, stacked


@pytest.mark.parametrize("dtype", [torch.bool, torch.int64, torch.float32, torch.float64])
@pytest.mark.parametrize("shape", [(), (1,), (4,), (4, 3)])
def test_records_keep_their_values_and_type_and_free_small_tensors(tmp_path, shape, dtype):
    checkpoint = Checkpoint(tmp_path, "job", hold=held, stack=stacked)
    series = torch.randn(5, *shape, generator=torch.Generator().manual_seed(0)).mul(9).to(dtype)
    storages = []
    for step in range(5):
        entry = series[step].clone()
        storages.append(weakref.ref(entry.untyped_storage()))
        checkpoint.record({"loss": entry})
        del entry
    assert [storage() is None for storage in storages] == 5 * [len(shape) < 2]
    checkpoint.save(lambda: ({}, {}))
    np.testing.assert_array_equal(checkpoint.records()["loss"], series.numpy(), strict=True)


@pytest.mark.parametrize("shape", [(), (4,)])
def test_a_record_on_another_device_is_not_read_back(shape):
    entry = torch.empty(shape, device="meta")
    assert held(entry) is entry
