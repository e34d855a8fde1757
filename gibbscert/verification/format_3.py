"""What a certificate of format 3 or before said, where today's stages say otherwise."""

from typing import Any

from gibbscert.bounds.classes import mean_entry
from gibbscert.stages.assumptions import ALWAYS, ANOTHER_TRY

FIXED_THEN = (
    "Settings, seed and δ were fixed beforehand, or every alternative is counted in `candidates`."
)
ANOTHER_TRY_THEN = "A second run is a choice: double `candidates` for it."


def downgrade(made: Any) -> None:
    for holder in (made, *made["certificates"]):
        holder["assumptions"] = [FIXED_THEN if s == ALWAYS[2] else s for s in holder["assumptions"]]
    made["warnings"] = [each.replace(ANOTHER_TRY, ANOTHER_TRY_THEN) for each in made["warnings"]]
    entries = made["certificates"]
    classes = [entry for entry in entries if entry["method"] == "annealed" and "class" in entry]
    made["certificates"] = [mean_entry(classes) if e.get("joint") else e for e in entries]
    made["methods"].get("holdout", {}).pop("parameters", None)


def downgrade_diagnostics(found: Any, stated: Any) -> None:
    """They named no cause of a failure, so their advice differs. There must be as much of it."""
    for node in found["nodes"]:
        del node["drift"], node["cause"]
    if len(found["messages"]) == len(stated["messages"]):
        found["messages"] = stated["messages"]
