"""Read and compare certificates of earlier formats. No other module looks at the number of a
format.

`claims_in` upgrades what such a certificate says, and `traits_of` tells how it was made. `cut_back`
takes from a certificate that was made today whatever that format lacked, so that the two compare.
"""

from collections.abc import Mapping
from copy import deepcopy
from typing import Any, NamedTuple, cast

from gibbscert.certificate.claims import Claim, find, made_by, measure_of
from gibbscert.certificate.tries import covers_all_runs
from gibbscert.certificate.views import VARIANT_OF_MEASURE, mean_entry

_MEASURE_OF_VARIANT = {variant: measure for measure, variant in VARIANT_OF_MEASURE.items()}


class Traits(NamedTuple):
    """The features of the release that wrote a file. `verify` holds the file to that release's
    rules."""

    digests_settings: bool  # each stage recorded a digest of its settings
    sizes_rows: bool  # network.h5 has `row_sizes`
    tallies_classes: bool  # the annealed network has errors by class
    explains_failures: bool  # a node of diagnostics.json has `drift` and `cause`
    draws_networks: bool  # Gibbs has the variants `drawn` and `range_once`
    keeps_outcomes: bool  # the hold-out has outcomes.h5
    digests_exports: bool  # an export's description has the digests of its files
    bounds_kl_by_paths: bool  # `range_once` takes its KL from forward paths, not the left sum
    rounds_thresholds: bool  # thresholds hold for rounded scores, not only for the exact ones
    keeps_spellings: bool  # an audit tells `F` from `f`, in its classes and its subgroups
    lists_repeated_runs: bool  # an audit's folder lists the audits that it has held


_FIRST_FORMAT = {
    "digests_settings": 2,
    "sizes_rows": 2,
    "tallies_classes": 3,
    "explains_failures": 4,
    "draws_networks": 4,
    "keeps_outcomes": 4,
    "digests_exports": 4,
    "bounds_kl_by_paths": 5,
    "rounds_thresholds": 5,
    "keeps_spellings": 5,
    "lists_repeated_runs": 5,
}
_SINCE_FORMAT_2 = {
    "gibbs": ("corrected", "discretisation_error"),
    "annealed": ("sampler", "recounted", "lost_checkpoints"),
}


def traits_of(content: Mapping[str, Any]) -> Traits:
    """Return the traits of the release that wrote a JSON file with this content."""
    return Traits(**{name: content["format"] >= first for name, first in _FIRST_FORMAT.items()})


def _claim_of_entry(entry: Mapping[str, Any], certificate: Mapping[str, Any]) -> Claim:
    """Return an item of an older certificate's list `certificates` as a claim."""
    claim: Any = dict(entry)
    measure, count = measure_of(claim.pop("loss")), claim.pop("n", certificate["n"])
    if claim.get("variant") in _MEASURE_OF_VARIANT:
        measure = _MEASURE_OF_VARIANT[claim.pop("variant")]
    for key in ("assumption_ids", "assumptions"):
        claim[key] = [each for each in claim.get(key, ()) if each not in certificate.get(key, ())]
    if measure == "balanced_error" and not claim.get("joint"):
        claim |= {"bound": "mean_of_classes", "derived_from": "class_error"}
    upgraded = {
        "measure": measure,
        "side": "at_most",
        "delta": entry["delta_split"]["bound"],
        "sum": entry["risk"] * count,
        "count": count,
        "set_aside": 0,
        **claim,
    }
    return cast(Claim, upgraded)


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
    rigorous = all(each["status"] != "unpaid_tries" for each in entries)
    for claim in stated:
        if claim["bound"] == "mean_of_classes":
            claim["derived_from"] = "class_error"
        if not (rigorous and covers_all_runs(certificate.get("tries"), certificate["candidates"])):
            claim["status"] = "unpaid_tries"
    return [*kept, *stated]


def as_part(certificate: Any) -> Any:
    """Return a method's certificate with all that combining it with the others needs.

    Format 1 compared the plain trapezium with the annealed bound, so that stands in for the
    corrected one.
    """
    if certificate["format"] > 1 or "gibbs" not in certificate["methods"]:
        return certificate
    part = deepcopy(certificate)
    gibbs = part["methods"]["gibbs"]
    plain = {key: gibbs[key] for key in ("neg_log_z", "neg_log_z_mcse")}
    gibbs |= {"discretisation_error": 0, "corrected": {**plain, "discretisation_error": 0}}
    return part


def _cut_to_format_1(made: Any) -> None:
    """Remove the fields, the variant and the assumption that format 1 lacks."""
    made["certificates"] = [e for e in made["certificates"] if e.get("variant") != "corrected"]
    for holder in (made, *made["certificates"]):
        if "defaults_fixed" in holder.get("assumption_ids", ()):
            holder["assumptions"].pop()  # only their number is compared
    for method, section in made["methods"].items():
        for key in _SINCE_FORMAT_2.get(method, ()):
            section.pop(key, None)
    if check := made.get("comparison", {}).get("neg_log_z"):
        kept = ("trapezium", "trapezium_mcse", "upper_bound", "contradiction")
        made["comparison"]["neg_log_z"] = {key: check[key] for key in kept}


def _cut_to_format_3(made: Any) -> None:
    """Remove the fields that formats 2 and 3 lack. Format 2 also lacks the pilot's shares of δ and
    the paths' errors by class, which the stages notice for themselves."""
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
    del made["provenance"]["sentences"]


def _cut_rows_needed(made: Any, stored: Mapping[str, Any]) -> None:
    """Keep a stored estimate of the rows needed that another rule made. No bound rests on it."""
    verdicts = zip(made.get("requirements", ()), stored.get("requirements", ()), strict=False)
    for verdict, before in verdicts:
        if "rows_needed" not in before:
            verdict.pop("rows_needed", None)
    statements = zip(made.get("statements", ()), stored.get("statements", ()), strict=False)
    for statement, before in statements:
        if stored["format"] < 5 and statement.get("rows_needed") and before.get("rows_needed"):
            statement["rows_needed"] = before["rows_needed"]


def _keep_estimates(made: Any) -> None:
    """Restore the status that formats 1 to 4 gave an estimate even after undeclared runs."""
    for entry in made["certificates"]:
        is_estimate = entry["method"] == "gibbs" or entry["interval"] == "asymptotic"
        if is_estimate and entry["status"] == "unpaid_tries":
            entry["status"] = "estimate"


def cut_back(made: Any, stored: Mapping[str, Any]) -> None:
    """Change the fields that were `made` today into what the format of `stored` had."""
    made["format"] = number = stored["format"]
    if number < 5 or "claims" not in stored:  # the first files of format 5 have none either
        del made["claims"]
    _cut_rows_needed(made, stored)
    if number < 5:
        _keep_estimates(made)
    if number == 1:
        _cut_to_format_1(made)
    if number <= 3:
        _cut_to_format_3(made)
