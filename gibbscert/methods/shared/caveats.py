"""Collect the assumptions and the warnings that every certificate of an experiment has."""

from collections.abc import Mapping, Sequence
from typing import Any

from gibbscert.base.errors import listed
from gibbscert.certificate.assumptions import SENTENCES
from gibbscert.certificate.claims import Claim
from gibbscert.certificate.schema import Certificate
from gibbscert.certificate.tries import covers_all_runs, marked_not_rigorous
from gibbscert.certificate.views import entries_of

RERUN_IS_COUNTED = (
    "Running again is a repeated run on the same rows, which `candidates` must have counted from "
    "the start."
)


def assumptions_of(
    data: Mapping[str, Any], prior: Mapping[str, Any]
) -> tuple[list[str], list[str]]:
    """Return the identifiers and the sentences of an experiment's assumptions. The sentences end
    with those that data.h5 records about its rows."""
    group, constants = data.get("group"), prior.get("state", {}).get("constants", [])
    applies = {
        "independent_groups" if group else "independent_rows": True,
        **dict.fromkeys(["ideal_arithmetic", "settings_fixed", "defaults_fixed"], True),
        "pretrained_mean": prior["mean"] == "pretrained",
        "learnt_mean": "learnt" in prior,
        "own_module": prior["model"]["factory"],
        "own_map": (prior.get("structure") or {}).get("map"),
        "constants": constants,
    }
    ids = [name for name, given in applies.items() if given]
    fields = {"group": group, "constants": ", ".join(map(repr, constants))}
    return ids, [*(SENTENCES[name].format(**fields) for name in ids), *data["assumptions"]]


def assuming(claim: Claim, name: str) -> Claim:
    ids, sentences = [*claim["assumption_ids"], name], [*claim["assumptions"], SENTENCES[name]]
    return {**claim, "assumption_ids": ids, "assumptions": sentences}


def add_claims(certificate: Certificate, claims: Sequence[Claim]) -> None:
    """Add one method's claims, and list them in `certificates` with all of their assumptions.
    They are marked as not rigorous if the rows had more runs than were declared."""
    config = certificate["provenance"]["config"]
    if not covers_all_runs(config.get("tries"), config["candidates"]):
        claims = list(map(marked_not_rigorous, claims))
    certificate["claims"] += claims
    for entry in entries_of(claims):
        ids = [*entry["assumption_ids"], *certificate.get("assumption_ids", [])]
        sentences = [*entry["assumptions"], *certificate["assumptions"]]
        certificate["certificates"].append(
            {**entry, "assumption_ids": ids, "assumptions": sentences}
        )


def state_warnings(state: Mapping[str, Sequence[str]]) -> list[str]:
    """Return warnings about a module's tensors that are not sampled, and about its reset pruning
    masks. Only a result of format 3 or before can have `undeclared` tensors."""
    warnings = []
    if undeclared := state.get("undeclared"):
        warnings.append(
            f"The model holds tensors that are not sampled and keep their values: "
            f"{listed(undeclared)}. If one was fitted on these rows, the certificate is void. If "
            "none was, list them in `constants`."
        )
    if masks := state.get("reset_masks"):
        warnings.append(
            f"Pruning may have seen these rows, so these masks were reset to ones: "
            f"{listed(masks)}. "
            "To keep masks from other data, pass pretrained=True."
        )
    return warnings
