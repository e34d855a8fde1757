"""Define the built-in experiments and sweeps, which a config may override."""

from typing import Any

# The mean potential g(β) is integrated by the trapezium rule, whose error is least if the density
# of the βs follows g″^(1/3). As g falls about like β^(-1/2), they grow a little slower than
# geometrically.
_SHALLOW = {
    "model": {"hidden": [20]},
    "betas": [0.001, 0.004, 0.012, 0.03, 0.07, 0.15, 0.3, 0.55, 1.0],
    "hmc": {
        "warmup": 85,
        "warmup_annealing": 0.6,  # the other transitions settle the step size, which takes about 30
        "draws": {"default": 100, 0.07: 200, 0.15: 300, 0.3: 300, 0.55: 400},
    },
}
_SHALLOW_ON_ALL_ROWS = {  # after a short warm-up, the loss at β = 1 goes on falling for 300 draws
    **_SHALLOW,
    "hmc": {
        "warmup": 300,
        "warmup_friction": 0.05,
        "draws": {"default": 100, 0.03: 150, 0.07: 250, 0.15: 250, 0.3: 300, 0.55: 500},
        "prior_draws": 100,
    },
}
_DEEP = {
    "model": {"hidden": [128, 128]},
    "betas": [0.002, 0.008, 0.025, 0.07, 0.18, 0.45, 1.0],
    "hmc": {"warmup": 40, "draws": {"default": 60, 0.18: 80, 0.45: 100}, "prior_draws": 100},
}
_DEEP_ON_ALL_ROWS = {  # a gradient costs twice as much, so there are fewer nodes
    **_DEEP,
    "betas": [0.001, 0.005, 0.025, 0.1, 0.35, 1.0],
    "hmc": {"warmup": 40, "draws": {"default": 60, 0.35: 80}, "prior_draws": 100},
}


def _thesis(network: dict[str, Any], draws: int, anneal_steps: int, **data: Any) -> dict[str, Any]:
    """Return one of the thesis's experiments, with `draws` in each of the four chains at β = 1.

    The whole posterior's certificate needs an effective sample size of about 300 there, of the
    loss and of the error rate. One effective draw has taken 6 to 11 draws on the binary
    experiments, 4 to 6 on mnist14_half, mnist14 and mnist_half, and 6 to 12 on mnist.
    """
    hmc = network["hmc"] | {"draws": network["hmc"]["draws"] | {1.0: draws}}
    pilot_steps = 70 if network["model"] == _SHALLOW["model"] else 50
    return {
        "data": {"source": "mnist", **data},
        "prior": {"variance": 0.03},
        "methods": ["gibbs", "mfvi", "annealed"],
        "anneal": {"steps": anneal_steps, "beta_max": 4.0, "pilot_steps": pilot_steps},
        **network,
        "hmc": hmc,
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
    "binary_half": _thesis(_SHALLOW, 1500, 1000, binary=True, train_size=30000),
    "binary": _thesis(_SHALLOW_ON_ALL_ROWS, 2400, 800, binary=True),
    "mnist14_half": _thesis(_DEEP, 600, 300, stride=2, train_size=30000),
    "mnist14": _thesis(_DEEP_ON_ALL_ROWS, 600, 200, stride=2),
    "mnist_half": _thesis(_DEEP, 600, 340, train_size=30000),
    "mnist": _thesis(_DEEP_ON_ALL_ROWS, 880, 200),
}

_FOR_WIDE_PRIORS = {  # their chains have slow directions, along which momentum has to last
    "warmup": 450,
    "warmup_annealing": 0.86,  # two chains need the other 60 transitions to settle the step size
    "warmup_friction": 0.04,
    "trajectory": 4.0,
    "draws": 600,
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
