"""Signs that an audit has read its input otherwise than the user meant it."""

import numpy as np

from gibbscert.auditing.audited import Audited
from gibbscert.auditing.scores import are_probabilities, falling
from gibbscert.base.errors import GibbscertError
from gibbscert.base.no_class import ABSTAINED


def check_abstention(audited: Audited, abstain: object) -> None:
    """Refuse a value that may be meant otherwise, since hardly any row would seem to be
    referred."""
    outputs, typed = audited.outputs, str(abstain).strip()
    if (level := audited.rule.get("abstain_below")) is not None:
        assert outputs.confidence is not None
        shares = are_probabilities(outputs.confidence)
        # Beside logits or percentages, a level such as 0.9 is likely to be meant as a probability.
        by_class = audited.scores is not None and audited.scores.ndim == 2
        unlike = 0 < level < 1 and (by_class or not (outputs.confidence < 1).any())
        if level > 1 if shares else typed.endswith("%") or unlike:
            raise GibbscertError(
                f"abstain: {typed} is not on the scale of the scores, which run from "
                f"{np.nanmin(outputs.confidence):g} to {np.nanmax(outputs.confidence):g}. Give the "
                "score below which a row is referred. For a probability, give probabilities as the "
                "scores, such as the softmax of logits; for any other level below 1, give each "
                "row's highest score alone."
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


def check_direction(audited: Audited) -> None:
    """Refuse a score that falls as its class gets likelier."""
    scores, positive = audited.scores, audited.rule.get("positive")
    if scores is not None and (k := falling(scores, audited.outputs.y, positive)) is not None:
        raise GibbscertError(
            f"The score of {audited.classes[k]!r} falls as that class gets likelier: it is lower "
            "on its rows than on the others. It may be another class's score, or that of a pair "
            "of classes. Give one that rises, such as 1 minus a probability."
        )
