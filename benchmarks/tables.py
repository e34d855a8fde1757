"""`gibbscert certify` on public tables, beside a plain hold-out with scikit-learn.

Every table gets the same defaults. docs/results/tables.md says where the files come from.
"""

import argparse
import json
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from statistics import median
from typing import Any

import torch
from sklearn import datasets

from benchmarks.commands import measured
from benchmarks.machine import machine
from benchmarks.markdown import grid
from gibbscert.base.files import write_json
from gibbscert.bounds.binomial import binomial_upper
from gibbscert.bounds.one_sided import one_sided
from gibbscert.certificate.claims import find, risk_of
from gibbscert.certificate.schema import claims_of, read_certificate
from gibbscert.report.wording import headline, rounded_up

RECORDED = Path(__file__).parent / "recorded" / "tables.json"
SEEDS = range(5)
METHODS = ("default", "annealed", "holdout", "scikit-learn")
GIVEN = {"penguins": "species", "credit": "default", "phoneme": "last", "mammography": "last"}
BUNDLED = {"breast_cancer": "target", "wine": "target", "digits": "target"}  # with scikit-learn
LABELS = GIVEN | BUNDLED


def _certify(file: Path, seed: int, out: Path, *more: str, **options: Any) -> dict[str, Any]:
    label = LABELS[file.stem]
    flags = ["--label", label, "--no-header" if label == "last" else "--header", *more]
    flags += ["--seed", str(seed), "--out", str(out), "--device", "cpu"]
    cost = measured(["gibbscert", "certify", str(file), *flags], out.parent, **options)
    entry = headline(read_certificate(out / "certificate.json"))
    return {**cost, "bound": entry["value"], "error": risk_of(entry)}


def _predict(file: Path, out: Path, **options: Any) -> float:
    rows = out.with_suffix(".csv")
    rows.write_text("".join(file.read_text().splitlines(keepends=True)[:101]))
    arguments = ["gibbscert", "predict", str(out), str(rows), "--out", f"{out}_predicted.csv"]
    return min(measured(arguments, out.parent, **options)["seconds"] for _ in range(3))


def _annealed(out: Path) -> dict[str, float]:
    """The default run's annealed network, at the whole of δ."""
    certificate = read_certificate(out / "certificate.json")
    entry = find(claims_of(certificate), "annealed")
    assert entry is not None
    nats = entry["divergence"] + entry["selection_cost"]
    bound = one_sided(entry["risk"], certificate["n"], nats, certificate["delta"]).value
    return {"bound": bound, "error": entry["risk"]}


def _alone(out: Path) -> dict[str, float]:
    """Return the default run's hold-out at the whole of δ, as `--methods holdout` gives it."""
    certificate = read_certificate(out / "certificate.json")
    claim = find(claims_of(certificate), "holdout")
    assert claim is not None
    bound = binomial_upper(round(claim["sum"]), claim["count"], certificate["delta"])
    return {"bound": bound, "error": risk_of(claim)}


def with_new_bounds(run: Mapping[str, Any], file: Path, work: Path) -> dict[str, Any]:
    """Return a recorded run with gibbscert's bounds and errors from one new default run. The times
    and scikit-learn's figures stay, so the machine need not be idle."""
    default = _certify(file, run["seed"], work / "default")
    new = {
        "default": {key: default[key] for key in ("bound", "error")},
        "annealed": _annealed(work / "default"),
        "holdout": _alone(work / "default"),
    }
    return {**run, **{method: run[method] | found for method, found in new.items()}}


def figures(file: Path, seed: int, work: Path, release: Path | None) -> dict[str, Any]:
    peer = ["benchmarks.peer", str(file), LABELS[file.stem], str(seed), str(work / "peer.json")]
    found: dict[str, Any] = {
        "default": _certify(file, seed, work / "default"),
        "annealed": _annealed(work / "default"),
        "holdout": _certify(file, seed, work / "alone", "--methods", "holdout"),
        "scikit-learn": measured(peer, work) | json.loads((work / "peer.json").read_text()),
    }
    if release and seed == 0 and file.stem in GIVEN:
        found["release"] = _certify(file, seed, work / "release", checkout=release)
        found["release"]["predict"] = _predict(file, work / "release", checkout=release)
        found["default"]["predict"] = _predict(file, work / "default")
    return found


def _by_table(results: Mapping[str, Any]) -> dict[str, list[Any]]:
    return {name: [run for run in results["runs"] if run["table"] == name] for name in LABELS}


def markdown(results: Mapping[str, Any]) -> str:
    def cell(runs: list[Any]) -> str:
        low, middle, high = (rounded_up(f(r["bound"] for r in runs)) for f in (min, median, max))
        return f"**{middle}** ({low} to {high}); {median(run['error'] for run in runs):.4f}"

    rows = [
        [name.replace("_", " "), *(cell([run[method] for run in runs]) for method in METHODS)]
        for name, runs in _by_table(results).items()
    ]
    return grid([["table", "default", "annealed alone", "hold-out alone", "scikit-learn"], *rows])


def times(results: Mapping[str, Any]) -> str:
    def row(name: str, runs: list[Any]) -> list[str]:
        def seconds(method: str) -> str:
            own = [run[method]["seconds"] for run in runs]
            return f"{median(own):.1f} ({max(own):.1f})"

        now, old = runs[0]["default"], runs[0].get("release")
        peak = f"{max(run['default']['megabytes'] for run in runs):.0f}"
        then = ["", "", ""]
        if old:
            then = [f"{old['seconds']:.1f}", f"{old['megabytes']:.0f}"]
            then.append(f"{now['predict']:.2f} and {old['predict']:.2f}")
        own = [seconds("default"), then[0], seconds("holdout"), seconds("scikit-learn")]
        return [name.replace("_", " "), *own, peak, *then[1:]]

    head = ["table", "default", "earlier release", "hold-out alone", "scikit-learn", "peak MB"]
    head += ["peak MB, earlier release", "`predict`, now and in the earlier release"]
    rows = [row(*each) for each in _by_table(results).items()]
    return f"{grid([head, *rows])}\n\nOn {results['machine']}."


def _file_of(name: str, folder: Path, work: Path) -> Path:
    if name in GIVEN:
        return folder.resolve() / f"{name}.csv"
    file = work / f"{name}.csv"
    getattr(datasets, f"load_{name}")(as_frame=True).frame.to_csv(file, index=False)
    return file


def _record_bounds(folder: Path, tables: Sequence[str], seeds: Sequence[int], out: Path) -> None:
    results = json.loads((out if out.exists() else RECORDED).read_text())
    for place, run in enumerate(results["runs"]):
        if run["table"] in tables and run["seed"] in seeds:
            with tempfile.TemporaryDirectory() as work:
                file = _file_of(run["table"], folder, Path(work))
                results["runs"][place] = with_new_bounds(run, file, Path(work))
            print(results["runs"][place], flush=True)
            write_json(out, results)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"with {', '.join(GIVEN)}, each as NAME.csv")
    parser.add_argument("--release", type=Path, help="a checkout to time beside this one")
    parser.add_argument("--out", type=Path, default=RECORDED)
    parser.add_argument(
        "--bounds-of",
        nargs="*",
        choices=LABELS,
        metavar="TABLE",
        help="record only gibbscert's bounds again, of these tables or of all",
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=SEEDS, help="with --bounds-of")
    given, runs = parser.parse_args(), []
    if given.bounds_of is not None:
        _record_bounds(given.folder, given.bounds_of or list(LABELS), given.seeds, given.out)
        return
    for seed in SEEDS:
        for name in LABELS:
            with tempfile.TemporaryDirectory() as work:
                file = _file_of(name, given.folder, Path(work))
                found = figures(file, seed, Path(work), given.release)
            runs.append({"table": name, "seed": seed, **found})
            print(runs[-1], flush=True)
            write_json(given.out, {"machine": machine(torch.device("cpu")), "runs": runs})


if __name__ == "__main__":
    main()
