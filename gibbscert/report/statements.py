"""The statements of a certificate in words. An upper bound is rounded up, and a lower one down."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any, NamedTuple

from gibbscert.base.held_out import rows_to_hold_out
from gibbscert.certificate.audit import is_audit
from gibbscert.certificate.claims import Claim, is_met, observed
from gibbscert.certificate.schema import is_rigorous
from gibbscert.report.wording import confidence, percent

AnyCertificate = Mapping[str, Any]
_NAMES = {
    "error": "true error",
    "class_error": "error",
    "balanced_error": "balanced error (the mean over the classes)",
    "npv": "negative predictive value",
    "answered_error": "error among the rows answered",
    "referred": "share of rows referred",
    "group_error": "mean error per group",
}
_MEANINGS = {
    "sensitivity": "of the rows that are {positive}, the share that is flagged",
    "specificity": "of the other rows, the share that is not flagged",
    "precision": "of the rows that are flagged, the share that is {positive}",
    "npv": "of the rows that are not flagged, the share that is not {positive}",
    "coverage": "the share of rows whose label lies in the set or the interval",
    "mean_error": "a larger error counts as the clip, so this does not bound the plain mean error",
    "group_error": "each group counts the same, by the mean over all its rows",
}


def _significant(value: float, rounding: str, digits: int = 4) -> str:
    return f"{Context(digits, rounding).create_decimal(repr(value)).normalize():,f}"


def _abstains(certificate: AnyCertificate) -> bool:
    return any(each["measure"] == "referred" for each in certificate.get("statements", ()))


def name_of(statement: Claim, certificate: AnyCertificate) -> str:
    """Of its measure, without its subgroup."""
    measure, config = statement["measure"], certificate["provenance"]["config"]
    name = _NAMES.get(measure, measure)
    if "clip" in statement:
        clip = _significant(statement["clip"], ROUND_CEILING, 17)
        name = f"{name if measure == 'group_error' else 'mean error'} (clipped at {clip})"
    elif (tolerance := config.get("tolerance")) and measure in ("error", "group_error"):
        size = tolerance if isinstance(tolerance, str) else _significant(tolerance, ROUND_FLOOR, 17)
        name = f"share of rows off by more than {size}{', per group' * (measure != 'error')}"
    elif _abstains(certificate) and measure == "error":
        marks = "abstain_below" not in certificate["rule"]
        name = "error, counting a referral as one" if marks else "error, had it answered every row"
    elif _abstains(certificate) and measure in ("sensitivity", "specificity", "precision", "npv"):
        name += " among the rows answered"
    return f"{name} in class {statement['class']!r}" if "class" in statement else name


def figure_of(statement: Claim, value: float | None = None) -> str:
    value = statement["value"] if value is None else value
    if value is None:
        return "none"
    if "clip" in statement:
        return _significant(value, ROUND_CEILING)
    if value == statement.get("target"):
        return f"{Decimal(repr(value)).scaleb(2).normalize():f}%"
    if statement["side"] == "at_most":
        return percent(value)
    return f"{Decimal(repr(value)).quantize(Decimal('0.0001'), ROUND_FLOOR).scaleb(2)}%"


def side_of(statement: Claim) -> str:
    return statement["side"].replace("_", " ")


def in_words(statement: Claim, certificate: AnyCertificate) -> str:
    name = name_of(statement, certificate)
    if "column" in statement:
        name += f" where {statement['column']!r} is {statement['subgroup']!r}"
    return f"{name} is {side_of(statement)} {figure_of(statement)}"


def seen_in(statement: Claim) -> str:
    """What the rows themselves show."""
    seen, count = observed(statement), statement["count"]
    if seen is None:
        return "no rows"
    if statement["bound"] == "mean_of_classes":
        return f"{seen:.2%}"
    if statement["bound"] == "betting":
        return f"{f'{seen:,.4g}' if 'clip' in statement else f'{seen:.2%}'} over {count:,}"
    return f"{round(seen * count):,} of {count:,}"


def _positive(certificate: AnyCertificate) -> str:
    return repr(certificate["data"]["classes"][certificate["rule"]["positive"]])


def meaning_of(statement: Claim, certificate: AnyCertificate) -> str:
    meaning = _MEANINGS.get(statement["measure"], "")
    return meaning.format(positive=_positive(certificate)) if "{" in meaning else meaning


def chance(certificate: AnyCertificate) -> str:
    start = "With" if is_rigorous(certificate) else "Had this been the only try, then with"
    return f"{start} probability at least {confidence(certificate['delta'])}"


def opening(certificate: AnyCertificate) -> str:
    group = certificate["data"].get("group")
    where = f", on a random row of a new group ({group!r})" if group else ""
    return f"{chance(certificate)}, all of these hold together{where}"


def _one_score(certificate: AnyCertificate) -> str | None:
    """Return how the classes' scores follow from a model's only one, if they do."""
    config, classes = certificate["provenance"]["config"], certificate["data"]["classes"]
    if (own := config.get("score_of")) is None:
        return None
    [other] = (name for name in classes if name != own)
    complement = "its negative" if config["log_odds"] else "1 minus that"
    return f"The model's one score is that of {own!r}. The score of {other!r} is {complement}."


def rule_sentences(certificate: AnyCertificate) -> Iterator[str]:
    """Thresholds stand in full, since a rounded one is another rule."""
    rule, classes = certificate["rule"], certificate["data"]["classes"]
    config, audit = certificate["provenance"]["config"], is_audit(certificate)
    score = "score" if audit and not config.get("softmax") else "probability"
    if config.get("softmax"):
        yield "The probabilities are the softmax of the model's logits, or the sigmoid of its one."
    if derived := _one_score(certificate):
        yield derived
    if "threshold" in rule:
        whose = "the score of that class" if config.get("score_of") else f"its {score}"
        reached = f"{whose} is at least {rule['threshold']!r}"
        yield f"Flag a row as {_positive(certificate)} if {reached}."
    elif "positive" in rule and any("target" not in each for each in certificate["statements"]):
        yield f"A row counts as flagged if its prediction is {_positive(certificate)}."
    if "abstain_below" in rule:
        highest = f"the highest {score} of a class"
        if len(config.get("score", ())) == 1 and not derived:
            highest = "the larger of its score and 1 − score" if "positive" in rule else "its score"
        yield f"Refer a row if {highest} is below {rule['abstain_below']!r}."
    if (least := rule.get("set_thresholds")) and not config["per_class"]:
        yield f"A row's set has each class whose {score} is at least {least[0]!r}. It may be empty."
    elif least:
        each = (
            f"{c!r} {'always' if t is None else repr(t)}"
            for c, t in zip(classes, least, strict=True)
        )
        yield f"A row's set has each class whose {score} reaches its threshold: {', '.join(each)}."
    if "radius" in rule:
        yield f"A row's interval is its prediction ± {rule['radius']!r}."


def _about(rows: int) -> str:
    return _significant(rows, ROUND_CEILING, 2)


def shortfalls(certificate: AnyCertificate) -> Iterator[str]:
    """A sentence for each target that the rows cannot support."""
    units = "groups" if "group" in certificate["data"] else "rows"
    for each in (each for each in certificate.get("statements", ()) if not is_met(each)):
        aim = f"{name_of(each, certificate)} of {side_of(each)} {figure_of(each, each['target'])}"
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


def whole(certificate: AnyCertificate) -> list[Claim]:
    """Those that hold, and are about no subgroup."""
    return [s for s in certificate["statements"] if "column" not in s and s["value"] is not None]


class SubgroupTable(NamedTuple):
    column: str
    measures: list[str]
    rows: dict[str, list[Claim]]  # by subgroup, one for each measure


def subgroup_tables(certificate: AnyCertificate) -> list[SubgroupTable]:
    tables: dict[str, dict[str, list[Claim]]] = {}
    for each in certificate["statements"]:
        if "column" in each:
            tables.setdefault(each["column"], {}).setdefault(each["subgroup"], []).append(each)
    return [
        SubgroupTable(
            column,
            [f"{name_of(s, certificate)}, {side_of(s)}" for s in next(iter(rows.values()))],
            rows,
        )
        for column, rows in tables.items()
    ]


def worst(statements: Sequence[Claim]) -> Claim:
    sign = 1 if statements[0]["side"] == "at_most" else -1
    return max(statements, key=lambda each: sign * (each["value"] or 0))


def lines(certificate: AnyCertificate, most: int) -> list[str]:
    """Of more than `most` classes or subgroups, only the worst is shown."""
    families: dict[tuple[str | None, str], list[Claim]] = {}
    for each in certificate["statements"]:
        if each["value"] is not None:
            families.setdefault((each.get("column"), each["measure"]), []).append(each)
    shown = []
    for family in families.values():
        many = len(family) > most
        for each in [worst(family)] if many else family:
            remarks = [seen_in(each), *["the target"] * (is_met(each) and "target" in each)]
            remarks += [f"the worst of {len(family)}"] * many
            shown.append(f"  the {in_words(each, certificate)} ({'; '.join(remarks)})")
    stated = [f"{opening(certificate)}:", *shown] if shown else []
    return [*shortfalls(certificate), *stated, *rule_sentences(certificate)]
