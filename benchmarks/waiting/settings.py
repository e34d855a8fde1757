"""How the peers are run. Apart from them, since JAX may be imported only on a worker's own core."""

from typing import NamedTuple

NAMES = ("BlackJAX HMC", "BlackJAX adjusted MCLMC")
CHAINS, WARMUP, JITTER, ACCEPTANCE = 4, 24, 0.2, 0.75
UNIT, ESTIMATORS = "unit", ("welford_diag", "fisher_diag")  # by their names in BlackJAX
GROWTH = 4  # gradients by which each trajectory outlasts the one before, up to its full length


class Setting(NamedTuple):
    length: int  # gradients in a trajectory
    mass: str  # UNIT, which is the prior's precision, or one of ESTIMATORS
