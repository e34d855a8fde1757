"""What a certificate of format 1 said, where today's stages say more or otherwise."""

from copy import deepcopy
from typing import Any

from gibbscert.certificate.schema import Certificate

_ADDED = {
    "gibbs": ("corrected", "discretisation_error"),
    "annealed": ("sampler", "recounted", "lost_checkpoints"),
}


def with_corrected_integral(content: Certificate) -> Any:
    """Format 1 compared the plain trapezium with the annealed bound, so it stands in."""
    result: Any = deepcopy(content)
    if gibbs := result["methods"].get("gibbs"):
        plain = {key: gibbs[key] for key in ("neg_log_z", "neg_log_z_mcse")}
        gibbs |= {"discretisation_error": 0, "corrected": {**plain, "discretisation_error": 0}}
    return result


def downgrade(made: Any) -> None:
    made["certificates"] = [e for e in made["certificates"] if e.get("variant") != "corrected"]
    for holder in (made, *made["certificates"]):
        if "defaults_fixed" in holder.get("assumption_ids", ()):
            holder["assumptions"].pop()  # only their number is compared
    for method, section in made["methods"].items():
        for key in _ADDED.get(method, ()):
            section.pop(key, None)
    if check := made.get("comparison", {}).get("neg_log_z"):
        kept = ("trapezium", "trapezium_mcse", "upper_bound", "contradiction")
        made["comparison"]["neg_log_z"] = {key: check[key] for key in kept}
