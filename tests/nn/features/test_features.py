import math

import numpy as np
import pytest
import torch
import yaml

import gibbscert
from gibbscert.base import hdf5
from gibbscert.config.resolve import resolve
from gibbscert.config.schema import FeatureKeys
from gibbscert.methods.verification.verify import verify
from gibbscert.nn.features.orientations import deskewed, orientations, resized
from tests.support import ROOT, pipeline, planned, snakemake

RECORDS = yaml.safe_load((ROOT / "config/records.yaml").read_text())


@pytest.mark.parametrize(
    "options", [{}, {"deskew": True, "resize": True, "signed": False, "intensity": True}]
)
def test_an_image_is_mapped_on_its_own(options):
    features, images = (
        FeatureKeys(**options),
        torch.tensor(np.random.default_rng(0).random((5, 12, 10))),
    )
    images[4] = 0
    together = orientations(images, features.model_dump())
    torch.testing.assert_close(together[1:2], orientations(images[1:2], features.model_dump()))
    assert together.shape == (5, features.size)
    assert together.norm(dim=1).tolist() == pytest.approx([1, 1, 1, 1, 0])


@pytest.mark.parametrize("direction", range(8))
def test_a_ramp_falls_in_the_bin_of_its_direction(direction):
    angle, place = direction * math.pi / 4, torch.arange(31.0).double()
    ramp = place[:, None] * math.sin(angle) + place * math.cos(angle)
    assert orientations(ramp[None], FeatureKeys(bins=8, grid=1).model_dump()).argmax() == direction


@pytest.mark.parametrize(("height", "width"), [(0.2, 0.14), (0.1, 0.07), (0.2, 0.05)])
def test_resizing_gives_one_height_and_goes_halfway_to_the_usual_width(height, width):
    places = torch.linspace(-1, 1, 201)
    down, across = (  # boxes with those standard deviations, off the centre
        ((places - centre).abs() < 3**0.5 * sd).float()
        for centre, sd in ((0.2, height), (-0.3, width))
    )
    [[image]] = resized((down[:, None] * across)[None, None])
    found = [(image.sum(axis) @ places**2 / image.sum()).sqrt() for axis in (1, 0)]
    assert found == pytest.approx([0.42, 0.42 * (0.7 * width / height) ** 0.5], rel=0.03)
    assert resized(torch.zeros(1, 1, 8, 8)).eq(0).all()


def test_deskewing_stands_a_slanted_stroke_upright():
    image = torch.zeros(1, 1, 21, 21).double()
    image[0, 0, range(6, 15), range(3, 12)] = 1
    assert float(deskewed(image)[0, 0, 6:15, 10].sum()) == pytest.approx(9)


def test_the_loaded_network_includes_the_features(tmp_path):
    changes = {
        "data": {"pixels": "unit"},
        "features": {"grid": 3, "bins": 6},
        "methods": ["annealed"],
    }
    section = pipeline(tmp_path, changes).certificate()["methods"]["annealed"]
    data = hdf5.read(tmp_path / "data.h5", "data")
    predicted = gibbscert.load(tmp_path)(torch.tensor(data["train/x"])).argmax(1).numpy()
    assert (predicted != data["train/y"]).mean() == pytest.approx(section["train"]["zero_one"])
    assert verify(tmp_path) == []


@pytest.mark.parametrize("name", RECORDS["run"])
def test_each_record_lies_in_its_grid_and_pays_for_it_twice(name):
    grid = yaml.safe_load((ROOT / "benchmarks/records_grid.yaml").read_text())[name]
    experiment = resolve(RECORDS).run(name).experiment
    assert experiment.candidates == math.prod(map(len, grid.values())) ** 2
    assert (experiment.data.pixels, experiment.data.train_size) == ("unit", None)
    for key, allowed in grid.items():
        if key.startswith("fixed."):
            continue
        value = experiment
        for part in key.split("."):
            value = value[int(part)] if part.isdigit() else getattr(value, part)
        assert value in allowed, key


@pytest.mark.slow
def test_features_are_a_stage_of_their_own(tmp_path):
    jobs = planned(snakemake(tmp_path, RECORDS, "-n"))
    assert "mnist_features/features.h5" in jobs
    assert "mnist_cnn/features.h5" not in jobs
