"""Compare the methods of one experiment: the rows of their table, and the remarks under it."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

from gibbscert.certificate.claims import Claim, find, risk_of, value_of
from gibbscert.certificate.schema import Certificate, claims_of, sections_of
from gibbscert.certificate.sections import Scores
from gibbscert.config.methods import METHODS, WITH_NETWORK, shares_in
from gibbscert.measures.totals import ERROR
from gibbscert.report import numbers
from gibbscert.report.wording import STATUS_WORDS, aims_at_balance, headline, rounded_up

COMPARED_METHODS = {name: METHODS[name].title for name in ("annealed", "gibbs", "mfvi")}
# A method's rows in a comparison, as (interval, variant, label). Any other has its main claim.
ROWS: dict[str, list[tuple[str, str | None, str]]] = {
    "annealed": [
        ("none", None, "best network"),
        ("none", "beta_1", "β = 1"),
        ("none", "randomised", "randomised"),
    ],
    "gibbs": [
        ("none", "drawn", "drawn networks"),
        ("betting", "range_once", "whole posterior"),
        ("kl_inverse", None, "kl inverse"),
        ("asymptotic", None, "asymptotic"),
        ("asymptotic", "corrected", "corrected integral"),
        ("sanity", None, "sanity check"),
    ],
    "mfvi": [
        ("kl_inverse", None, "kl inverse"),
        ("asymptotic", None, "asymptotic"),
        ("kl_inverse", "weighted", "KL weighted"),
        ("asymptotic", "weighted", "weighted, asymptotic"),
    ],
}
# The (interval, variant) of each predictor's one figure. The other rows bound these in other ways,
# or are by-products of the annealed path.
PREDICTORS: dict[str, list[tuple[str, str | None]]] = {
    "gibbs": [("none", "drawn"), ("betting", "range_once")],
    "mfvi": [("kl_inverse", None), ("kl_inverse", "weighted")],
}


def scores_of(certificate: Certificate, claim: Claim) -> Scores:
    """Return the losses of the predictor that the claim is about."""
    section: Any = sections_of(certificate)[claim["method"]]
    own = section.get(claim.get("variant")) or {}
    return cast(Scores, own if "train" in own else section)


def _rows_of(certificate: Certificate, method: str) -> Iterator[dict[str, Any]]:
    """Yield the table's rows for one method: each claim with its label and its train and test
    error."""
    section: Any = sections_of(certificate)[method]
    for interval, variant, label in ROWS.get(method, [("none", None, "")]):
        claim = find(claims_of(certificate), method, interval=interval, variant=variant)
        if not claim or (variant == "randomised" and section["paths"] == 1):
            continue
        if aims_at_balance(certificate) and method in WITH_NETWORK and not variant:
            label = "overall error"
        scores = scores_of(certificate, claim)
        errors = {"train": scores["train"].get(ERROR), "test": scores["test"].get(ERROR)}
        yield {**claim, **errors, "label": ", ".join(filter(None, [METHODS[method].title, label]))}


def comparison_rows(certificate: Certificate) -> list[dict[str, Any]]:
    """Return the bounds on the error that a reader compares, with their train and test errors."""
    methods = [m for m in dict.fromkeys([*WITH_NETWORK, *METHODS]) if m in certificate["methods"]]
    balanced = [
        {
            **claim,
            "train": risk_of(claim),
            "test": None,
            "label": f"{METHODS[m].title}, balanced error",
        }
        for m in (methods if aims_at_balance(certificate) else [])
        if (claim := find(claims_of(certificate), m, measure="balanced_error"))
    ]
    return [*balanced, *(row for method in methods for row in _rows_of(certificate, method))]


def predictor_rows(certificate: Certificate) -> list[dict[str, Any]]:
    """Return one of `comparison_rows` for each predictor."""
    whole = find(claims_of(certificate), "gibbs", variant="range_once")
    main = PREDICTORS | ({} if whole else {"gibbs": [("kl_inverse", None)]})  # formats 1 to 3
    return [
        row
        for row in comparison_rows(certificate)
        if (row["interval"], row.get("variant")) in main.get(row["method"], [("none", None)])
    ]


def among_figures(certificates: Iterable[Certificate]) -> str:
    """Return what holds of a choice among the figures that are shown side by side."""
    [first, *others] = certificates
    if others or "other_method" not in headline(first)["delta_split"]:
        return "Each bound holds with probability 1 − δ on its own; the smallest does not."
    shares = shares_in(first["provenance"]["config"])
    both = (
        "Two networks were trained: the annealed network on all n rows, and the hold-out network "
        f"without the held-out ones. Their bounds take {shares['annealed']:g} δ and "
        f"{shares['holdout']:g} δ, so the smaller holds with probability 1 − δ (a union bound)"
    )
    if first["methods"].keys() <= set(WITH_NETWORK):
        return f"{both}."
    return f"{both}; any other bound has that probability on its own."


def drawn_networks(certificate: Certificate) -> str:
    """Return the remark that the bound on drawn networks is not about the whole posterior, or "" if
    there is no such bound."""
    if not find(claims_of(certificate), "gibbs", variant="drawn"):
        return ""
    count = len(certificate["methods"]["gibbs"]["drawn"]["errors"])
    kept = f"a random one of {count} kept networks" if count > 1 else "one kept network"
    return f"The bound on drawn networks is about {kept}, not the whole posterior."


def whole_posterior(certificate: Certificate) -> str:
    """Return what the bound on the whole posterior states and assumes, or "" if there is none."""
    if not find(claims_of(certificate), "gibbs", variant="range_once"):
        return ""
    return (
        "The bound on the whole posterior is about the mean error of a network drawn from it "
        "afresh. It assumes that the chains converged, that their length was fixed in advance, and "
        "that draws thinned to their effective sample size are independent. The Gibbs rows that "
        "integrate over β bound the same error, and are loose on a short ladder."
    )


def network_in_use(certificate: Certificate) -> str:
    """Return which network `predict` uses, if there were two."""
    if "delivered" not in certificate:
        return ""
    name = METHODS[certificate["delivered"]].title.lower()
    return f"The certified network, which `predict` uses, is the {name} one."


def learnt_mean(certificate: Certificate) -> str:
    """Return the sentence on the test-set bound of a learnt prior's mean, if there is one."""
    if not (learnt := certificate["prior"].get("learnt")):
        return ""
    bound = learnt["test_set_bound"]
    verdict = "smaller than the certificate, as is usual"
    if bound >= value_of(headline(certificate)):
        verdict = "not smaller than the certificate, though it usually is"
    return (
        f"The learnt prior's mean errs on {learnt['errors']:,} of these {certificate['n']:,} rows, "
        f"so its test-set bound is {rounded_up(bound)}: {verdict}. That is another network; the "
        "hold-out method gives one like it."
    )


def tightness_gap(certificate: Certificate) -> str:
    """Return the remark that gives the mean-field bound on the error minus the Gibbs one, or ""
    unless both methods ran."""
    for gap in certificate.get("comparison", {}).get("tightness_gap", []):
        if (gap["loss"], gap["bound"], gap["interval"]) == ("zero_one", "kl", "asymptotic"):
            figure = f"{numbers.fixed(gap['value'], 4)} ({STATUS_WORDS[gap['status']]})"
            return f"Tightness gap (asymptotic, mean-field minus Gibbs): {figure}."
    return ""


def _with_errors(check: Mapping[str, Any], rule: str) -> str:
    text = f"{numbers.fixed(check[rule], 1)} ± {check[f'{rule}_mcse']:.1f} (Monte Carlo)"
    if (error := check.get(f"{rule}_discretisation_error")) is not None:
        text += f" ± {error:.1f} (discretisation)"
    return text


def free_energy(certificate: Certificate) -> str:
    """Return the figures for -log Z, if both the chains and annealing gave one."""
    if not (check := certificate.get("comparison", {}).get("neg_log_z")):
        return ""
    parts = [f"{_with_errors(check, 'trapezium')} by the trapezium rule"]
    if "corrected" in check:
        parts.append(f"{_with_errors(check, 'corrected')} by that rule corrected with the slopes")
    parts.append(f"at most {rounded_up(check['upper_bound'], 1):,} by annealing")
    return f"−log Z: {'; '.join(parts)}."
