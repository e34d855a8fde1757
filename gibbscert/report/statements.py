"""The statements of a certificate in words. An upper bound is rounded up, and a lower one down."""

from collections.abc import Iterator, Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, Context, Decimal
from typing import Any, NamedTuple

from gibbscert.base.held_out import rows_to_hold_out
from gibbscert.certificate.claims import Claim, is_met
from gibbscert.certificate.schema import is_audit, is_rigorous
from gibbscert.measures.catalogue import Referred, measure_in
from gibbscert.measures.measure import Scope
from gibbscert.report.wording import confidence

AnyCertificate = Mapping[str, Any]


def _significant(value: float, rounding: str, digits: int = 4) -> str:
    return f"{Context(digits, rounding).create_decimal(repr(value)).normalize():,f}"


def _scope(certificate: AnyCertificate) -> Scope:
    claims = certificate.get("statements", ())
    return Scope(
        certificate["provenance"]["config"],
        grouped="group" in certificate["data"],
        abstains=any(each["measure"] == Referred.name for each in claims),
        classes=certificate["data"]["classes"],
        rule=certificate.get("rule", {}),
    )


def name_of(claim: Claim, certificate: AnyCertificate) -> str:
    """Return the name of a claim's measure, with its class and without its subgroup."""
    name = measure_in(claim).words(_scope(certificate))
    return f"{name} in class {claim['class']!r}" if "class" in claim else name


def figure_of(claim: Claim, value: float | None = None) -> str:
    """Return a claim's bound, or another `value` of its measure, rounded to the safe side."""
    value = claim["value"] if value is None else value
    if value is None:
        return "none"
    rounding = ROUND_CEILING if claim["side"] == "at_most" else ROUND_FLOOR
    if not measure_in(claim).is_share:
        return _significant(value, rounding)
    if value == claim.get("target"):
        return f"{Decimal(repr(value)).scaleb(2).normalize():f}%"
    return f"{Decimal(repr(value)).quantize(Decimal('0.0001'), rounding).scaleb(2)}%"


def side_of(statement: Claim) -> str:
    return statement["side"].replace("_", " ")


def in_words(statement: Claim, certificate: AnyCertificate) -> str:
    name = name_of(statement, certificate)
    if "column" in statement:
        name += f" where {statement['column']!r} is {statement['subgroup']!r}"
    return f"{name} is {side_of(statement)} {figure_of(statement)}"


def seen_in(claim: Claim) -> str:
    """Return what the claim's own rows show, such as "3 of 40"."""
    measure, count = measure_in(claim), claim["count"]
    if (seen := measure.observed(claim)) is None:
        return "no rows"
    figure = f"{seen:.2%}" if measure.is_share else f"{seen:,.4g}"
    if not measure.weight:
        return figure
    if claim["bound"] == "betting" or not measure.counts_rows:
        return f"{figure} over {count:,}"
    return f"{round(seen * count):,} of {count:,}"


def _positive(certificate: AnyCertificate) -> str:
    return repr(certificate["data"]["classes"][certificate["rule"]["positive"]])


def meaning_of(statement: Claim, certificate: AnyCertificate) -> str:
    return measure_in(statement).meaning(_scope(certificate))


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
    families: dict[tuple[str | None, str, str], list[Claim]] = {}
    for each in certificate["statements"]:
        if each["value"] is not None:
            families.setdefault((each.get("column"), each["measure"], each["side"]), []).append(
                each
            )
    shown = []
    for family in families.values():
        many = len(family) > most
        for each in [worst(family)] if many else family:
            remarks = [seen_in(each), *["the target"] * (is_met(each) and "target" in each)]
            remarks += [f"the worst of {len(family)}"] * many
            shown.append(f"  the {in_words(each, certificate)} ({'; '.join(remarks)})")
    stated = [f"{opening(certificate)}:", *shown] if shown else []
    return [*shortfalls(certificate), *stated, *rule_sentences(certificate)]
