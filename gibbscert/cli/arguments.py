"""Declare the options and the help of each command. The manual's reference is made from these."""

import argparse
import textwrap
from pathlib import Path
from typing import Any, TypeAlias

from gibbscert import __version__
from gibbscert.cli.options import (
    MANY,
    candidates_option,
    clip_option,
    common_guarantees,
    confidence_option,
    group_option,
    heading,
    independence_options,
    measure_options,
    name_option,
    probability,
    range_option,
    reading_options,
    regression_options,
    rule_options,
)
from gibbscert.config.methods import DELIVERIES

_Commands: TypeAlias = "argparse._SubParsersAction[argparse.ArgumentParser]"
_FOLDER = "the `--out` folder of `gibbscert certify`, or an experiment's folder under `results/`"
_ANY_FOLDER = "the `--out` folder of `certify` or `audit`, or an experiment's under `results/`"
_GATE = {
    0: "all requirements and targets are certified, or none was given",
    1: "one of them is not",
}
_REFUSED = "the input or the options were refused; the message says why"


def _cores(text: str) -> int | None:
    if text != "all" and not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"give a number of at least 1, or all, and not {text!r}")
    return None if text == "all" else int(text)


def _help_texts(description: str, examples: list[str], statuses: dict[int, str]) -> dict[str, Any]:
    """Return the parser's arguments for the text above and below its options.

    The text is Markdown that also reads well in a terminal, since the manual shows it too.
    """
    typed = "\n".join(f"    gibbscert {example}" for example in examples)
    listed = "\n".join(f"- {status}: {meaning}" for status, meaning in statuses.items())
    wrapped = textwrap.fill(description, 78, break_on_hyphens=False)
    return {
        "description": f"{wrapped}\n\nFor example:\n\n{typed}",
        "epilog": f"Exit status:\n\n{listed}" if statuses else None,
        "formatter_class": argparse.RawDescriptionHelpFormatter,
    }


def _command(
    commands: _Commands,
    name: str,
    summary: str,
    description: str,
    *examples: str,
    statuses: dict[int, str] | None = None,
) -> argparse.ArgumentParser:
    """Add a command, and return its parser. `statuses` says what the exit statuses 0 and 1 mean."""
    listed = {**statuses, 2: _REFUSED} if statuses else {}
    return commands.add_parser(
        name, help=summary, **_help_texts(description, list(examples), listed)
    )


def _add_certify(commands: _Commands) -> None:
    command = _command(
        commands,
        "certify",
        "train a model on your data, and certify it",
        "Train a neural network on your data, and bound its true error. By default two are "
        "trained: one is certified on held-out rows, and the other by a PAC-Bayes bound on its "
        "own training rows. The one with the smaller bound is kept for `predict`. Fix the options "
        "before you look at a result: picking the best of several runs on the same rows voids the "
        "bound.",
        "certify table.csv --label outcome --out model",
        "certify table.csv --label outcome --out model --require 'error<=0.1'",
        statuses=_GATE,
    )
    command.usage = "%(prog)s table --label COLUMN --out DIR [options]"
    command.add_argument(
        "table",
        type=Path,
        help="your data: a CSV, TSV, XLSX, JSONL, ARFF, Parquet or NPZ file, or a folder of images",
    )

    add = heading(command, "Common options")
    add("--label", metavar="COLUMN", help="the column to predict")
    add(
        "--out",
        type=Path,
        required=True,
        metavar="DIR",
        help="the folder for the model, the certificate and the report",
    )
    group_option(add)
    common_guarantees(add)

    add = heading(command, "Columns and rows")
    add("--drop", metavar="COLUMN", help="leave these columns out", **MANY)
    add(
        "--categorical",
        metavar="COLUMN",
        help="treat the numbers in these columns as codes of categories",
        **MANY,
    )
    add(
        "--classes",
        metavar="CLASS",
        help="all classes of the task, in the order of the model's outputs (default: those in the "
        "labels)",
        **MANY,
    )
    add(
        "--text",
        metavar="COLUMN",
        help="a column of free text, which a pretrained encoder turns into features",
    )
    add(
        "--encoder",
        nargs="?",
        const="",
        metavar="NAME",
        help="the pretrained encoder: a Hugging Face name or a folder. Without NAME, use the "
        "default one for text or for images",
    )
    add(
        "--test",
        type=Path,
        metavar="FILE",
        help="further rows, on which the model is scored for comparison. They enter no certificate",
    )
    independence_options(add)

    measure_options(command)
    rule_options(command)
    regression_options(command)

    add = heading(command, "Methods and training")
    add(
        "--methods",
        metavar="METHOD",
        help="the methods to run, of annealed, holdout, mfvi and gibbs (default: annealed and "
        "holdout). annealed is added to your list, unless that is holdout alone or you ask for "
        "more than the error",
        **MANY,
    )
    add(
        "--deliver",
        choices=DELIVERIES,
        help="the model that `predict` uses. best takes the one with the smaller bound, and gives "
        "0.9 δ to holdout and 0.1 δ to annealed (default: best, or holdout with `--group` or if "
        "you ask for more than the error)",
    )
    add("--balance", action="store_true", help="give each class the same weight in training")
    add(
        "--learn-prior",
        type=float,
        metavar="SHARE",
        help="train the prior's mean on this share of the rows, and certify on the others",
    )
    add(
        "--steps",
        type=int,
        metavar="N",
        help="the length of the annealed path. A longer one is slower and gives a tighter bound "
        "(default: 400 to 2000, set by a short trial run)",
    )
    add(
        "--set",
        metavar="KEY=VALUE",
        help="set any config key of an experiment, as in `model.hidden=[32]`",
        **MANY,
    )
    add("--settings", type=Path, metavar="FILE", help="read such keys from a YAML file")

    reading_options(command)

    add = heading(command, "Running")
    name_option(add)
    add("--seed", type=int, default=0, help="the seed of all random numbers (default: 0)")
    add(
        "--device",
        default="auto",
        choices=["auto", "cpu", "cuda"],
        help="where to compute (default: auto, which takes a GPU if there is one)",
    )
    add("--cores", type=_cores, metavar="N", help="how many cores to use (default: all)")


def _add_audit(commands: _Commands) -> None:
    command = _command(
        commands,
        "audit",
        "certify a model that you have, from its predictions",
        "Bound the true error of any model, from its predictions on held-out rows. The rows must "
        "be independent, and must have played no part in training or choosing the model.",
        "audit predictions.csv --label outcome --prediction predicted",
        "audit predictions.csv --positive ill --require 'recall>=0.9'",
        statuses=_GATE,
    )
    command.usage = "%(prog)s table [options]"
    command.add_argument(
        "table",
        type=Path,
        help="a file with the true label and the model's output for each held-out row",
    )

    add = heading(command, "Common options")
    add(
        "--label",
        default="label",
        metavar="COLUMN",
        help="the column of true labels (default: label)",
    )
    add(
        "--prediction",
        metavar="COLUMN",
        help="the column of the model's predictions (default: prediction)",
    )
    add(
        "--out",
        type=Path,
        metavar="DIR",
        help="write the certificate and the report to this folder, for `verify` and `monitor`",
    )
    common_guarantees(add)

    add = heading(command, "Columns and rows")
    add(
        "--score",
        metavar="COLUMN",
        help="the model's scores: a column for each class, or one column with the positive "
        "class's score or the confidence in the prediction",
        **MANY,
    )
    add(
        "--classes",
        metavar="CLASS",
        help="all classes of the task, in case one has no row here",
        **MANY,
    )
    group_option(add)
    independence_options(add)

    add = measure_options(command)
    candidates_option(add)

    add = rule_options(command)
    add(
        "--abstain",
        metavar="VALUE",
        help="your own rule for abstaining: the prediction that means no answer or, with "
        "`--score`, the confidence below which the model abstains",
    )

    add = regression_options(command)
    add(
        "--low",
        metavar="COLUMN",
        help="the lower ends of your model's own intervals, which are widened to reach "
        "`--coverage`",
    )
    add("--high", metavar="COLUMN", help="the upper ends of those intervals")

    add = heading(command, "The mean of any score")
    add(
        "--value",
        metavar="COLUMN",
        help="bound the mean of this column, such as a grade or a cost. It needs no label or "
        "prediction",
    )
    range_option(command, add)
    add(
        "--binary",
        action="store_true",
        help="declare that every value is 0 or 1, which gives a tighter bound",
    )

    reading_options(command)
    name_option(heading(command, "The report"))


def _add_size(commands: _Commands) -> None:
    command = _command(
        commands,
        "size",
        "say how many labelled rows an audit needs",
        "Say how many rows to label so that an audit is likely to certify your requirements, "
        "given how good you expect the model to be. It reads no data.",
        "size --expect 0.05 --require 'error<=0.08'",
    )
    command.usage = "%(prog)s --require CONDITION --expect VALUE [options]"
    add = heading(command, "Common options")
    add(
        "--require",
        required=True,
        metavar="CONDITION",
        help="what the audit is to certify, as in `'error<=0.1'`",
        **MANY,
    )
    add(
        "--expect",
        required=True,
        metavar="VALUE",
        help="the true value that you expect, for each condition in turn",
        **MANY,
    )
    add(
        "--power",
        default=0.8,
        help="the probability with which the audit should pass (default: 0.8)",
    )
    confidence_option(add)
    candidates_option(add)

    add = heading(command, "What some measures also need")
    add(
        "--classes",
        type=int,
        metavar="K",
        help="the number of classes, for a condition on each class",
    )
    add(
        "--subgroups",
        type=int,
        metavar="G",
        help="the number of subgroups, for a condition on each subgroup",
    )
    clip_option(add)
    range_option(command, add)
    add("--binary", action="store_true", help="for a mean: every value is 0 or 1")
    add(
        "--disagree",
        metavar="SHARE",
        help="for a difference: the share of rows on which exactly one of the two models errs",
    )
    add(
        "--spread",
        metavar="SD",
        help="for a mean: the values' standard deviation (default: the largest possible)",
    )


def _add_predict(commands: _Commands) -> None:
    command = _command(
        commands,
        "predict",
        "apply a certified model to new rows",
        "Write the certified model's prediction for each new row, as CSV. Any certified "
        "threshold, abstention, prediction set or interval is applied too.",
        "predict model new.csv --keep id --out predictions.csv",
    )
    add = command.add_argument
    add("folder", type=Path, help=_FOLDER)
    add(
        "rows",
        type=Path,
        help="a file with the same input columns as the certified one, or a folder of images",
    )
    add("--out", type=Path, metavar="FILE", help="the file to write (default: standard output)")
    add("--keep", metavar="COLUMN", help="copy these columns to the output", **MANY)
    add(
        "--probabilities",
        action="store_true",
        help="add each class's probability. The certificate does not say that these are calibrated",
    )
    reading_options(command)


def _add_export(commands: _Commands) -> None:
    command = _command(
        commands,
        "export",
        "write a certified model as a PyTorch or ONNX file",
        "Write the certified model as a file that runs without gibbscert. The file is checked on "
        "the rows that certify the model.",
        "export model model.onnx",
    )
    add = command.add_argument
    add("folder", type=Path, help=_FOLDER)
    add(
        "files",
        type=Path,
        nargs="+",
        metavar="FILE",
        help="the file to write: NAME.pt2 for PyTorch, or NAME.onnx",
    )


def _add_verify(commands: _Commands) -> None:
    command = _command(
        commands,
        "verify",
        "check a certificate against its files",
        "Recompute a certificate from the files that were stored with it, and name every field "
        "that differs.",
        "verify model",
        statuses={
            0: "the certificate follows from the files, though a requirement may have failed",
            1: "something differs",
        },
    )
    add = command.add_argument
    add("folder", type=Path, help=_ANY_FOLDER)
    add(
        "--factory",
        metavar="MODULE:FUNCTION",
        help="the function that builds your own network, if that was certified from Python",
    )
    add(
        "--prior-map",
        metavar="MODULE:FUNCTION",
        help="the function that builds your own prior's map, if that was given in Python",
    )
    add(
        "--table",
        type=Path,
        metavar="FILE",
        help="the audited file, if it has moved since the audit",
    )


def _add_monitor(commands: _Commands) -> None:
    command = _command(
        commands,
        "monitor",
        "watch a deployed model on batches of new rows",
        "Check whether a certificate still holds on new rows. With labels, raise an alarm once "
        "the batches so far show that a certified bound is exceeded. Without labels, name the "
        "columns whose distribution has shifted.",
        "monitor model week_3.csv --id case",
        statuses={
            0: "there is no alarm, which does not prove that the bounds hold",
            1: "there is an alarm, in this batch or an earlier one",
        },
    )
    add = command.add_argument
    add("folder", type=Path, help=_ANY_FOLDER)
    add("rows", type=Path, help="a batch of new rows, with the same columns as the certified file")
    add(
        "--alpha",
        type=probability,
        help="the probability that a false alarm is ever raised, however many batches follow "
        "(default: 0.05)",
    )
    add(
        "--id",
        metavar="COLUMN",
        help="the column that identifies each row, so that none counts twice. It is remembered "
        "for later batches",
    )
    add(
        "--group",
        metavar="COLUMN",
        help="the column that names groups of dependent rows, if it is not the certified one",
    )
    reading_options(command)


def _add_plan(commands: _Commands) -> None:
    command = _command(
        commands,
        "plan",
        "estimate a study's time and disk space",
        "Estimate the time and the disk space that each target of a study would take on this "
        "machine, by timing a few gradients. It writes nothing.",
        "plan digits",
    )
    add = command.add_argument
    add(
        "experiments",
        nargs="*",
        help="the experiments to estimate (default: those in the config's `run`)",
    )
    add(
        "--configfile",
        "--configfiles",
        type=Path,
        metavar="FILE",
        help="further config files, read after config/config.yaml",
        **MANY,
    )
    add(
        "--config",
        metavar="KEY=VALUE",
        help="set config keys, as in `defaults.hmc.draws=500`",
        **MANY,
    )


def _add_run(commands: _Commands) -> None:
    command = _command(
        commands,
        "run",
        "run a study with Snakemake",
        "Run the research workflow in the current folder, with the config in config/config.yaml "
        "if there is one. It takes all of Snakemake's options, which `snakemake --help` lists, "
        "and uses every core unless they say otherwise. Keys after `--config` may be dotted.",
        "run --config run=digits",
        "run tables --configfile study.yaml --cores 4",
        statuses={0: "the targets were made", 1: "a job failed, or a requirement is not certified"},
    )
    command.usage = "%(prog)s [target ...] [Snakemake's options]"
    command.add_argument(
        "target",
        nargs="*",
        help="a file under `results/`, or a name such as tables, figures or report (default: all)",
    )


def command_parser() -> argparse.ArgumentParser:
    """Return the parser of `gibbscert` and of all its commands."""
    texts = _help_texts(
        "Make risk certificates: bounds on a model's error on new data that hold with a stated "
        "probability. Each command has its own `--help`.",
        ["audit predictions.csv", "certify table.csv --label outcome --out model"],
        {
            0: "the command succeeded",
            1: "a check failed: a requirement, a verification or the monitor's",
            2: "the input or the options were refused, or memory or disk space ran out",
            130: "the command was interrupted",
            141: "the program that read the output, such as `head`, closed it",
        },
    )
    parser = argparse.ArgumentParser("gibbscert", **texts)
    parser.add_argument("--version", action="version", version=__version__)
    commands = parser.add_subparsers(
        dest="command", required=True, title="Commands", metavar="COMMAND"
    )
    _add_audit(commands)
    _add_certify(commands)
    _add_size(commands)
    _add_predict(commands)
    _add_export(commands)
    _add_verify(commands)
    _add_monitor(commands)
    _command(
        commands,
        "init",
        "write a config to start a study from",
        "Write a commented config/config.yaml in the current folder, for `plan` and `run`.",
        "init",
    )
    _add_plan(commands)
    _add_run(commands)
    _command(
        commands,
        "snakefile",
        "print the path of the workflow's Snakefile",
        "Print the path of the workflow's Snakefile, so that your own workflow can load it as a "
        "Snakemake `module`.",
        "snakefile",
    )
    return parser
