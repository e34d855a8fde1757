"""What a certificate of format 2 said, where today's stages say otherwise.

Its pilot has no shares of δ and its paths no errors by class, which the stages see for themselves.
"""

from typing import Any

from gibbscert.stages.assumptions import TUNED

TUNED_THEN = (
    "gibbscert's defaults count as fixed in advance. They were tuned on its built-in data sets "
    "(MNIST, Fashion-MNIST and digits), and on those that tuning is not paid for."
)


def downgrade(made: Any) -> None:
    for holder in (made, *made["certificates"]):
        holder["assumptions"] = [TUNED_THEN if s == TUNED else s for s in holder["assumptions"]]
