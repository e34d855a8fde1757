"""For sign_off.html: what a certificate is made of, and what more rows might give."""

import math
from typing import Any, NamedTuple

from gibbscert.base.held_out import held_out_rows
from gibbscert.bounds.binomial import binomial_upper
from gibbscert.bounds.kl import kl_upper
from gibbscert.certificate.claims import confidence_term_of, risk_of, value_of
from gibbscert.certificate.schema import Certificate, sections_of
from gibbscert.report.wording import headline

MORE = 10  # times the rows


class Breakdown(NamedTuple):
    """The first three add up to the certificate."""

    error: float
    complexity: float
    confidence: float  # what it would add to the error with no complexity, choices included
    with_more_rows: float  # no bound: it takes the error and the complexity to stay as they are


def breakdown(certificate: Certificate) -> Breakdown:
    entry, n = headline(certificate), certificate["n"]
    error, cost = risk_of(entry), confidence_term_of(entry) + entry["selection_cost"]
    if entry["bound"] == "binomial":
        rows = held_out_rows(MORE * n)
        later = binomial_upper(round(error * rows), rows, math.exp(-cost))
        return Breakdown(error, 0.0, value_of(entry) - error, later)
    simple = min(value_of(entry), kl_upper(error, cost / n))
    nats = max(0.0, entry["divergence"]) + cost + math.log(MORE) / 2
    return Breakdown(
        error, value_of(entry) - simple, simple - error, kl_upper(error, nats / (MORE * n))
    )


def described_model(certificate: Certificate) -> str:
    """The delivered network. A hold-out of format 3 does not say what it is."""
    method = headline(certificate)["method"]
    own: Any = sections_of(certificate)[method] if method == "holdout" else certificate["prior"]
    how = (
        "trained on the rows that were not held out"
        if method == "holdout"
        else "found by annealing"
    )
    if not (model := own.get("model")):
        return f"A network, {how}"
    layers = " and ".join(map(str, model["hidden"]))
    kind = f"A network with {layers} hidden units" if layers else "A linear model"
    kind = "A convolutional network" if model.get("conv") else kind
    kind = f"Your own module, {model['factory']}" if model["factory"] else kind
    if features := certificate["provenance"]["config"]["features"]:
        kind += f", behind {features.get('name') or 'fixed features'}"
    return f"{kind}: {own['parameters']:,} weights, {how}"
