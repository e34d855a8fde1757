"""Put the claims of a result or an audit into the sentences that the summary and the page share.

An upper bound is always rounded up, and a lower bound and a confidence down.
"""

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal
from pathlib import PurePath
from typing import Any, NamedTuple

from gibbscert.base.held_out import rows_to_hold_out
from gibbscert.bounds.sizes import MOST_ROWS
from gibbscert.certificate.claims import (
    AUDIT,
    MEAN_WIDTH,
    Claim,
    Verdict,
    find,
    is_met,
    overall,
    required_by,
    rows_of,
    satisfies,
    value_of,
)
from gibbscert.certificate.schema import (
    assumptions_behind,
    claims_of,
    is_audit,
    is_rigorous,
    model_claims,
)
from gibbscert.config.methods import WITH_NETWORK
from gibbscert.measures.catalogue import measure_in
from gibbscert.measures.digits import widened
from gibbscert.measures.means import Difference
from gibbscert.measures.measure import Scope
from gibbscert.measures.rates import Referred
from gibbscert.report import numbers

AnyCertificate = Mapping[str, Any]  # a result's or an audit's
_SUBJECTS = {
    **dict.fromkeys(WITH_NETWORK, "the certified network"),
    AUDIT: "the model",
    "mfvi": "a network drawn from the mean-field posterior",
    "gibbs": "a network drawn from the Gibbs posterior",
}
_ENDINGS = {
    "rigorous": ".",
    "unpaid_tries": ", had this been the only run on these rows. It is not rigorous.",
    "estimate": ", if the chains converged: this is an estimate.",
    "failed_diagnostics": ", if the chains converged. They failed their diagnostics.",
}
STATUS_WORDS = {
    "rigorous": "rigorous",
    "unpaid_tries": "not rigorous",
    "estimate": "estimate",
    "failed_diagnostics": "failed diagnostics",
}
MOST_LEADING = 3  # claims in the sentence that a page opens with

# Numbers and names.


def rounded_up(value: float, places: int = 4) -> Decimal:
    return Decimal(repr(value)).quantize(Decimal(1).scaleb(-places), ROUND_CEILING)


def confidence(delta: float) -> str:
    return f"{(100 * (1 - Decimal(repr(delta)))).normalize():f}%"


def _to_type(threshold: float) -> str:
    """Return a threshold in full and without an exponent, as a program would read it."""
    return f"{Decimal(repr(threshold)):f}"


def printable(text: str) -> str:
    """Return the text with control characters escaped, since a user's names may hold some that a
    terminal would obey. What the terminal cannot encode is escaped too."""
    text = "".join(c if c.isprintable() else repr(c)[1:-1] for c in text)
    encoding = sys.stdout.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def units_of(certificate: AnyCertificate) -> str:
    """Return the word for what is counted as independent."""
    return "groups" if "group" in certificate["data"] else "rows"


# Which claims a report leads with.


def hold_together(certificate: AnyCertificate) -> bool:
    """Return whether more than the errors was asked for, so that the model's claims share δ."""
    return bool(certificate.get("together", "statements" in certificate))


def gibbs_claim(certificate: AnyCertificate) -> Claim | None:
    """Return the Gibbs claim to lead with. Formats 1 to 3 have no drawn networks."""
    claims = claims_of(certificate)
    return find(claims, "gibbs", variant="drawn") or find(claims, "gibbs", interval="kl_inverse")


def main_claims(claims: Sequence[Claim]) -> list[Claim]:
    """Return a model's bound on its error or else on its mean error, or both on a mean value."""
    return overall(claims, "error") or overall(claims, "mean_error") or overall(claims, "mean")


def headline(certificate: AnyCertificate) -> Claim:
    """Return the claim to lead with: that of the model that `predict` uses, if there is one.
    Picking the smallest bound would be a choice that none is corrected for."""
    claims, own = claims_of(certificate), model_claims(certificate)
    return (
        next(iter(main_claims(own) or own), None)
        or find(claims, "annealed", interval="none")
        or find(claims, "mfvi", interval="kl_inverse")
        or gibbs_claim(certificate)
        or claims[0]
    )


def class_claims(certificate: AnyCertificate) -> list[Claim]:
    """Return the model's bound on each class's error, and then that on the balanced error."""
    own = model_claims(certificate)
    return [*overall(own, "class_error"), *overall(own, "balanced_error")]


def worst(claims: Sequence[Claim]) -> Claim:
    """Return the weakest of several bounds on one measure."""
    sign = 1 if claims[0]["side"] == "at_most" else -1
    return max(claims, key=lambda each: sign * (each["value"] or 0))


def assumptions(certificate: AnyCertificate) -> list[str]:
    """Return all that the leading claim rests on."""
    return assumptions_behind(headline(certificate), certificate)


def model_name(certificate: AnyCertificate) -> str | None:
    """Return the name that the user gave the model, if they gave one."""
    name: str | None = certificate["provenance"]["config"].get("name")
    return name


def aims_at_balance(certificate: AnyCertificate) -> bool:
    return bool(certificate["provenance"]["config"].get("balance"))


# One claim.


def scope_in(certificate: AnyCertificate) -> Scope:
    """Return what the words of a certificate's measures depend on."""
    return Scope(
        certificate["provenance"]["config"],
        grouped="group" in certificate["data"],
        abstains=bool(overall(model_claims(certificate), Referred.name)),
        classes=certificate["data"]["classes"],
        rule=certificate.get("rule", {}),
    )


def name_of(claim: Claim, scope: Scope) -> str:
    """Return the name of a claim's measure, with its class and without its subgroup."""
    name = measure_in(claim).words(scope)
    return f"{name} in class {claim['class']!r}" if "class" in claim else name


def meaning_of(claim: Claim, scope: Scope) -> str:
    return measure_in(claim).meaning(scope)


def side_of(claim: Claim) -> str:
    return claim["side"].replace("_", " ")


def figure_of(claim: Claim, value: float | None = None, places: int = 2) -> str:
    """Return a claim's bound, or another `value` of its measure, rounded to the safe side."""
    value = claim["value"] if value is None else value
    if value is None:
        return "none"
    rounding = ROUND_CEILING if claim["side"] == "at_most" else ROUND_FLOOR
    if not measure_in(claim).is_share:
        return numbers.significant(value, rounding=rounding)
    if value == claim.get("target"):
        return f"{numbers.in_full(Decimal(repr(value)).scaleb(2))}%"
    return numbers.in_percent(value, places, rounding)


def _is_over_rows(claim: Claim) -> bool:
    """Return False if the claim follows from others, so that its `count` is not of rows."""
    return bool(measure_in(claim).weight)


def observed_in(claim: Claim) -> str:
    """Return the value of a claim's measure on its own rows, such as "7.5%"."""
    measure = measure_in(claim)
    if (seen := measure.observed(claim)) is None:
        return "no rows"
    if not measure.is_share:
        return numbers.significant(seen)
    if _is_over_rows(claim):
        return numbers.observed_share(seen, claim["count"])
    return numbers.in_percent(seen, 1)


def is_tally(claim: Claim) -> bool:
    """Return whether the observed value is a number of rows out of the claim's `count`."""
    return _is_over_rows(claim) and claim["bound"] != "betting" and measure_in(claim).counts_rows


def counts_of(claim: Claim, units: str = "rows") -> str:
    """Return the rows behind a claim's observed value, such as "3 of 40" or "40 rows"."""
    if (seen := measure_in(claim).observed(claim)) is None or not _is_over_rows(claim):
        return ""
    if is_tally(claim):
        return f"{round(seen * claim['count']):,} of {claim['count']:,}"
    return numbers.counted(claim["count"], units)


def seen_in(claim: Claim, units: str = "rows") -> str:
    """Return what the claim's own rows show, such as "3 of 40" or "84.2% on 110 rows"."""
    if not (counts := counts_of(claim, units)):
        return observed_in(claim)
    return counts if is_tally(claim) else f"{observed_in(claim)} on {counts}"


def subject_in(claim: Claim, scope: Scope) -> str:
    """Return the name of a claim's measure, with its class and its subgroup."""
    name = name_of(claim, scope)
    if "subgroup" in claim:
        return f"{name} where {claim['column']!r} is {claim['subgroup']!r}"
    return name


def in_words(claim: Claim, scope: Scope) -> str:
    """Return a claim as it follows "the" in a sentence."""
    return f"{subject_in(claim, scope)} is {side_of(claim)} {figure_of(claim)}"


class Interval(NamedTuple):
    """The bounds on one measure of one set of rows: from one side, or from below and above."""

    claims: list[Claim]  # the lower bound comes first

    @property
    def claim(self) -> Claim:
        """The claim that stands for both: that of the side which the measure usually has."""
        usual = measure_in(self.claims[0]).sides[0]
        return next((each for each in self.claims if each["side"] == usual), self.claims[0])

    def _end(self, side: str) -> float | None:
        return next((each["value"] for each in self.claims if each["side"] == side), None)

    @property
    def low(self) -> float | None:
        return self._end("at_least")

    @property
    def high(self) -> float | None:
        return self._end("at_most")

    @property
    def observed(self) -> float | None:
        return measure_in(self.claim).observed(self.claim)

    @property
    def delta(self) -> float:
        return sum(each["delta"] for each in self.claims)

    @property
    def corrected_delta(self) -> float:
        """The δ at which the bounds were computed, after the union bound over what was chosen."""
        return sum(each["delta"] * math.exp(-each.get("selection_cost", 0)) for each in self.claims)

    @property
    def is_target(self) -> bool:
        return any("target" in each for each in self.claims)

    @property
    def relation(self) -> str:
        return "between" if len(self.claims) > 1 else side_of(self.claim)

    @property
    def figures(self) -> str:
        return " and ".join(map(figure_of, self.claims))

    @property
    def words(self) -> str:
        return f"{self.relation} {self.figures}"


def intervals_of(claims: Sequence[Claim], scope: Scope) -> list[Interval]:
    """Return the claims that have a value, with the two sides of one measure joined."""
    sides: dict[tuple[str, str | None, str], list[Claim]] = {}
    for each in claims:
        if each["value"] is not None:
            subject = each["measure"], each.get("column"), subject_in(each, scope)
            sides.setdefault(subject, []).append(each)
    return [Interval(sorted(both, key=lambda each: each["side"])) for both in sides.values()]


def stated(interval: Interval, scope: Scope) -> str:
    """Return an interval as a clause, such as "the true error is at most 5.29%"."""
    return f"the {subject_in(interval.claim, scope)} is {interval.words}"


def chance(certificate: AnyCertificate) -> str:
    """Return the words that open a list of claims."""
    start = "With" if is_rigorous(certificate) else "Had this been the only run, then with"
    return f"{start} probability at least {confidence(certificate['delta'])}"


# A model's errors, where nothing more was asked for.


def _subject(certificate: AnyCertificate, claim: Claim) -> str:
    """Return the words for the predictor that a claim is about."""
    if claim.get("variant") != "drawn":
        return _SUBJECTS.get(claim["method"], f"the predictor of {claim['method']}")
    count = len(certificate["methods"]["gibbs"]["drawn"]["errors"])
    drawn = f"a random one of the {count} networks that were" if count > 1 else "the one network"
    return f"{drawn} drawn from the Gibbs posterior"


def _on_groups(certificate: AnyCertificate) -> str:
    group = certificate["data"].get("group")
    return f", on a random row of a new group ({group!r})" if group else ""


def _sentence(certificate: AnyCertificate, claim: Claim) -> str:
    """Return a claim as one sentence, with its confidence and any caveat about its status."""
    name = measure_in(claim).words(Scope({}))
    average = "" if claim["method"] in (*WITH_NETWORK, AUDIT) else " on average"
    return (
        f"With probability at least {confidence(certificate['delta'])}, the {name} of "
        f"{_subject(certificate, claim)} is at most {figure_of(claim)}{average}"
        f"{_on_groups(certificate)}{_ENDINGS[claim['status']]}"
    )


def guarantee(certificate: AnyCertificate) -> str:
    """Return the bound on the error as a sentence. With `balance`, the bound on the balanced error
    comes first, since that was aimed at."""
    of_error = _sentence(certificate, headline(certificate))
    if not (aims_at_balance(certificate) and (claims := class_claims(certificate))):
        return of_error
    balanced = _sentence(certificate, claims[-1])
    return f"{balanced} Its overall error has a bound of its own. {of_error}"


def evidence(certificate: AnyCertificate) -> str:
    """Return the sentence that says what the bound on the error rests on."""
    claim = headline(certificate)
    if is_audit(certificate):
        return f"It errs on {seen_in(claim)} rows ({observed_in(claim)})."
    if claim["bound"] == "binomial":
        rows = f"{rows_of(claim):,} held-out {units_of(certificate)}"
        unseen = f"{rows} of the {certificate['n']:,}, which the network never saw"
        return f"It is the exact binomial (Clopper–Pearson) bound, on {unseen}."
    return f"It is the {'one-sided ' if claim.get('one_sided') else ''}PAC-Bayes kl bound."


def baseline(certificate: AnyCertificate) -> str:
    """Return the sentence that compares the bound with the error of a constant guess."""
    if (error := certificate["data"].get("majority_error")) is None:
        return ""
    guess = "majority class errs" if certificate["data"]["classes"] else "median is too far off"
    rows = "these rows" if is_audit(certificate) else "the training rows"
    share = numbers.observed_share(error, certificate["n"])
    sentence = f"Always guessing the {guess} on {share} of {rows}"
    # A threshold gives up some errors on purpose, and named measures may leave the error out.
    if "threshold" in certificate.get("rule", {}) or not main_claims([headline(certificate)]):
        return f"{sentence}."
    if aims_at_balance(certificate):
        balanced = 1 - 1 / len(certificate["data"]["classes"])
        sentence += f", and on {numbers.in_percent(balanced, 1)} averaged over the classes"
        useless = any(value_of(claim) >= balanced for claim in class_claims(certificate)[-1:])
        return f"{sentence}, so the balanced bound is no better." if useless else f"{sentence}."
    if value_of(headline(certificate)) >= error:
        return f"{sentence}, so this certificate is no better than that."
    return f"{sentence}."


# Claims that hold together, and their rule.


def opening(certificate: AnyCertificate) -> str:
    """Return the words before the list of a certificate's claims."""
    several = len(intervals_of(model_claims(certificate), scope_in(certificate))) > 1
    together = ", all of these hold together" if several else ""
    return f"{chance(certificate)}{together}{_on_groups(certificate)}"


def effect_of_targets(certificate: AnyCertificate) -> Iterator[str]:
    """Yield the sentence that says that the rows chose the rule, and what that does to the other
    bounds. A rule that the rows chose certifies exactly its target."""
    claims = [each for each in model_claims(certificate) if each["value"] is not None]
    if not (reached := [each for each in claims if each["value"] == each.get("target")]):
        return
    targets = "the targets" if len({each["measure"] for each in reached}) > 1 else "the target"
    said = f"These {units_of(certificate)} chose that rule to reach {targets}"
    if not (rest := math.fsum(each["delta"] for each in claims if "target" not in each)):
        yield f"{said}, and the certificate allows for that choice."
        return
    share = numbers.significant(100 * rest / certificate["delta"], 2)
    yield (
        f"{said}. The other bounds are wider than usual, since they allow for that choice and "
        f"share only {share}% of δ, the chance of a wrong certificate."
    )


def _one_score(certificate: AnyCertificate) -> str | None:
    """Return how the classes' scores follow from a model's only one, if they do."""
    config, classes = certificate["provenance"]["config"], certificate["data"]["classes"]
    if (own := config.get("score_of")) is None:
        return None
    [other] = (name for name in classes if name != own)
    complement = "its negative" if config["log_odds"] else "1 minus that"
    return f"The model's one score is that of {own!r}. The score of {other!r} is {complement}."


def _of_margin(certificate: AnyCertificate) -> Iterator[str]:
    """Yield how a model's own intervals are widened, and how wide they then are."""
    margin, config = certificate["rule"]["margin"], certificate["provenance"]["config"]
    if is_audit(certificate):
        size = _to_type(abs(widened(margin)))
        down, up = ("−", "+") if margin >= 0 else ("+", "−")
        ends = f"{config['low']!r} {down} {size} to {config['high']!r} {up} {size}"
        yield f"A row's interval runs from {ends}." + (" It may be empty." if margin < 0 else "")
    else:
        yield "A row's interval holds its prediction, and its width depends on the row."
    for curve in certificate["trade_offs"]:
        if curve["x"] == MEAN_WIDTH and curve["chosen"]:
            width = numbers.significant(curve["chosen"][0], 4, ROUND_CEILING)
            yield f"On the rows that certify them, the intervals are {width} wide on average."


def rule_sentences(certificate: AnyCertificate) -> Iterator[str]:
    """Yield the rule that the claims are about. Its thresholds stand in full, since a rounded one
    is another rule."""
    rule, classes = certificate["rule"], certificate["data"]["classes"]
    config, audit = certificate["provenance"]["config"], is_audit(certificate)
    score = "score" if audit and not config.get("softmax") else "probability"
    if config.get("softmax"):
        yield "The probabilities are the softmax of the model's logits, or the sigmoid of its one."
    if derived := _one_score(certificate):
        yield derived
    if "threshold" in rule:
        whose = "the score of that class" if config.get("score_of") else f"its {score}"
        reached = f"{whose} is at least {_to_type(rule['threshold'])}"
        yield f"Flag a row as {classes[rule['positive']]!r} if {reached}."
    elif "positive" in rule and any("target" not in each for each in model_claims(certificate)):
        yield f"A row counts as flagged if its prediction is {classes[rule['positive']]!r}."
    if "abstain_below" in rule:
        highest = f"the highest {score} of a class"
        if len(config.get("score", ())) == 1 and not derived:
            highest = "the larger of its score and 1 − score" if "positive" in rule else "its score"
        yield f"Refer a row if {highest} is below {_to_type(rule['abstain_below'])}."
    if (least := rule.get("set_thresholds")) and not config["per_class"]:
        reached = f"whose {score} is at least {_to_type(least[0])}"
        yield f"A row's set has each class {reached}. It may be empty."
    elif least:
        each = (
            f"{c!r} {'always' if t is None else _to_type(t)}"
            for c, t in zip(classes, least, strict=True)
        )
        yield f"A row's set has each class whose {score} reaches its threshold: {', '.join(each)}."
    if "radius" in rule:
        yield f"A row's interval is its prediction ± {_to_type(widened(rule['radius']))}."
    if "margin" in rule:
        yield from _of_margin(certificate)


def _about(rows: int) -> str:
    return numbers.significant(rows, 2, ROUND_CEILING)


def shortfalls(certificate: AnyCertificate) -> Iterator[str]:
    """Yield a sentence for each target that the rows cannot support."""
    units, scope = units_of(certificate), scope_in(certificate)
    for each in (each for each in model_claims(certificate) if not is_met(each)):
        aim = f"{name_of(each, scope)} of {side_of(each)} {figure_of(each, each['target'])}"
        found = f"The most promising threshold gives {seen_in(each)}."
        if each["bound"] == "order_statistic":
            found = f"It would rest on {each['count']:,} of them."
            found += f" {round(each['sum']):,} have no usable score." if each["sum"] else ""
        elif each["value"] is not None:
            found = f"The rule gives {seen_in(each)}."
        instead = "" if each["value"] is not None else " No rule was set for it."
        instead = " That class is in every set." if "class" in each else instead
        if (needed := each.get("rows_needed")) is None:
            more = f"More {units} like these would not help: it needs a better model."
        elif is_audit(certificate):
            more = f"It would take about {_about(needed)} {units} like these."
        else:
            more = f"It would take about {_about(rows_to_hold_out(needed))} {units} in all."
        yield f"These {units} cannot support the target: {aim}. {found} {more}{instead}"


# Requirements.


class Judgement(NamedTuple):
    """A sentence on whether something that was required is certified."""

    passed: bool
    text: str


def has_failed(certificate: AnyCertificate) -> bool:
    return certificate.get("passed") is False


def _failure(certificate: AnyCertificate) -> str:
    """Return the verdict on a certificate that has failed, which says what kind of thing did."""
    if all(each["passed"] for each in certificate.get("requirements", ())):
        return "NOT passed: a target is not certified."
    if all(map(is_met, model_claims(certificate))):
        return "NOT passed: a requirement is not certified."
    return "NOT passed: a requirement and a target are not certified."


def remedy(verdict: Verdict, certificate: AnyCertificate) -> str:
    """Return the sentences on how many rows would certify a requirement that failed, if any."""
    units, own = units_of(certificate), required_by(verdict, model_claims(certificate))
    if "rows_needed" not in verdict:
        if verdict["passed"] or not any(each["method"] == "annealed" for each in own):
            return ""
        return (
            f"The network was trained on these {units}, so they cannot say how many fresh ones "
            "would certify it: give `gibbscert size` the value that you expect."
        )
    if (needed := verdict["rows_needed"]) is None:
        return (
            "The observed value is at or past the limit. If it is the true one, "
            f"no number of {units} would certify the requirement."
        )
    if needed > MOST_ROWS:
        return f"Even {MOST_ROWS:,} {units} may not certify it: the observed value is too close."
    fresh = f"about {_about(needed)} fresh {units}"
    if not is_audit(certificate):
        fresh += f", as are held out of a table of {_about(rows_to_hold_out(needed))},"
    return (
        f"If the observed value is the true one, {fresh} would probably certify it. Adding "
        f"{units} to these after seeing the result is a repeated run, which voids the guarantee."
    )


def _shown(claim: Claim, scope: Scope) -> str:
    """Return a claim as it follows "the" in a verdict. A difference says which model has the larger
    value, since a requirement on it is easily written the wrong way round."""
    if not isinstance(measure := measure_in(claim), Difference):
        return in_words(claim, scope)
    upper, value = claim["side"] == "at_most", value_of(claim)
    above = value >= 0 if upper else value > 0
    size = figure_of(claim).lstrip("−").replace("%", " percentage points")
    where = f" where {claim['column']!r} is {claim['subgroup']!r}" if "subgroup" in claim else ""
    return (
        f"{measure.compared(scope)} {'exceeds' if above else 'is below'} that of "
        f"{measure.other} by {'at most' if above == upper else 'at least'} {size}{where}"
    )


def _reason(verdict: Verdict, certificate: AnyCertificate) -> str:
    """Return whether a requirement is certified, in words, with the bound that decides it."""
    own, scope = required_by(verdict, model_claims(certificate)), scope_in(certificate)
    bounded = [each for each in own if each["value"] is not None]
    if verdict["passed"]:
        return f"certified. The {_shown(worst(own), scope)}"
    if not is_rigorous(certificate):
        return "NOT certified, since these rows were used in more runs than were declared"
    if short := [each for each in bounded if not satisfies(each, verdict)]:
        shown = f"NOT certified. The rows show only that the {_shown(worst(short), scope)}"
        return f"{shown}. {remedy(verdict, certificate)}".rstrip(". ")
    if own and "gap_of" in verdict:
        return "NOT certified. One of the columns has a single subgroup, so its gap has no bound"
    return "NOT certified. This result has no such bound"


def judgements(certificate: AnyCertificate) -> list[Judgement]:
    """Return a judgement for each requirement, after one that says so if anything has failed."""
    each = [
        Judgement(
            verdict["passed"], f"Required {verdict['text']}: {_reason(verdict, certificate)}."
        )
        for verdict in certificate.get("requirements", ())
    ]
    return [Judgement(False, _failure(certificate)), *each] if has_failed(certificate) else each


# What a page opens with.


class CertifiedData(NamedTuple):
    """The name and the digest by which a reader can recognise the rows."""

    name: str
    kind_of_digest: str
    digest: str


def certified_data(certificate: AnyCertificate) -> CertifiedData:
    """Return the file or the built-in data set that the rows came from, with its digest."""
    data, provenance = certificate["data"], certificate["provenance"]
    if is_audit(certificate):
        name = data["name"] if "label" in data or "path" in data else "(given in Python)"
    else:
        keys = provenance["config"]["data"]
        name = PurePath(keys["train"] or keys["source"]).name
    if "sha256" in data:
        return CertifiedData(name, "SHA-256 of the file", data["sha256"])
    digest = data["rows_digest"] if is_audit(certificate) else provenance["data_digest"]
    return CertifiedData(name, "Digest of the rows", digest)


def leading_sentence(certificate: AnyCertificate) -> str:
    """Return the main claims as one sentence. A target comes before the other measures."""
    if not hold_together(certificate):
        return guarantee(certificate)
    scope = scope_in(certificate)
    if not (intervals := intervals_of(model_claims(certificate), scope)):
        return f"These {units_of(certificate)} support no bound."
    whole = [each for each in intervals if not {"class", "subgroup"} & each.claim.keys()]
    named = certificate["provenance"]["config"].get("measure", ())
    whole = [each for each in whole if each.delta or each.claim["measure"] in named]
    leading = sorted(whole or intervals, key=lambda each: not each.is_target)[:MOST_LEADING]
    *firsts, last = (stated(each, scope) for each in leading)
    clauses = f"{', '.join(firsts)}, and {last}" if firsts else last
    sentence = f"{chance(certificate)}, {clauses}{_on_groups(certificate)}."
    if len(intervals) > len(leading):
        return f"{sentence} That probability covers all the bounds below at once."
    return sentence


class Conclusion(NamedTuple):
    """The verdict on a certificate, in a few words."""

    passed: bool | None  # None if nothing was required
    text: str


def conclusion(certificate: AnyCertificate) -> Conclusion:
    """Return the verdict. Only a result with a requirement can have passed."""
    targets = [each for each in model_claims(certificate) if "target" in each]
    if has_failed(certificate) or not all(map(is_met, targets)):
        return Conclusion(False, _failure(certificate))
    if not is_rigorous(certificate):
        return Conclusion(
            False, "Not rigorous: these rows were used in more runs than were declared."
        )
    if certificate.get("requirements"):
        return Conclusion(True, "Passed: every requirement is certified.")
    if targets:
        return Conclusion(True, "Every target is certified.")
    status = "rigorous" if is_audit(certificate) else headline(certificate)["status"]
    if status == "failed_diagnostics":
        return Conclusion(False, "Not certified: the chains failed their diagnostics.")
    return Conclusion(None, "Certified bounds" if status == "rigorous" else "An estimate")
