"""The built-in experiments and sweeps. A config's `defaults` and `experiments` go on top."""

from typing import Any

# The trapezium errs least with nodes as dense as g″^(1/3). Here g falls about as β^(-1/2), so that
# is a ladder a little flatter than geometric.
_BINARY_BETAS = [0.001, 0.004, 0.012, 0.03, 0.07, 0.15, 0.3, 0.55, 1.0]
_DEEP_BETAS = [0.002, 0.008, 0.025, 0.07, 0.18, 0.45, 1.0]
_BINARY_CHAINS = {"warmup": 60, "draws": 100}
_DEEP_CHAINS = {
    "warmup": 40,
    "draws": {"default": 60, 0.07: 50, 0.18: 40, 0.45: 40, 1.0: 40},
    "prior_draws": 100,
}


def _thesis(data: dict[str, Any], anneal_steps: int) -> dict[str, Any]:
    binary = data.get("binary", False)
    return {
        "data": {"source": "mnist", **data},
        "model": {"hidden": [20] if binary else [128, 128]},
        "prior": {"variance": 0.03},
        "methods": ["gibbs", "mfvi", "annealed"],
        "betas": _BINARY_BETAS if binary else _DEEP_BETAS,
        "hmc": _BINARY_CHAINS if binary else _DEEP_CHAINS,
        "anneal": {"steps": anneal_steps, "beta_max": 4.0, "pilot_steps": 70 if binary else 50},
    }


EXPERIMENTS: dict[str, dict[str, Any]] = {
    "digits": {
        "data": {"source": "digits"},
        "model": {"hidden": [20]},
        "prior": {"variance": 0.1},
        "methods": ["gibbs", "mfvi", "annealed"],
        "betas": [0.005, 0.015, 0.04, 0.09, 0.18, 0.33, 0.58, 1.0],
        "hmc": {"draws": 200, "warmup": 60},
        "mfvi": {"epochs": 600},
        "anneal": {"steps": 800, "paths": 2, "beta_max": 6.0},
    },
    "binary_half": _thesis({"binary": True, "train_size": 30000}, 1000),
    "binary": _thesis({"binary": True}, 800),
    "mnist14_half": _thesis({"stride": 2, "train_size": 30000}, 300),
    "mnist14": _thesis({"stride": 2}, 200),
    "mnist_half": _thesis({"train_size": 30000}, 340),
    "mnist": _thesis({}, 200),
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
