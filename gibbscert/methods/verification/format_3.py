"""What a certificate of format 2 or 3 said, where today's stages say more or otherwise.

The pilot of format 2 has no shares of δ and its paths no errors by class, which the stages see for
themselves.
"""

from typing import Any

from gibbscert.bounds.classes import mean_entry


def downgrade(made: Any) -> None:
    entries = made["certificates"]
    classes = [entry for entry in entries if entry["method"] == "annealed" and "class" in entry]
    made["certificates"] = [mean_entry(classes) if e.get("joint") else e for e in entries]
    for holder in (made, *made["certificates"]):
        holder.pop("assumption_ids", None)
    for section in made["methods"].values():
        for key in ("parameters", "model", "outcomes_digest"):
            section.pop(key, None)
        for point in section.get("points", ()):
            point.pop("selection_cost", None)
    for key in ("label", "inputs"):
        made["data"].pop(key, None)


def downgrade_diagnostics(found: Any) -> None:
    for node in found["nodes"]:
        del node["drift"], node["cause"]
