"""Small problems that several tests share."""

import os
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import yaml
from PIL import Image

from gibbscert.config.resolve import merged, resolve
from gibbscert.config.schema import DataKeys
from gibbscert.methods.shared.own_files import load_own
from gibbscert.nn.compute.energies import make_risk
from gibbscert.nn.compute.potential import NetworkPotential
from gibbscert.nn.cross_entropy import BoundedLoss
from gibbscert.nn.layout import Layout
from gibbscert.nn.networks import Network
from gibbscert.nn.prior import Prior, fresh_mean, layer_scales
from gibbscert.run.pipeline import Pipeline
from gibbscert.sampling import convergence
from gibbscert.sampling.potential import Energy, Force, Potential

ROOT = Path(__file__).parent.parent
SCRIPTS = [
    ".".join(file.relative_to(ROOT).with_suffix("").parts)
    for file in sorted(ROOT.glob("gibbscert/**/*.py"))
    if "\ndef run(job: " in file.read_text()
]
SMALL = {
    "data": {"train_size": 300},
    "model": {"hidden": [6]},
    "betas": [0.2, 1.0],
    "hmc": {"draws": 24, "prior_draws": 24, "warmup": 12, "steps": 4},
    "free_energy": {"steps": 40, "pilot_steps": 8},
    "mfvi": {"epochs": 20, "draws": 30, "kl_weights": [1, 0.2]},
    "anneal": {"steps": 40, "pilot_steps": 12, "paths": 2, "checkpoints": 4},
}


def pipeline(folder, changes=None, top=None, **options):
    """`digits` at a small size, with data.h5 written."""
    config = resolve({"experiments": {"digits": merged(SMALL, changes or {})}, **(top or {})})
    result = Pipeline(config.run("digits"), "digits", folder, **{"device": "cpu", **options})
    result.data()
    return result


TINY = {
    "model": {"hidden": [3]},
    "prior": {"variance": 1.0},
    "anneal": {"steps": 12, "pilot_steps": 8, "checkpoints": 3},
    "holdout": {"steps": 80, "penalty": [0.1]},
}


def patients(rows=240, groups=80):
    """A table with a skewed column, rare categories, empty cells, and a class of about a tenth."""
    generator = np.random.default_rng(0)
    level = generator.standard_normal(rows)
    frame = pd.DataFrame(
        {
            "patient": [f"p{k % groups}" for k in range(rows)],
            "dose": np.exp(2 * level).round(4),
            "age": np.where(np.arange(rows) % 7, generator.integers(20, 80, rows), np.nan),
            "ward": generator.choice(list("abcdefghijklmnopqrst"), rows),
        }
    )
    return frame.assign(outcome=np.where(level > 1.2, "ill", "well"))


WORDS = ["win", "cash", "prize", "free", "now", "see", "you", "at", "home", "later"]


def own_rows(path, **keys):
    return load_own(DataKeys(train=str(path), **keys), 0)


def messages(rows):
    """Spam takes its words from the first half of WORDS."""
    generator, spam = np.random.default_rng(0), np.arange(rows) % 2
    texts = [" ".join(generator.choice(WORDS[:5] if k else WORDS[5:], 8 + k)) for k in spam]
    return pd.DataFrame({"type": np.where(spam, "spam", "ham"), "text": texts})


def picture_folder(folder, count):
    """Dark and light noise, in several sizes, formats and modes."""
    generator = np.random.default_rng(0)
    for k in range(count):
        own = folder / ("light" if k % 2 else "dark")
        own.mkdir(parents=True, exist_ok=True)
        noise = generator.integers(100, size=(10 + k % 7, 12, 3), dtype=np.uint8) + 150 * (k % 2)
        picture = Image.fromarray(noise).convert("L" if k % 5 else "RGB")
        picture.save(own / f"{k}.{('png', 'jpg', 'bmp')[k % 3]}")
    return folder


def table_pipeline(folder, frame, changes=None, **options):
    """Both methods that deliver a network, at a tiny size, with data.h5 written."""
    folder.mkdir(parents=True, exist_ok=True)
    frame.to_csv(folder / "t.csv", index=False)
    data = {"train": str(folder / "t.csv"), "label": "outcome", "drop": ["patient"]}
    data["independent"] = True  # `patients` draws every row on its own
    own = merged(TINY, {"data": data, "methods": ["annealed", "holdout"]}, changes or {})
    run = resolve({"experiments": {"t": own}}).run("t")
    result = Pipeline(run, "t", folder, **{"device": "cpu", **options})
    result.data()
    return result


class Formula(Potential):
    """A subclass gives U and its gradient, as `formula(z)`."""

    def energy(self, z):
        return Energy(self.formula(z)[0], z)

    def force(self, z, ramp=None):
        return Force(*self.formula(z))


class Quadratic(Formula):
    """U = Σ h·(z - c)²/2, for which everything has a closed form."""

    def __init__(self, h=(40.0, 5.0, 0.5), c=(1.0, -0.5, 2.0)):
        self.h, self.c = torch.tensor(h).double(), torch.tensor(c).double()
        self.scale = torch.ones_like(self.h)

    def formula(self, z):
        return (self.h * (z - self.c) ** 2).sum(1) / 2, self.h * (z - self.c)

    def curvature(self, z):
        return self.h.expand_as(z)

    def g(self, beta):
        precision = 1 + beta * self.h
        return float((self.h * (1 / precision + (self.c / precision) ** 2)).sum() / 2)

    def free_energy(self):
        return float(((1 + self.h).log() + self.h * self.c**2 / (1 + self.h)).sum() / 2)


class Halved(Quadratic):
    """Its halves pull towards other centres and with other strengths, and average to the whole."""

    def halves(self):
        tilt, shift = torch.tensor([0.3, -0.6, 0.5]).double(), torch.tensor([2, 1, -1.0]).double()
        strengths = [self.h * (1 + sign * tilt) for sign in (1, -1)]
        pairs = zip(strengths, (shift, -shift), strict=True)
        return [Quadratic(h.tolist(), (self.c + pull / h).tolist()) for h, pull in pairs]


def network_potential(rows=12, inputs=2, hidden=(2,), variance=0.5, conv=None, fast=False):
    generator = np.random.default_rng(0)
    shape = inputs if conv else (inputs,)
    x = torch.tensor(generator.standard_normal((rows, *shape))).float()
    y = (x.flatten(1)[:, 0] > 0).long()
    layout = Layout(Network(shape, 2, hidden, conv=conv))
    prior = Prior(fresh_mean(layout, generator), layer_scales(layout, variance))
    risk = make_risk(layout, BoundedLoss(), x, y, 2)
    return NetworkPotential(risk, prior, 1.0, fast=fast)


def assert_mean(draws, expected, sigmas=4.5):
    """Within the Monte Carlo error, for independent draws or for [chains, draws]."""
    draws = np.asarray(draws)
    size = convergence.ess(draws) if draws.ndim == 2 else draws.size
    assert abs(draws.mean() - expected) < sigmas * convergence.mcse(draws, size)


def command(*arguments, cwd, check=True, env=None):
    """Run `python -m ...`; stdout and stderr come back together."""
    result = subprocess.run(
        [sys.executable, "-m", *map(str, arguments)],
        cwd=cwd,
        env={**os.environ, **(env or {})},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
    )
    assert not check or result.returncode == 0, result.stdout[-4000:]
    return result


def snakemake(folder, config, *arguments, snakefile=ROOT / "Snakefile", **options):
    (folder / "test.yaml").write_text(yaml.safe_dump(config))
    flags = "--snakefile", snakefile, "--configfile", "test.yaml", "--cores", 2
    return command("snakemake", *flags, *arguments, cwd=folder, **options)


def planned(result):
    """The first output of each job that Snakemake printed, without `results/`."""
    return set(re.findall(r"^\s+output: results/([^,\s]+)", result.stdout, re.MULTILINE))


def how_to(*names):
    """Return the text of the manual's how-to pages with these names."""
    return "".join((ROOT / "docs" / "how-to" / f"{name}.md").read_text() for name in names)


def screening_table(found, missed, false_alarms, cleared, start=0):
    """Return shuffled labels and predictions with these four counts, a site and an input."""
    counts = [found, missed, false_alarms, cleared]
    rows = pd.DataFrame(
        {
            "label": np.repeat(["ill", "ill", "well", "well"], counts),
            "prediction": np.repeat(["ill", "well", "ill", "well"], counts),
        }
    ).sample(frac=1, random_state=0)
    place = np.arange(len(rows))
    return rows.assign(site=np.where(place % 2, "north", "south"), size=start + place * 7919 % 1009)
