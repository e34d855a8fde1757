"""Certificates of earlier formats. No other module knows how those differ from today's."""

from collections.abc import Mapping
from typing import Any

from gibbscert.certificate.claims import Claim, find, made_by, measure_of
from gibbscert.certificate.tries import tries_are_paid

_MEASURE_OF_VARIANT = {"per_class": "class_error", "balanced": "balanced_error"}


def _claim_of_entry(entry: Mapping[str, Any], certificate: Mapping[str, Any]) -> Claim:
    claim: Any = dict(entry)
    measure, count = measure_of(claim.pop("loss")), claim.pop("n", certificate["n"])
    if claim.get("variant") in _MEASURE_OF_VARIANT:
        measure = _MEASURE_OF_VARIANT[claim.pop("variant")]
    for key in ("assumption_ids", "assumptions"):
        claim[key] = [each for each in claim.get(key, ()) if each not in certificate.get(key, ())]
    if measure == "balanced_error" and not claim.get("joint"):
        claim |= {"bound": "mean_of_classes", "derived_from": "class_error"}
    upgraded: Claim = {
        "measure": measure,
        "side": "at_most",
        "delta": entry["delta_split"]["bound"],
        "sum": entry["risk"] * count,
        "count": count,
        "set_aside": 0,
        **claim,
    }
    return upgraded


def claims_in(certificate: Mapping[str, Any], method: str | None) -> list[Claim]:
    """Return the claims of a certificate that stores only `certificates` and `statements`.

    The statements are about the model of `method`. Some of its entries repeat them.
    """
    entries = [_claim_of_entry(entry, certificate) for entry in certificate["certificates"]]
    if "statements" not in certificate or method is None:
        return entries
    main = find(entries, method) or find(entries, method, measure="mean_error")
    split = {"bound": certificate["delta"]}
    if main and "other_method" in main["delta_split"]:
        split = dict.fromkeys(["bound", "other_method"], main["delta_split"]["other_method"])
    # A network on an annealed path has kl entries, which hold more than their statements do.
    kept = [each for each in entries if each["method"] != method or "beta" in each]
    stated = made_by(method, (s for s in certificate["statements"] if s["bound"] != "kl"), split)
    paid = all(each["status"] != "unpaid_tries" for each in entries)
    for claim in stated:
        if claim["bound"] == "mean_of_classes":
            claim["derived_from"] = "class_error"
        if not (paid and tries_are_paid(certificate.get("tries"), certificate["candidates"])):
            claim["status"] = "unpaid_tries"
    return [*kept, *stated]
