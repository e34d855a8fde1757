"""Judge a certificate against the user's requirements, for its fields `requirements` and
`passed`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from gibbscert.base.held_out import held_out_rows
from gibbscert.bounds import sizes
from gibbscert.certificate.claims import (
    AUDIT,
    Claim,
    Verdict,
    is_met,
    required_by,
    rows_of,
    satisfies,
    value_of,
)
from gibbscert.certificate.schema import is_audit, is_rigorous, model_claims
from gibbscert.config.guarantees import Asked
from gibbscert.config.requirements import Requirement, requirements
from gibbscert.measures.catalogue import measure_in
from gibbscert.measures.measure import opposite

# The rows needed are estimated for at most this many bounds: those that must narrow the most.
MOST_PLANNED = 8


def _foretells(claim: Claim) -> bool:
    """Return whether a claim's rows say what fresh ones would show. The training rows of a
    PAC-Bayes bound do not, and a target's bound does not move with more rows."""
    return claim["method"] in (AUDIT, "holdout") and claim["count"] > 0 and "target" not in claim


def _sources(claim: Claim, claims: Sequence[Claim]) -> list[Claim]:
    """Return the claims on rows that a claim is computed from. For most, that is itself."""
    if "derived_from" not in claim:
        return [claim]
    labels: dict[str, Any] = {"column": claim.get("between")}
    if "between" not in claim:
        side = opposite(claim["side"]) if claim["bound"] == "complement" else claim["side"]
        labels = {"side": side, "column": claim.get("column"), "subgroup": claim.get("subgroup")}
    labels["measure"] = claim["derived_from"]
    own = (each for each in claims if all(each.get(k) == v for k, v in labels.items()))
    return [source for each in own for source in _sources(each, claims)]


def _rows_to_narrow(claim: Claim, kept: float, rows: int) -> int:
    """Return about how many `rows` would leave a bound the share `kept` of its distance from the
    observed value. Each inequality is planned as `size` plans it."""
    measure, mean = measure_in(claim), claim["sum"] / claim["count"]
    seen, delta = measure.value_at(mean), claim["delta"] * math.exp(-claim["selection_cost"])
    limit = measure.loss_at(seen + kept * (value_of(claim) - seen))
    if not mean < limit < 1:  # its bound is the observed value, or any rows show it
        return rows + 1
    if claim["bound"] == "binomial":
        counted = sizes.binomial_rows(mean, limit, delta).least
    elif claim["bound"] == "betting":
        upper = measure.loss_at(value_of(claim))
        variance = sizes.variance_behind(mean, upper, rows_of(claim), delta)
        counted = sizes.betting_rows(mean, variance, limit, delta)
    else:
        counted = sizes.kl_rows(mean, limit, delta)
    return max(rows + 1, math.ceil(min(counted * rows / claim["count"], sizes.MOST_ROWS + 1)))


def _rows_needed(
    short: Sequence[Claim], limit: float, certificate: Mapping[str, Any]
) -> int | None:
    """Return about how many fresh rows would bring these claims within the limit, if what they
    observed is true. It is None if one of them observed a value at the limit or beyond it."""
    rows = certificate["n"] if is_audit(certificate) else held_out_rows(certificate["n"])
    claims, narrowed = model_claims(certificate), list[tuple[Claim, float]]()
    for claim in short:
        seen = measure_in(claim).observed(claim)
        if seen is None or (seen >= limit if claim["side"] == "at_most" else seen <= limit):
            return None
        kept = (limit - seen) / (value_of(claim) - seen)
        narrowed += [(each, kept) for each in _sources(claim, claims)]
    narrowed.sort(key=lambda pair: (pair[1], pair[0]["count"]))
    return max(_rows_to_narrow(each, kept, rows) for each, kept in narrowed[:MOST_PLANNED])


def _covers_each_column(own: Sequence[Claim], claims: Sequence[Claim]) -> bool:
    """Return False if a gap is required, and a column has none because it shows one subgroup."""
    compared = {each["between"] for each in own if "between" in each}
    return not compared or compared == {each["column"] for each in claims if "column" in each}


def verdict_on(requirement: Requirement, certificate: Mapping[str, Any]) -> Verdict:
    """Return the requirement with its verdict. It fails if nothing bounds its measure."""
    verdict: Any = {key: value for key, value in requirement._asdict().items() if value is not None}
    claims = model_claims(certificate)
    own = required_by(verdict, claims)
    short = [each for each in own if not satisfies(each, verdict)]
    holds = bool(own) and not short and _covers_each_column(own, claims)
    judged: Verdict = verdict | {"passed": holds and is_rigorous(certificate)}
    sources = [source for each in short for source in _sources(each, claims)]
    if sources and is_rigorous(certificate) and all(map(_foretells, sources)):
        judged["rows_needed"] = _rows_needed(short, requirement.limit, certificate)
    return judged


def passes(certificate: Mapping[str, Any]) -> bool:
    """Return whether every target was reached, and every requirement is certified."""
    targets = [each for each in model_claims(certificate) if "target" in each]
    reached = all(map(is_met, targets)) and (is_rigorous(certificate) or not targets)
    return reached and all(each["passed"] for each in certificate.get("requirements", ()))


def gate_of(certificate: Mapping[str, Any], config: Mapping[str, Any]) -> dict[str, Any]:
    """Return the fields `requirements` and `passed`. A result has none if its config is from before
    the key `require`, or if nothing is required of it and it has no statements to judge."""
    if "require" not in config or not (config["require"] or model_claims(certificate)):
        return {}
    # Whether the run has groups and abstains was checked before it started.
    required = requirements(Asked.among(config), grouped=True, abstains=True)
    verdicts = [verdict_on(each, certificate) for each in required]
    return {"requirements": verdicts, "passed": passes({**certificate, "requirements": verdicts})}
