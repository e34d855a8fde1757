"""All the steps from raw rows to a network's inputs, feature maps and encoders included."""

from gibbscert.features.encoders import encoded
from gibbscert.features.orientations import orientations
from gibbscert.features.scaling import STEPS, Scaling


class Preprocessing(Scaling):
    """features.h5 holds its results, so the samplers' code does not depend on it."""

    known = STEPS | {"orientations": orientations, "encoder": encoded}
