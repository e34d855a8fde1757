"""Arguments of the `gibbscert` command. Each command imports what it needs when it runs."""

import argparse
import errno
import io
import os
import re
import sys
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import Any, cast

from gibbscert import __version__
from gibbscert.base.errors import GibbscertError
from gibbscert.base.imports import imported
from gibbscert.base.memory import OUT_OF_MEMORY, ran_out
from gibbscert.config.methods import DELIVERIES

_FOLDER = "results/<experiment>, or the --out folder of `gibbscert certify`"
_NO_SPACE = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
_MANY: dict[str, Any] = {"nargs": "+", "action": "extend", "default": []}


def _cores(text: str) -> int | None:
    if text != "all" and not (text.isdecimal() and int(text) > 0):
        raise argparse.ArgumentTypeError(f"give a number of at least 1, or all, and not {text!r}")
    return None if text == "all" else int(text)


def _reading_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--decimal", choices=".,", help="the decimal mark, if the file is ambiguous"
    )
    parser.add_argument("--encoding", help="if the file is not UTF-8, UTF-16 or Windows-1252")
    parser.add_argument("--sheet", help="of a workbook, by name or number")
    parser.add_argument(
        "--header",
        action=argparse.BooleanOptionalAction,
        help="whether the first row holds names; without, columns go by number, from 1",
    )


def _dependence_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--group", metavar="COLUMN", help="rows with one value of it share a patient or a device")
    add("--unique", action="store_true", help="equal rows are copies: keep one of each")
    add("--independent", action="store_true", help="your word that the rows are independent")


def _range_option(parser: argparse.ArgumentParser) -> None:
    explained = "the least and the most that any row's value could be"
    parser.add_argument("--range", nargs=2, metavar=("LOW", "HIGH"), help=explained)
    # Before Python 3.14, argparse takes a number such as -1e3 for an option.
    parser._negative_number_matcher = re.compile(r"-\.?\d")


def _guarantee_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--name", help="the model's name and version, for the report")
    add = parser.add_argument_group("guarantees, which all hold together").add_argument
    add("--positive", metavar="CLASS", help="bound its sensitivity, specificity, precision and NPV")
    add("--threshold", metavar="SCORE", help="your own cut-off: flag where the score is as high")
    for name in ("sensitivity", "specificity", "precision"):
        add(f"--{name}", metavar="LEVEL", help=f"find the threshold that guarantees this {name}")
    add("--max-error", metavar="LEVEL", help="abstain, so that the answers have at most this error")
    add("--coverage", metavar="LEVEL", help="sets or intervals that hold the label this often")
    add("--per-class", action="store_true", help="that coverage in each class")
    add("--regression", action="store_true", help="the label is a number")
    add("--tolerance", metavar="T", help="bound the share of rows that are off by more: 5 or 10%%")
    add("--clip", type=float, metavar="B", help="the largest that an error counts in their mean")
    add("--against", metavar="COLUMN", help="another model's predictions: bound the difference")
    add("--by", metavar="COLUMN", help="bounds for each value of these columns", **_MANY)
    add("--measure", metavar="NAME", help="spend δ on these alone, such as recall f1", **_MANY)
    add("--require", metavar="'error<=0.1'", help="exit with 1 unless it is certified", **_MANY)


def _certify_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", type=Path, help="CSV, TSV, XLSX, JSONL, ARFF, Parquet, NPZ, or a folder of images")
    add("--label", help="the column to predict")
    add("--out", type=Path, required=True, metavar="DIR", help="the folder for all results")
    add("--test", type=Path, help="rows to score for comparison; they enter no certificate")
    _dependence_options(parser)
    add("--text", metavar="COLUMN", help="free text, which a pretrained encoder reads")
    add(
        "--encoder",
        nargs="?",
        const="",
        metavar="NAME",
        help="a Hugging Face name or a folder; alone, the default one for text or images",
    )
    add("--learn-prior", type=float, metavar="SHARE", help="of the rows, to train the prior's mean")
    add("--drop", metavar="COLUMN", help="columns to leave out", **_MANY)
    add("--categorical", metavar="COLUMN", help="columns of numbers that are codes", **_MANY)
    add("--classes", metavar="CLASS", help="all classes of the task, in their order", **_MANY)
    _reading_options(parser)
    add(
        "--methods",
        metavar="METHOD",
        help="holdout alone; or what runs beside annealed, in place of it: mfvi, gibbs, holdout",
        **_MANY,
    )
    add(
        "--deliver",
        choices=DELIVERIES,
        help="whose network to hand over (best); under best, holdout has 0.9 δ and annealed 0.1 δ",
    )
    add("--balance", action="store_true", help="give each class the same weight in training")
    add("--delta", type=float, default=0.05, help="the chance that the bound fails (0.05)")
    add("--seed", type=int, default=0)
    add("--steps", type=int, help="of the annealed path; more are slower and tighter (400 to 2000)")
    add(
        "--set", metavar="KEY=VALUE", help="any key of an experiment, as model.hidden=[32]", **_MANY
    )
    add("--settings", type=Path, metavar="FILE", help="the same keys, from a YAML file")
    add("--device", default="auto", choices=["auto", "cpu", "cuda"])
    add("--cores", type=_cores, default=None, help="how many cores to use (all)")
    _guarantee_options(parser)


def _audit_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("table", type=Path, help="one row for each case that the model never saw")
    add("--label", default="label", help="the column of true classes (label)")
    add("--prediction", help="the column of the model's (prediction)")
    add("--score", metavar="COLUMN", help="of the positive class, or one for each class", **_MANY)
    add("--abstain", metavar="VALUE", help="the prediction that refers a row; or the --score below")
    add("--value", metavar="COLUMN", help="bound the mean of this score; it needs no label")
    _range_option(parser)
    add("--binary", action="store_true", help="each value is 0 or 1")
    add("--low", metavar="COLUMN", help="the low ends of your intervals, to widen for --coverage")
    add("--high", metavar="COLUMN", help="their high ends")
    add("--out", type=Path, metavar="DIR", help="write certificate.json and report.html there")
    add("--classes", metavar="CLASS", help="all classes of the task", **_MANY)
    add("--delta", type=float, default=0.05, help="the chance that the bound fails (0.05)")
    add("--candidates", type=int, default=1, help="models on a list fixed before the first (1)")
    _dependence_options(parser)
    _reading_options(parser)
    _guarantee_options(parser)


def _size_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "--expect",
        required=True,
        metavar="VALUE",
        help="the true one, for each requirement",
        **_MANY,
    )
    add("--require", required=True, metavar="'error<=0.1'", help="what to certify", **_MANY)
    add("--power", default=0.8, help="the chance that the audit passes (0.8)")
    add("--delta", type=float, default=0.05, help="the chance that the bound fails (0.05)")
    add("--candidates", type=int, default=1, help="models on a list fixed before the first (1)")
    add("--classes", type=int, metavar="K", help="how many there are, for class_error")
    add("--subgroups", type=int, metavar="G", help="how many values the column of --by has")
    add("--clip", type=float, metavar="B", help="the largest that an error counts in their mean")
    _range_option(parser)
    add("--binary", action="store_true", help="for a mean, each value is 0 or 1")
    add("--disagree", metavar="SHARE", help="for a difference, of the rows where one model errs")
    add("--spread", metavar="SD", help="for a mean, the standard deviation (the largest possible)")


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("gibbscert", description="Risk certificates for networks.")
    parser.add_argument("--version", action="version", version=__version__)
    command = parser.add_subparsers(dest="command", required=True).add_parser
    _certify_options(
        command("certify", help="find a network for a table, and bound its true error")
    )
    _audit_options(command("audit", help="bound the error of your own model, from its predictions"))
    _size_options(command("size", help="say how many rows to label for an audit, before any are"))

    predict = command("predict", help="label new rows with the certified network")
    predict.add_argument("folder", type=Path, help=_FOLDER)
    predict.add_argument("rows", type=Path, help="a file like the certified one, or pictures")
    predict.add_argument("--out", type=Path, metavar="FILE", help="default: standard output")
    predict.add_argument("--keep", metavar="COLUMN", help="columns to copy to the output", **_MANY)
    predict.add_argument(
        "--probabilities", action="store_true", help="of each class; they are not certified"
    )
    _reading_options(predict)

    export = command("export", help="write the certified network as a file that runs on its own")
    export.add_argument("folder", type=Path, help=_FOLDER)
    export.add_argument("files", type=Path, nargs="+", metavar="FILE", help="NAME.pt2 or NAME.onnx")

    verify = command("verify", help="recompute a certificate from its files")
    verify.add_argument("folder", type=Path, help=_FOLDER)
    verify.add_argument("--factory", metavar="MODULE:FUNCTION", help="that builds the network")
    verify.add_argument("--prior-map", metavar="MODULE:FUNCTION", help="that builds prior.map")
    verify.add_argument("--table", type=Path, help="the file of an audit, if it has moved")

    monitor = command("monitor", help="watch a deployed model on new rows")
    monitor.add_argument("folder", type=Path, help=f"{_FOLDER} or `gibbscert audit`")
    monitor.add_argument("rows", type=Path, help="a batch like the certified file")
    monitor.add_argument("--alpha", type=float, help="the chance of ever a false alarm (0.05)")
    monitor.add_argument("--id", metavar="COLUMN", help="that names each row; it is remembered")
    monitor.add_argument("--group", metavar="COLUMN", help="if it is not the certified one")
    _reading_options(monitor)

    command("init", help="write a commented config/config.yaml")
    command("run", help="run the workflow here; takes targets and Snakemake's flags")
    command("snakefile", help="print the path of the workflow, for a Snakemake `module`")

    plan = command("plan", help="print the time and disk that each target would take")
    plan.add_argument("experiments", nargs="*", help="default: those in the config's `run`")
    plan.add_argument("--configfile", "--configfiles", type=Path, **_MANY)
    plan.add_argument("--config", metavar="KEY=VALUE", **_MANY)
    return parser


def _prepare_output() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        if isinstance(sys.stdout.buffer, io.FileIO):  # unbuffered, it would drop a write's rest
            sys.stdout = open(sys.stdout.fileno(), "w", 1, closefd=False)  # noqa: SIM115
        # names and Greek letters, in any locale
        cast(io.TextIOWrapper, sys.stdout).reconfigure(encoding="utf-8", errors="backslashreplace")


def _discard_output() -> None:
    """Discard the standard output, which Python would try to flush again at exit."""
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def _command(arguments: Sequence[str]) -> int:
    if arguments[:1] == ["run"]:
        return int(import_module("gibbscert.cli.run").main(arguments[1:]))
    given = _parser().parse_args(arguments)
    if given.command == "snakefile":
        print(import_module("gibbscert.cli.run").snakefile())
        return 0
    return int(imported(f"gibbscert.cli.{given.command}").main(given))


def main(arguments: Sequence[str] | None = None) -> int:
    _prepare_output()
    try:
        status = _command(list(sys.argv[1:] if arguments is None else arguments))
        sys.stdout.flush()
        return status
    except GibbscertError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2
    except BrokenPipeError:  # the reader, such as `head`, has had enough
        _discard_output()
        return 141
    except KeyboardInterrupt:
        return 130
    except Exception as error:
        if isinstance(error, OSError) and error.errno in _NO_SPACE:
            print(f"Error: the output is cut short ({error.strerror}).", file=sys.stderr)
            _discard_output()
            return 2
        if not ran_out(error):
            raise
        print(f"Error: {OUT_OF_MEMORY}", file=sys.stderr)
        return 2
