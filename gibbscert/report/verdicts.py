"""The verdict on each requirement of a certificate, in words."""

from typing import NamedTuple

from gibbscert.certificate.claims import Verdict, required_by, satisfies
from gibbscert.certificate.schema import is_rigorous, model_claims
from gibbscert.report.statements import AnyCertificate, in_words, worst

FAILED = "NOT passed: a requirement or a target is not certified."


class Sentence(NamedTuple):
    passed: bool
    text: str


def _sentence(verdict: Verdict, certificate: AnyCertificate) -> str:
    own = required_by(verdict, model_claims(certificate))
    bounded = [each for each in own if each["value"] is not None]
    if verdict["passed"]:
        return f"certified. The {in_words(worst(own), certificate)}"
    if not is_rigorous(certificate):
        return "NOT certified, since these rows were tried more often than was declared"
    if short := [each for each in bounded if not satisfies(each, verdict)]:
        return f"NOT certified. The rows show only that the {in_words(worst(short), certificate)}"
    return "NOT certified. This result has no such bound"


def has_failed(certificate: AnyCertificate) -> bool:
    return certificate.get("passed") is False


def sentences(certificate: AnyCertificate) -> list[Sentence]:
    """Return one for each requirement, after one that says so if anything has failed."""
    each = [
        Sentence(
            verdict["passed"], f"Required {verdict['text']}: {_sentence(verdict, certificate)}."
        )
        for verdict in certificate.get("requirements", ())
    ]
    return [Sentence(False, FAILED), *each] if has_failed(certificate) else each


def lines(certificate: AnyCertificate) -> list[str]:
    return [each.text for each in sentences(certificate)]
