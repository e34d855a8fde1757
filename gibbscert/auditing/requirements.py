"""Whether a certificate shows what a release needs: its fields `requirements` and `passed`."""

from collections.abc import Mapping
from typing import Any

from gibbscert.certificate.claims import Verdict, is_met, required_by, satisfies
from gibbscert.certificate.schema import is_rigorous, model_claims
from gibbscert.config.guarantees import Asked
from gibbscert.config.requirements import Requirement, requirements


def verdict_on(requirement: Requirement, certificate: Mapping[str, Any]) -> Verdict:
    """Return the requirement with its verdict. It fails if nothing bounds its measure."""
    verdict: Any = requirement._asdict()
    own = required_by(verdict, model_claims(certificate))
    holds = bool(own) and all(satisfies(each, verdict) for each in own)
    judged: Verdict = verdict | {"passed": holds and is_rigorous(certificate)}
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
