"""Signs that an audit has read its input otherwise than the user meant it."""

import numpy as np

from gibbscert.base.errors import GibbscertError
from gibbscert.bounds.rule import Rule
from gibbscert.data.no_class import ABSTAINED
from gibbscert.guarantees.audited import Audited
from gibbscert.guarantees.scores import are_probabilities, falling


def check_abstention(audited: Audited, abstain: object) -> None:
    """Refuse a value that may be meant otherwise, since hardly any row would seem to be
    referred."""
    outputs, typed = audited.outputs, str(abstain).strip()
    if (level := audited.rule.get("abstain_below")) is not None:
        assert outputs.confidence is not None
        shares = are_probabilities(outputs.confidence)
        if level > 1 if shares else typed.endswith("%"):
            raise GibbscertError(
                f"abstain: {typed} is not on the scale of the scores, which run from "
                f"{np.nanmin(outputs.confidence):g} to {np.nanmax(outputs.confidence):g}. Give the "
                "score below which a row is referred."
            )
    elif abstain is not None and not np.any(outputs.predicted == ABSTAINED):
        never = f"No prediction is {typed!r}"
        others = outputs.predicted is None or not np.isin(outputs.predicted, outputs.y).all()
        if others or audited.scores is not None or any(map(str.isdigit, typed)):
            raise GibbscertError(
                f"abstain: {never}. Give the prediction that refers a row; or a level such as 0.9, "
                "and the scores with --score (score=)."
            )
        audited.warnings.append(f"{never}, so no row is referred.")


def check_direction(audited: Audited, rule: Rule) -> None:
    """Refuse a rule on a score that falls as its class gets likelier. If the rows support no rule,
    the audit has failed already, and a warning says why."""
    scores, positive = audited.scores, rule.get("positive")
    if scores is None or (k := falling(scores, audited.outputs.y, positive)) is None:
        return
    cause = (
        f"The score of {audited.classes[k]!r} falls as that class gets likelier: it is lower on "
        "its rows than on the others. It may be another class's score, or that of a pair of "
        "classes. Give one that rises, such as 1 minus a probability."
    )
    if rule.keys() - {"positive", "digits"}:
        raise GibbscertError(cause)
    audited.warnings.append(cause)
