"""List the measures that gibbscert certifies, and find one by its name."""

import re

from gibbscert.base.errors import GibbscertError, suggestion
from gibbscert.measures.errors import (
    Accuracy,
    BalancedError,
    ClassError,
    Error,
    GroupError,
    MeanError,
)
from gibbscert.measures.gaps import SubgroupGap
from gibbscert.measures.means import Difference, MeanValue
from gibbscert.measures.measure import Measure, Stored
from gibbscert.measures.overlaps import F1, ClassF1, MacroF1
from gibbscert.measures.ranks import Auc
from gibbscert.measures.rates import (
    AnsweredError,
    Coverage,
    NegativePredictiveValue,
    PositivePredictiveValue,
    Referred,
    Sensitivity,
    Specificity,
)

# In the order of a certificate's claims. One that follows from others comes after them.
MEASURES: list[type[Measure]] = [
    Error,
    Accuracy,
    MeanError,
    MeanValue,
    Difference,
    Sensitivity,
    Specificity,
    PositivePredictiveValue,
    NegativePredictiveValue,
    F1,
    Auc,
    AnsweredError,
    Referred,
    Coverage,
    GroupError,
    ClassError,
    BalancedError,
    ClassF1,
    MacroF1,
    SubgroupGap,
]
# What every method bounds for a classifier. Unless more is asked for, these do not share δ.
PLAIN = (Error, ClassError, BalancedError)


def named(name: str) -> type[Measure]:
    """Return the measure that has this name in a certificate."""
    for measure in MEASURES:
        if measure.name == name:
            return measure
    raise GibbscertError(
        f"The certificate bounds {name!r}, a measure that this gibbscert does not have. Use the "
        "version that made it."
    )


def spelt(words: str) -> str:
    """Return a name that the user typed, in lower case and with underscores between its words."""
    return re.sub("[ -]", "_", words.strip().lower())


def called(name: str) -> type[Measure] | None:
    """Return the measure that a user may call by this name, if there is one."""
    return next((each for each in MEASURES if name in (each.name, *each.other_names)), None)


def no_such_measure(name: str) -> str:
    """Return the words of an error about an unknown name, with the choices."""
    names = [each.name for each in MEASURES]
    hint = suggestion(name, names)
    hint = f"{hint} " if hint.endswith("?") else ""
    return f"there is no {name!r}. {hint}The measures are {', '.join(names)}."


def measure_in(claim: Stored, label: int | None = None) -> Measure:
    """Return the measure that a claim is about. `per_row` needs the number of its class too."""
    measure = named(claim["measure"])
    parameters = {key: claim[key] for key in measure.parameters if key in claim}
    return measure(label=label, chosen_side=claim["side"], **parameters)
