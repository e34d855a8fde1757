"""Which methods run, and whose network is used, for each way of asking for a certificate."""

import pytest

from gibbscert.config.delivery import COMMAND, ESTIMATOR, FUNCTION
from gibbscert.config.resolve import resolve
from gibbscert.run.requests import with_delivery

GROUPED = {"data": {"train": "t.csv", "group": "patient"}}


@pytest.mark.parametrize(
    ("caller", "given", "methods", "deliver"),
    [
        (COMMAND, {}, "annealed holdout", "best"),
        (COMMAND, {"methods": ["holdout"]}, "holdout", "holdout"),
        (COMMAND, {"methods": ["annealed"]}, "annealed", "annealed"),
        (COMMAND, {"methods": ["mfvi"]}, "annealed mfvi", "annealed"),
        (COMMAND, {"methods": ["mfvi", "holdout"]}, "annealed mfvi holdout", "best"),
        (COMMAND, {"methods": "holdout", "deliver": "annealed"}, "annealed holdout", "annealed"),
        (COMMAND, {"deliver": "annealed"}, "annealed holdout", "annealed"),
        (COMMAND, {"positive": "ill"}, "holdout", "holdout"),
        (COMMAND, GROUPED, "annealed holdout", "holdout"),
        (FUNCTION, {}, "annealed", "annealed"),
        (FUNCTION, GROUPED, "annealed", "annealed"),
        (FUNCTION, {"methods": ["holdout"]}, "annealed holdout", "annealed"),
        (FUNCTION, {"deliver": "holdout"}, "annealed holdout", "holdout"),
        (FUNCTION, {"coverage": 0.9}, "holdout", "holdout"),
        (ESTIMATOR, {}, "annealed holdout", "best"),
        (ESTIMATOR, GROUPED, "holdout", "holdout"),
        (ESTIMATOR, {"deliver": "annealed"}, "annealed", "annealed"),
        (ESTIMATOR, {"methods": ["mfvi"], "positive": "ill"}, "mfvi holdout", "holdout"),
        (None, {}, "annealed", "annealed"),
        (None, {"methods": ["gibbs"]}, "gibbs", "annealed"),
        (None, {"positive": "ill"}, "holdout", "holdout"),
        (None, {"positive": "ill", "methods": ["mfvi"]}, "mfvi holdout", "holdout"),
        (None, {"tolerance": 2, "methods": ["annealed"]}, "annealed", "annealed"),
    ],
)
def test_the_methods_and_the_delivery(caller, given, methods, deliver):
    """Without a caller, the keys are those of a workflow's config."""
    keys = {"data": {"train": "t.csv"}, **given}
    keys = with_delivery(caller, keys) if caller else keys
    experiment = resolve({"experiments": {"t": keys}}).run("t").experiment
    assert (experiment.methods, experiment.deliver) == (methods.split(), deliver)
