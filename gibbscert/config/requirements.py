"""`--require 'error<=0.1'`: what a release needs, read from the user's words."""

import re
from typing import NamedTuple

from gibbscert.base.errors import GibbscertError, suggestion
from gibbscert.certificate.claims import AT_LEAST
from gibbscert.config.guarantees import Asked

_FORM = re.compile(r"\s*([\w -]+?)\s*(<=|>=|≤|≥|<|>)\s*([\d.]+(?:e[+-]?\d+)?)\s*(%?)\s*")
OF_SUBGROUPS = "subgroup_"
_OTHER_NAMES = {"recall": "sensitivity", "ppv": "precision", "balanced": "balanced_error"}
# What gives each measure, besides the errors of a classifier.
_GIVEN_BY = {
    **dict.fromkeys(["error", "class_error", "balanced_error"], "classes, or a tolerance"),
    **dict.fromkeys(["sensitivity", "specificity", "precision", "npv"], "positive"),
    **dict.fromkeys(["answered_error", "referred"], "max_error"),
    "coverage": "coverage",
    "mean_error": "regression",
    "group_error": "group",
}


class Requirement(NamedTuple):
    text: str
    measure: str
    of_subgroups: bool
    limit: float
    strict: bool


def _measures(asked: Asked, grouped: bool, abstains: bool) -> set[str]:
    given = {
        "classes, or a tolerance": asked.tolerance or not asked.regression,
        "positive": asked.positive is not None,
        "max_error": asked.max_error or abstains,
        "coverage": asked.coverage,
        "regression": asked.regression,
        "group": grouped,
    }
    measures = {name for name, option in _GIVEN_BY.items() if given[option]}
    return measures - {"class_error", "balanced_error"} if asked.regression else measures


def _parsed(text: str, asked: Asked, measures: set[str]) -> Requirement:
    if not (parts := _FORM.fullmatch(text.lower())) or parts[3].count(".") > 1 or parts[3] == ".":
        raise GibbscertError(
            f"require: {text!r} is not of the form 'error<=0.1' or 'sensitivity>=90%'. In a shell, "
            "put it in quotation marks."
        )
    name, limit = re.sub("[ -]", "_", parts[1]), float(parts[3]) / (100 if parts[4] else 1)
    measure = _OTHER_NAMES.get(bare := name.removeprefix(OF_SUBGROUPS), bare)
    if measure not in _GIVEN_BY:
        raise GibbscertError(f"require: there is no {bare!r}. {suggestion(bare, _GIVEN_BY)}")
    if measure not in measures or (bare != name and not asked.by):
        needs = "by" if measure in measures else _GIVEN_BY[measure]
        raise GibbscertError(f"require: this run does not bound {name}, which needs {needs}.")
    if bare != name and measure in ("class_error", "balanced_error", "group_error"):
        raise GibbscertError(f"require: subgroups have no {measure}. Use subgroup_error.")
    if (parts[2][0] in ">≥") != (measure in AT_LEAST):
        sign = ">=" if measure in AT_LEAST else "<="
        raise GibbscertError(f"require: only {name}{sign}… can be certified, and not {text!r}.")
    in_units = measure == "mean_error" or (measure == "group_error" and "error" not in measures)
    if parts[4] and in_units:
        raise GibbscertError(f"require: {name} is in the label's units, and not in percent.")
    if limit > 1 and not in_units:
        raise GibbscertError(f"require: {name} is a share, from 0 to 1. For percent, write a %.")
    if in_units and not (asked.clip or 0) > limit:
        raise GibbscertError(
            f"require: {name} counts no error for more than the clip, so {text.strip()!r} needs a "
            f"clip above {limit:g}.\nGive the largest error that matters to you as --clip (clip=)."
        )
    return Requirement(text.strip(), measure, bare != name, limit, parts[2] in "<>")


def requirements(asked: Asked, *, grouped: bool, abstains: bool = False) -> list[Requirement]:
    """Return those asked for. One that no rows could meet, or that any would, is refused."""
    measures = _measures(asked, grouped, abstains)
    return [_parsed(text, asked, measures) for text in asked.require]
