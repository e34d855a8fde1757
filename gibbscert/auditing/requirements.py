"""Whether a certificate shows what a release needs: its fields `requirements` and `passed`."""

import math
from collections.abc import Mapping, Sequence
from typing import Any

from gibbscert.auditing.calibration import rows_to_show
from gibbscert.base.held_out import held_out_rows
from gibbscert.bounds.sizes import growth
from gibbscert.certificate.claims import (
    AUDIT,
    Claim,
    Verdict,
    is_met,
    required_by,
    satisfies,
    value_of,
)
from gibbscert.certificate.schema import is_audit, is_rigorous, model_claims
from gibbscert.config.guarantees import Asked
from gibbscert.config.requirements import Requirement, requirements
from gibbscert.measures.catalogue import measure_in


def _foretells(claim: Claim) -> bool:
    """Return whether a claim's rows say what fresh ones would show. The training rows of a
    PAC-Bayes bound do not, and a target's bound does not move with more rows."""
    return claim["method"] in (AUDIT, "holdout") and claim["count"] > 0 and "target" not in claim


def _rows_needed(
    short: Sequence[Claim], limit: float, certificate: Mapping[str, Any]
) -> int | None:
    """Return about how many fresh rows would bring these claims within the limit, if what they
    observed is true. It is None if one of them observed a value at the limit or beyond it."""
    rows = certificate["n"] if is_audit(certificate) else held_out_rows(certificate["n"])
    factors = []
    for claim in short:
        seen = measure_in(claim).observed(claim)
        if seen is None or (seen >= limit if claim["side"] == "at_most" else seen <= limit):
            return None
        delta = _level(claim) or certificate["delta"]  # a derived claim has no share of its own
        factors.append(growth(value_of(claim) - seen, limit - seen, delta))
    furthest = short[factors.index(max(factors))]
    loss = measure_in(furthest).loss_at(limit)
    if furthest["bound"] == "binomial" and loss < 1 and _level(furthest):
        return rows_to_show(round(furthest["sum"]), furthest["count"], rows, loss, _level(furthest))
    return math.ceil(rows * max(factors))


def _level(claim: Claim) -> float:
    """Return a claim's share of δ, less what it is corrected for."""
    return claim["delta"] * math.exp(-claim["selection_cost"])


def verdict_on(requirement: Requirement, certificate: Mapping[str, Any]) -> Verdict:
    """Return the requirement with its verdict. It fails if nothing bounds its measure."""
    verdict: Any = {key: value for key, value in requirement._asdict().items() if value is not None}
    own = required_by(verdict, model_claims(certificate))
    holds = bool(own) and all(satisfies(each, verdict) for each in own)
    judged: Verdict = verdict | {"passed": holds and is_rigorous(certificate)}
    short = [each for each in own if not satisfies(each, verdict)]
    if short and is_rigorous(certificate) and all(map(_foretells, short)):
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
