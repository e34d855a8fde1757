"""Declare the config keys of the hold-out method."""

from gibbscert.config.schema import Training
from gibbscert.config.values import Section, setting


class HoldoutKeys(Section):
    holdout: Training = setting(Training(), "How the hold-out method trains its network.")


KEYS = HoldoutKeys
