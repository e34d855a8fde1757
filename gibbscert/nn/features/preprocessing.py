"""All the steps from raw rows to a network's inputs, feature maps and encoders included."""

from gibbscert.nn.features.encoders import encoded
from gibbscert.nn.features.orientations import orientations
from gibbscert.nn.features.scaling import STEPS, Scaling


class Preprocessing(Scaling):
    """features.h5 holds its results, so the samplers' code does not depend on it."""

    known = STEPS | {"orientations": orientations, "encoder": encoded}
