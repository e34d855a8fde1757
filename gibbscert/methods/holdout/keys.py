"""Declare the config keys of the hold-out method."""

from gibbscert.config.schema import Training
from gibbscert.config.values import Section


class Keys(Section):
    holdout: Training = Training()
