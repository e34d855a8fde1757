"""Which methods run, and whose network is used, for each way of asking for a certificate."""

import pytest

from gibbscert import CertifiedClassifier, CertifiedRegressor
from gibbscert.cli.arguments import command_parser
from gibbscert.config.delivery import COMMAND, ESTIMATOR, FUNCTION
from gibbscert.config.guarantees import Asked
from gibbscert.config.resolve import resolve
from gibbscert.run.requests import NAME, config_of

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
    config = config_of(caller, keys, 0, 0.05, "cpu") if caller else {"experiments": {NAME: keys}}
    experiment = resolve(config).run(NAME).experiment
    assert (experiment.methods, experiment.deliver) == (methods.split(), deliver)


def test_each_guarantee_is_a_flag_of_both_commands_and_an_argument_of_an_estimator():
    for command in ("certify", "audit"):
        flags = vars(command_parser().parse_args([command, "t.csv", "--out", "out"]))
        assert Asked.model_fields.keys() <= flags.keys()
    arguments = CertifiedClassifier().get_params() | CertifiedRegressor().get_params()
    assert Asked.model_fields.keys() - arguments.keys() == {"regression"}
