"""Declare the options that several commands share, each with its help."""

import argparse
import math
import re
import textwrap
from collections.abc import Callable
from typing import Any

_Add = Callable[..., object]  # the `add_argument` of a parser, or of one of its headings
MANY: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}


def heading(command: argparse.ArgumentParser, title: str, text: str = "") -> _Add:
    """Start a heading in the command's help, and return the function that adds an option to it."""
    return command.add_argument_group(title, textwrap.fill(text, 76) or None).add_argument


def reading_options(command: argparse.ArgumentParser) -> None:
    """Add the options that say how to read a file, under a heading of their own."""
    add = heading(command, "Reading the file")
    add(
        "--decimal",
        choices=".,",
        metavar="MARK",
        help="the decimal mark, a point or a comma, if the file leaves it in doubt",
    )
    add("--encoding", help="the text encoding, if it is not UTF-8, UTF-16 or Windows-1252")
    add("--sheet", help="the sheet of a workbook, by name or number")
    add(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="say whether the first row holds the columns' names. Without names, columns are "
        "numbered from 1",
    )


def group_option(add: _Add) -> None:
    add(
        "--group",
        metavar="COLUMN",
        help="the column that names groups of dependent rows, such as patients. The bounds are "
        "then about a random row of a new group",
    )


def independence_options(add: _Add) -> None:
    """Add --unique and --independent, for rows that look like copies or seem dependent."""
    add("--unique", action="store_true", help="treat equal rows as copies, and keep one of each")
    add(
        "--independent",
        action="store_true",
        help="declare that the rows are independent, though the checks find signs that they are "
        "not",
    )


def probability(text: str) -> float:
    """Return the number that was typed as 0.05 or as 5%. Its range is checked where it is used."""
    from gibbscert.config.values import typed_number  # pydantic is slow to import

    if math.isnan(number := typed_number(text)):
        raise argparse.ArgumentTypeError(f"{text!r} is not a probability such as 0.05 or 5%")
    return number


def confidence_option(add: _Add) -> None:
    """Add --delta, the probability that a bound is wrong."""
    add(
        "--delta",
        type=probability,
        default=0.05,
        help="the probability δ that a bound is wrong (default: 0.05)",
    )


def candidates_option(add: _Add) -> None:
    add(
        "--candidates",
        type=int,
        default=1,
        metavar="N",
        help="the number of models that you choose from on these rows, fixed before the first "
        "audit. The bounds are corrected for the choice by a union bound (default: 1)",
    )


def clip_option(add: _Add) -> None:
    add(
        "--clip",
        type=float,
        metavar="B",
        help="the most that one row's error counts in the mean error",
    )


def range_option(command: argparse.ArgumentParser, add: _Add) -> None:
    add(
        "--range",
        nargs=2,
        metavar=("LOW", "HIGH"),
        help="the smallest and the largest value that any row could have",
    )
    # Before Python 3.14, argparse takes a number such as -1e3 for an option.
    command._negative_number_matcher = re.compile(r"-\.?\d")


def common_guarantees(add: _Add) -> None:
    """Add --positive and --require, which `audit` and `certify` list among their first options."""
    add(
        "--positive",
        metavar="CLASS",
        help="the class to be detected. Bound its sensitivity, specificity, precision and "
        "negative predictive value",
    )
    add(
        "--require",
        metavar="CONDITION",
        help="exit with 1 unless these conditions are certified. Put each in quotes, as in "
        "`'error<=0.1'`",
        **MANY,
    )


def measure_options(command: argparse.ArgumentParser) -> _Add:
    """Add the options that choose what is bounded, and return the function that adds more."""
    add = heading(
        command,
        "What to bound",
        "With a measure, a rule or a regression, all the bounds of a run hold together with "
        "probability 1 − δ.",
    )
    add(
        "--measure",
        metavar="NAME",
        help="bound only these measures, such as `recall f1`, which makes each bound tighter",
        **MANY,
    )
    add(
        "--by",
        metavar="COLUMN",
        help="also bound each measure in every subgroup, that is, for each value of these columns",
        **MANY,
    )
    add(
        "--against",
        metavar="COLUMN",
        help="another model's predictions. Bound this model's error minus that model's",
    )
    confidence_option(add)
    return add


def rule_options(command: argparse.ArgumentParser) -> _Add:
    """Add the options that set a decision rule, and return the function that adds more."""
    add = heading(
        command,
        "Thresholds, abstention and prediction sets",
        "A LEVEL is written as 0.95 or as 95%. A threshold needs `--positive`.",
    )
    add(
        "--threshold",
        metavar="SCORE",
        help="your own threshold: predict the positive class where its score is at least this",
    )
    for name in ("sensitivity", "specificity", "precision"):
        add(f"--{name}", metavar="LEVEL", help=f"find the threshold that guarantees this {name}")
    add(
        "--max-error",
        metavar="LEVEL",
        help="let the model abstain, so that its error on the rows that it answers is at most this",
    )
    add(
        "--coverage",
        metavar="LEVEL",
        help="give prediction sets, or intervals for a regression, that contain the label at "
        "least this often",
    )
    add("--per-class", action="store_true", help="guarantee that coverage within each class")
    return add


def regression_options(command: argparse.ArgumentParser) -> _Add:
    """Add the options of a regression, and return the function that adds more."""
    add = heading(command, "Regression")
    add(
        "--regression",
        action="store_true",
        help="treat the label as a number, and bound the mean absolute error",
    )
    add(
        "--tolerance",
        metavar="T",
        help="also bound the share of rows whose prediction is off by more than this, such as 5, "
        "or 10%% of the label",
    )
    clip_option(add)
    return add


def name_option(add: _Add) -> None:
    add("--name", help="the model's name and version, which head the report")
