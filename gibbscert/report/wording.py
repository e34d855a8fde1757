"""Certificates in words. A bound is always rounded up, and a confidence down."""

import sys
from collections.abc import Iterable, Iterator, Mapping
from decimal import ROUND_CEILING, Decimal
from typing import Any, cast

from gibbscert.certificate.claims import Claim, find, overall, risk_of, rows_of, value_of
from gibbscert.certificate.schema import (
    Certificate,
    assumptions_behind,
    claims_of,
    delivered_by,
    model_claims,
    sections_of,
)
from gibbscert.certificate.sections import Scores
from gibbscert.config.methods import METHODS, WITH_NETWORK
from gibbscert.measures.totals import ERROR

COMPARED_METHODS = {name: METHODS[name].title for name in ("annealed", "gibbs", "mfvi")}
# A method's rows in a comparison, as (interval, variant, label). Any other has its main entry.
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
SUBJECTS = {
    **dict.fromkeys(WITH_NETWORK, "the certified network"),
    "mfvi": "a network drawn from the mean-field posterior",
    "gibbs": "a network drawn from the Gibbs posterior",
}


def rounded_up(value: float, places: int = 4) -> Decimal:
    return Decimal(repr(value)).quantize(Decimal(1).scaleb(-places), ROUND_CEILING)


def percent(bound: float) -> str:
    return f"{rounded_up(bound).scaleb(2)}%"


def confidence(delta: float) -> str:
    return f"{(100 * (1 - Decimal(repr(delta)))).normalize():f}%"


def assumptions(certificate: Certificate) -> list[str]:
    """Return all that the leading claim rests on."""
    return assumptions_behind(headline(certificate), certificate)


def gibbs_entry(certificate: Certificate) -> Claim | None:
    """The Gibbs figure to lead with. Formats 1 to 3 have no drawn networks."""
    entries = claims_of(certificate)
    return find(entries, "gibbs", variant="drawn") or find(entries, "gibbs", interval="kl_inverse")


def headline(certificate: Certificate) -> Claim:
    """The entry to lead with: the delivered network's. Picking by value would be selection."""
    entries = claims_of(certificate)
    return (
        find(entries, delivered_by(certificate) or "annealed", interval="none")
        or find(entries, "holdout", measure="mean_error")
        or find(entries, "mfvi", interval="kl_inverse")
        or gibbs_entry(certificate)
        or entries[0]
    )


def scores_of(certificate: Certificate, entry: Claim) -> Scores:
    """The losses of the predictor that the entry is about."""
    section: Any = sections_of(certificate)[entry["method"]]
    own = section.get(entry.get("variant")) or {}
    return cast(Scores, own if "train" in own else section)


def _subject(certificate: Certificate, entry: Claim) -> str:
    if entry.get("variant") == "drawn":
        count = len(certificate["methods"]["gibbs"]["drawn"]["errors"])
        drawn = (
            f"a random one of the {count} networks that were" if count > 1 else "the one network"
        )
        return f"{drawn} drawn from the Gibbs posterior"
    return SUBJECTS.get(entry["method"], f"the predictor of {entry['method']}")


def drawn_networks(certificate: Certificate) -> str:
    if not find(claims_of(certificate), "gibbs", variant="drawn"):
        return ""
    count = len(certificate["methods"]["gibbs"]["drawn"]["errors"])
    kept = f"a random one of {count} kept networks" if count > 1 else "one kept network"
    return f"The drawn figure is about {kept}, not the whole posterior."


def _aims_at_balance(certificate: Certificate) -> bool:
    return bool(certificate["provenance"]["config"].get("balance"))


def _claim(certificate: Certificate, entry: Claim, error: str) -> str:
    subject = _subject(certificate, entry)
    average = "" if entry["method"] in WITH_NETWORK else " on average"
    if group := certificate["data"].get("group"):
        average += f", on a random row of a new group ({group!r})"
    claim = (
        f"With probability at least {confidence(certificate['delta'])}, the {error} of "
        f"{subject} is at most {percent(value_of(entry))}{average}"
    )
    return (
        claim
        + {
            "rigorous": ".",
            "unpaid_tries": ", had this been the only try on these rows. It is not rigorous.",
            "estimate": ", if the chains converged: this is an estimate.",
            "failed_diagnostics": ", if the chains converged. They failed their diagnostics.",
        }[entry["status"]]
    )


def guarantee(certificate: Certificate) -> str:
    """With `balance` it leads with the bound that was aimed at."""
    overall = _claim(certificate, headline(certificate), "true error")
    if not (_aims_at_balance(certificate) and (entries := class_entries(certificate))):
        return overall
    balanced = _claim(certificate, entries[-1], "balanced error (the mean over the classes)")
    return f"{balanced} Its overall error has a bound of its own. {overall}"


def baseline(certificate: Certificate) -> str:
    if (error := certificate["data"].get("majority_error")) is None:
        return ""
    guess = "majority class errs" if certificate["data"]["classes"] else "median is that far off"
    sentence = f"Always guessing the {guess} on {error:.2%} of the training rows"
    if "threshold" in certificate.get("rule", {}):  # it gives up some errors on purpose
        return f"{sentence}."
    if _aims_at_balance(certificate):
        balanced = 1 - 1 / len(certificate["data"]["classes"])
        sentence += f", and on {balanced:.2%} averaged over the classes"
        useless = any(value_of(entry) >= balanced for entry in class_entries(certificate)[-1:])
        return f"{sentence}, so the balanced bound is no better." if useless else f"{sentence}."
    if value_of(headline(certificate)) >= error:
        return f"{sentence}, so this certificate is no better than that."
    return f"{sentence}."


def bound_name(certificate: Certificate) -> str:
    entry = headline(certificate)
    if entry["bound"] == "binomial":
        rows = rows_of(entry)
        return f"It is the exact binomial bound (Clopper and Pearson), on {rows:,} held out."
    return f"It is the {'one-sided ' if entry.get('one_sided') else ''}PAC-Bayes kl bound."


def class_entries(certificate: Certificate) -> list[Claim]:
    """Of the delivered network: each class's, and then the balanced error's."""
    own = model_claims(certificate)
    return [*overall(own, "class_error"), *overall(own, "balanced_error")]


def all_at_once(certificate: Certificate) -> str:
    """What opens the statement of the classes' bounds."""
    chance = f"probability at least {confidence(certificate['delta'])}"
    if headline(certificate)["status"] == "unpaid_tries":
        return f"Had this been the only try, then with {chance}"
    return f"With {chance}"


def delivery(certificate: Certificate) -> str:
    """Which network is handed over, if there were two."""
    if "delivered" not in certificate:
        return ""
    name = METHODS[certificate["delivered"]].title.lower()
    return f"The {name} network is the one that is delivered."


def among_figures(certificates: Iterable[Certificate]) -> str:
    """Return what holds of a choice among the figures that are shown side by side."""
    [first, *others] = certificates
    if others or "other_method" not in headline(first)["delta_split"]:
        return "Each figure holds at δ on its own; the least of them does not."
    paid = "The annealed and the hold-out network's bounds take δ/2 each, so the smaller holds at δ"
    if first["methods"].keys() <= set(WITH_NETWORK):
        return f"{paid}."
    return f"{paid}; any other figure holds at δ on its own."


def learnt_mean(certificate: Certificate) -> str:
    """The test-set bound of a learnt prior's mean, if there is one."""
    if not (learnt := certificate["prior"].get("learnt")):
        return ""
    bound = learnt["test_set_bound"]
    verdict = "smaller than the certificate, as is usual"
    if bound >= value_of(headline(certificate)):
        verdict = "not smaller than the certificate, though it usually is"
    return (
        f"The learnt prior's mean errs on {learnt['errors']:,} of these {certificate['n']:,} rows, "
        f"so its test-set bound is {rounded_up(bound)}: {verdict}. That is another network; the "
        "hold-out method delivers one like it."
    )


def _rows_of(certificate: Certificate, method: str) -> Iterator[dict[str, Any]]:
    section: Any = sections_of(certificate)[method]
    for interval, variant, label in ROWS.get(method, [("none", None, "")]):
        entry = find(claims_of(certificate), method, interval=interval, variant=variant)
        if not entry or (variant == "randomised" and section["paths"] == 1):
            continue
        if _aims_at_balance(certificate) and method in WITH_NETWORK and not variant:
            label = "overall error"
        scores = scores_of(certificate, entry)
        errors = {"train": scores["train"].get(ERROR), "test": scores["test"].get(ERROR)}
        yield {**entry, **errors, "label": ", ".join(filter(None, [METHODS[method].title, label]))}


def comparison_rows(certificate: Certificate) -> list[dict[str, Any]]:
    """The 0-1 kl entries that a reader compares, each with its own train and test error."""
    methods = [m for m in dict.fromkeys([*WITH_NETWORK, *METHODS]) if m in certificate["methods"]]
    balanced = [
        {
            **entry,
            "train": risk_of(entry),
            "test": None,
            "label": f"{METHODS[m].title}, balanced error",
        }
        for m in (methods if _aims_at_balance(certificate) else [])
        if (entry := find(claims_of(certificate), m, measure="balanced_error"))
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


def printable(text: str) -> str:
    """Users' names may hold control characters, which a terminal would obey."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _with_errors(check: Mapping[str, Any], rule: str) -> str:
    text = f"{check[rule]:.1f} ± {check[f'{rule}_mcse']:.1f} (Monte Carlo)"
    if (error := check.get(f"{rule}_discretisation_error")) is not None:
        text += f" ± {error:.1f} (discretisation)"
    return text


def tightness_gap(certificate: Certificate) -> str:
    for gap in certificate.get("comparison", {}).get("tightness_gap", []):
        if (gap["loss"], gap["bound"], gap["interval"]) == ("zero_one", "kl", "asymptotic"):
            return "Tightness gap of the asymptotic figures: {value:.4f} ({status}).".format(**gap)
    return ""


def free_energy(certificate: Certificate) -> str:
    """The figures for -log Z, if both the chains and annealing gave one."""
    if not (check := certificate.get("comparison", {}).get("neg_log_z")):
        return ""
    parts = [f"{_with_errors(check, 'trapezium')} by the trapezium"]
    if "corrected" in check:
        parts.append(f"{_with_errors(check, 'corrected')} with the slopes")
    parts.append(f"at most {rounded_up(check['upper_bound'], 1)} by annealing")
    return f"−log Z: {'; '.join(parts)}."
