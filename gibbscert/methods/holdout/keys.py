"""Declare the config keys of the hold-out method."""

from gibbscert.config.schema import Training
from gibbscert.config.values import Section


class HoldoutKeys(Section):
    holdout: Training = Training()


KEYS = HoldoutKeys
