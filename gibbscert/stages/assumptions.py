"""What every certificate of an experiment rests on, in sentences. `verify` expects them word for
word, so a released one is reworded only with a new format."""

from collections.abc import Mapping, Sequence
from typing import Any

from gibbscert.base.errors import listed

ALWAYS = (
    "The training rows are drawn independently from the distribution that the network will meet.",
    "Floating-point arithmetic and pseudo-random numbers behave as real and random ones.",
    "Settings, seed and δ were fixed beforehand, or chosen from a list that was fixed before the "
    "first try and is counted in `candidates`.",
)
GROUPED = (
    "The groups of {!r} are drawn independently from the distribution of the groups that the "
    "network will meet. The error is that on a random row of a new group."
)
TUNED = (
    "gibbscert's defaults count as fixed in advance. They were tuned on its built-in data sets "
    "(MNIST, Fashion-MNIST and digits) and on the public tables penguins, German credit, phoneme, "
    "mammography and SMS spam, and on those that tuning is not paid for."
)
PRETRAINED = "The prior's mean is a pretrained network, which has seen none of the training rows."
LEARNT = "No certified row took part in learning the prior's mean."
ANOTHER_TRY = "A second run is another try, which `candidates` must have counted from the start."
OWN_MODULE = "The module's architecture, buffers and constants do not depend on the training rows."


def assumptions_of(data: Mapping[str, Any], prior: Mapping[str, Any]) -> list[str]:
    sentences = [*ALWAYS, TUNED, *data["assumptions"]]
    if group := data.get("group"):
        sentences[0] = GROUPED.format(group)
    if prior["mean"] == "pretrained":
        sentences.append(PRETRAINED)
    if "learnt" in prior:
        sentences.append(LEARNT)
    if prior["model"]["factory"]:
        sentences.append(OWN_MODULE)
    if constants := prior.get("state", {}).get("constants"):
        names = ", ".join(map(repr, constants))
        sentences.append(f"These tensors of the module have not seen the training rows: {names}.")
    return sentences


def state_warnings(state: Mapping[str, Sequence[str]]) -> list[str]:
    """Only a result of format 3 or before can have `undeclared` tensors."""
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


def tries_are_paid(config: Mapping[str, Any]) -> bool:
    """The first try's `candidates` must have covered them all, and this one must pay as much."""
    tries = config.get("tries")
    return not tries or len(tries) <= tries[0]["candidates"] <= config["candidates"]


def tries_warnings(config: Mapping[str, Any]) -> list[str]:
    if tries_are_paid(config):
        return []
    count, first = len(config["tries"]), config["tries"][0]["candidates"]
    if count <= first:
        return [
            f"The first of {count} tries on these rows had `candidates` of {first}, and this one "
            f"pays for less, so its bound is not rigorous. Set `candidates` to {first}."
        ]
    return [
        f"{count} tries on these rows were shown, and the first paid for {first}, so this bound is "
        "not rigorous. Raising `candidates` now does not mend that: the list of tries must be "
        "fixed, and counted in `candidates`, before the first. Certify on new rows."
    ]
