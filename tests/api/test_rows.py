"""Rows as a PyTorch user holds them."""

from collections import Counter

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn
from torch.utils import data

from gibbscert.base.errors import GibbscertError
from tests.api.zoo import X, Y, certify

pytestmark = pytest.mark.slow

PAIRS = data.TensorDataset(torch.tensor(X), torch.tensor(Y))
FORMS = {
    "tensors": (torch.tensor(X, requires_grad=True), torch.tensor(Y)),
    "one-hot labels": (X, np.eye(2)[Y]),
    "a column of labels": (X, Y[:, None].astype(float)),
    "a frame": (pd.DataFrame(X).add_prefix("x"), pd.Series(Y)),
    "a data set": (PAIRS, None),
    "a shuffling loader": (data.DataLoader(PAIRS, 50, shuffle=True, drop_last=True), None),
}


@pytest.fixture(scope="module")
def plain():
    return certify(nn.Linear(8, 2))


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_certificate_of_the_arrays(form, plain):
    result = certify(nn.Linear(8, 2), *FORMS[form])
    assert (result.certificate["n"], result.value) == (len(X), plain.value)


@pytest.mark.parametrize("dtype", [torch.int64, torch.int8, torch.bfloat16, torch.float16])
def test_rows_of_other_types_count_as_their_values(dtype):
    rows = (3 * torch.tensor(X)).to(dtype)
    result = certify(nn.Linear(8, 2), rows)
    assert result.value == certify(nn.Linear(8, 2), rows.float()).value
    assert torch.equal(result.network(rows), result.network(rows.float()))


def test_a_data_set_is_read_once():
    reads = Counter()

    class Counting(data.Dataset):
        def __len__(self):
            return len(X)

        def __getitem__(self, place):
            reads[place] += 1
            return {"pixels": X[place], "label": Y[place]}

    certify(nn.Linear(8, 2), data.DataLoader(Counting(), 7), None)
    assert reads == Counter(range(len(X)))


@pytest.mark.parametrize(
    "sampler",
    [
        data.WeightedRandomSampler(1.0 + Y, len(Y)),
        data.RandomSampler(PAIRS, replacement=True),
        data.RandomSampler(PAIRS, num_samples=500),
        data.SubsetRandomSampler([*range(100), 3]),
    ],
)
def test_a_sampler_that_weights_or_repeats_is_refused(sampler):
    with pytest.raises(GibbscertError, match="each row once"):
        certify(nn.Linear(8, 2), data.DataLoader(PAIRS, sampler=sampler), None)


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_a_missing_label_is_no_class(missing):
    labels = pd.Series([missing, *np.array(["no", "yes"])[Y[1:]]], dtype=object)
    with pytest.raises(GibbscertError, match=r"y\[0\]"):
        certify(nn.Linear(8, 3), X, labels)


def test_images_work_with_their_channels_first_or_last():
    last = np.random.default_rng(0).integers(256, size=(120, 6, 6, 3), dtype=np.uint8) / 255
    first = np.moveaxis(last, -1, 1)
    model = nn.Sequential(nn.Conv2d(3, 2, 6), nn.Flatten())
    a, b = certify(model, last), certify(model, first)
    assert a.value == pytest.approx(b.value)
    for network in (a.network, b.network):
        assert torch.allclose(network(last), network(first), atol=1e-5)
    with pytest.warns(UserWarning, match="another scale"):
        a.network(255 * last)


@pytest.mark.parametrize(
    "repeating",
    [
        data.ConcatDataset([PAIRS, data.Subset(PAIRS, [-1])]),
        data.Subset(data.Subset(PAIRS, [*range(20)] * 5), range(60)),
    ],
)
def test_repeats_are_refused_however_deep(repeating):
    with pytest.raises(GibbscertError, match="each row once"):
        certify(nn.Linear(8, 2), repeating, None)


def test_joined_parts_and_frames_with_repeated_names_are_taken_whole(plain):
    halves = [data.Subset(PAIRS, range(50)), data.Subset(PAIRS, range(50, 120))]
    assert certify(nn.Linear(8, 2), data.ConcatDataset(halves), None).value == plain.value
    frame = pd.concat([pd.DataFrame(X[:, :4]), pd.DataFrame(X[:, 4:])], axis=1)
    result = certify(nn.Linear(8, 2), frame)
    assert result.value == plain.value
    assert torch.equal(result.network(frame), plain.network(X))
