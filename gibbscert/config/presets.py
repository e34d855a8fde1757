"""The built-in experiments and sweeps. A config's `defaults` and `experiments` go on top."""

from typing import Any

_BINARY_BETAS = [0.001, 0.004, 0.015, 0.05, 0.1, 0.2, 0.35, 0.6, 1.0]
_DEEP_BETAS = [0.003, 0.015, 0.06, 0.2, 0.5, 1.0]


def _thesis(data: dict[str, Any], anneal_steps: int) -> dict[str, Any]:
    binary = data.get("binary", False)
    return {
        "data": {"source": "mnist", **data},
        "model": {"hidden": [20] if binary else [128, 128]},
        "prior": {"variance": 0.03},
        "methods": ["gibbs", "mfvi", "annealed"],
        "betas": _BINARY_BETAS if binary else _DEEP_BETAS,
        "hmc": (
            {
                "warmup": 60,
                "draws": {"default": 100, 0.1: 150, 0.2: 150, 0.35: 200, 0.6: 200, 1: 300},
            }
            if binary
            else {"warmup": 50, "draws": 24, "steps": 5, "prior_draws": 100}
        ),
        "anneal": {"steps": anneal_steps, "beta_max": 4.0, "pilot_steps": 80},
    }


EXPERIMENTS: dict[str, dict[str, Any]] = {
    "digits": {
        "data": {"source": "digits"},
        "model": {"hidden": [20]},
        "prior": {"variance": 0.1},
        "methods": ["gibbs", "mfvi", "annealed"],
        "betas": [0.015, 0.04, 0.09, 0.18, 0.3, 0.45, 0.7, 1.0],
        "hmc": {"draws": 200, "warmup": 60},
        "mfvi": {"epochs": 600},
        "anneal": {"steps": 800, "paths": 2, "beta_max": 6.0},
    },
    "binary_half": _thesis({"binary": True, "train_size": 30000}, 1000),
    "binary": _thesis({"binary": True}, 800),
    "mnist14_half": _thesis({"stride": 2, "train_size": 30000}, 800),
    "mnist14": _thesis({"stride": 2}, 550),
    "mnist_half": _thesis({"train_size": 30000}, 900),
    "mnist": _thesis({}, 550),
}

_SHORT_CHAIN = {"chains": 1, "warmup": 30, "draws": 30}
_PLAIN = {"sampler": "leapfrog", "steps": 25, "jitter": 0.0, "persistence": 0.0}
SWEEPS: dict[str, dict[str, Any]] = {
    "prior_variance": {
        "experiment": "binary_half",
        "key": "prior.variance",
        "values": [round(0.03 + k * 0.97 / 9, 3) for k in range(10)],
        "measure": "chains",
        "overrides": {"hmc": {**_SHORT_CHAIN, "warmup": 130}},  # wide priors anneal slowly
    },
    "step_size": {
        "experiment": "binary_half",
        "key": "hmc.step_size",
        "values": [round(0.003 + k * 0.007 / 9, 5) for k in range(10)],
        "measure": "chains",
        "overrides": {"hmc": {**_SHORT_CHAIN, **_PLAIN}},
    },
}
