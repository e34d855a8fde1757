"""What a certificate of format 3 or before said, where today's stages say otherwise."""

from typing import Any

from gibbscert.stages.assumptions import ALWAYS, ANOTHER_TRY

FIXED_THEN = (
    "Settings, seed and δ were fixed beforehand, or every alternative is counted in `candidates`."
)
ANOTHER_TRY_THEN = "A second run is a choice: double `candidates` for it."


def downgrade(made: Any) -> None:
    for holder in (made, *made["certificates"]):
        holder["assumptions"] = [FIXED_THEN if s == ALWAYS[2] else s for s in holder["assumptions"]]
    made["warnings"] = [each.replace(ANOTHER_TRY, ANOTHER_TRY_THEN) for each in made["warnings"]]
    made["methods"].get("holdout", {}).pop("parameters", None)
