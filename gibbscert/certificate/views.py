"""The lists `certificates` and `statements` of certificate.json, which are written from its claims.

They are there for users' programs. The library reads the claims.
"""

from typing import Any

from gibbscert.certificate.claims import Claim

_OF_PAC_BAYES = ("variant", "beta", "risk", "confidence_term", "lambda", "one_sided", "joint")
_OF_METHOD = ("method", "status", "interval", "delta_split", "assumption_ids", "assumptions")


def as_statement(claim: Claim) -> Claim:
    """Return the fields of a claim that `statements` lists."""
    left_out = {*_OF_METHOD, *_OF_PAC_BAYES, "derived_from"}
    if "risk" in claim:
        left_out.add("divergence")
    statement: Any = {key: value for key, value in claim.items() if key not in left_out}
    shown: Claim = statement
    return shown
