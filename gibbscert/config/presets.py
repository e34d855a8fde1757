"""The built-in experiments and sweeps. A config's `defaults` and `experiments` go on top."""

from typing import Any

# The trapezium errs least with nodes as dense as g″^(1/3). Here g falls about as β^(-1/2), so that
# is a ladder a little flatter than geometric.
_SHALLOW = {
    "model": {"hidden": [20]},
    "betas": [0.001, 0.004, 0.012, 0.03, 0.07, 0.15, 0.3, 0.55, 1.0],
    # At β = 1 about 18 draws are worth one. 100 draws leave an ESS near the least that passes.
    "hmc": {"warmup": 60, "draws": {"default": 100, 0.3: 150, 0.55: 250, 1.0: 400}},
}
_SHALLOW_ON_ALL_ROWS = {  # after a short warm-up, the loss at β = 1 goes on falling for 300 draws
    **_SHALLOW,
    "hmc": {
        "warmup": 300,
        "warmup_friction": 0.05,
        "draws": {"default": 100, 0.15: 200, 0.3: 200, 0.55: 200, 1.0: 300},
        "prior_draws": 100,
    },
}
_DEEP = {
    "model": {"hidden": [128, 128]},
    "betas": [0.002, 0.008, 0.025, 0.07, 0.18, 0.45, 1.0],
    "hmc": {
        "warmup": 40,
        "draws": {"default": 60, 0.18: 80, 0.45: 100, 1.0: 120},
        "prior_draws": 100,
    },
}
_DEEP_ON_ALL_ROWS = {  # a gradient costs twice as much, so there are fewer nodes
    **_DEEP,
    "betas": [0.001, 0.005, 0.025, 0.1, 0.35, 1.0],
    "hmc": {"warmup": 40, "draws": {"default": 60, 0.35: 80, 1.0: 120}, "prior_draws": 100},
}


def _thesis(network: dict[str, Any], anneal_steps: int, **data: Any) -> dict[str, Any]:
    pilot_steps = 70 if network["model"] == _SHALLOW["model"] else 50
    return {
        "data": {"source": "mnist", **data},
        "prior": {"variance": 0.03},
        "methods": ["gibbs", "mfvi", "annealed"],
        "anneal": {"steps": anneal_steps, "beta_max": 4.0, "pilot_steps": pilot_steps},
        **network,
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
    "binary_half": _thesis(_SHALLOW, 1000, binary=True, train_size=30000),
    "binary": _thesis(_SHALLOW_ON_ALL_ROWS, 800, binary=True),
    "mnist14_half": _thesis(_DEEP, 300, stride=2, train_size=30000),
    "mnist14": _thesis(_DEEP_ON_ALL_ROWS, 200, stride=2),
    "mnist_half": _thesis(_DEEP, 340, train_size=30000),
    "mnist": _thesis(_DEEP_ON_ALL_ROWS, 200),
}

_FOR_WIDE_PRIORS = {  # their chains have slow directions, along which momentum has to last
    "warmup": 400,
    "warmup_annealing": 0.97,
    "warmup_friction": 0.04,
    "trajectory": 4.0,
    "draws": 300,
}
_PLAIN = {"sampler": "leapfrog", "trajectory": 0.25, "jitter": 0.0, "persistence": 0.0}
SWEEPS: dict[str, dict[str, Any]] = {
    "prior_variance": {
        "experiment": "binary_half",
        "key": "prior.variance",
        "values": [round(0.03 + k * 0.97 / 9, 3) for k in range(10)],
        "measure": "chains",
        "overrides": {"hmc": {"chains": 2, **_FOR_WIDE_PRIORS}},
    },
    "step_size": {
        "experiment": "binary_half",
        "key": "hmc.step_size",
        "values": [round(0.003 + k * 0.007 / 9, 5) for k in range(10)],
        "measure": "chains",
        "overrides": {"hmc": {"chains": 2, "draws": 200, **_PLAIN}},
    },
}
