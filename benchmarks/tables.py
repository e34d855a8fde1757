"""`gibbscert certify` on public tables, beside a plain hold-out with scikit-learn.

Every table gets the same defaults. docs/results.md says where the files come from.
"""

import argparse
import json
import tempfile
from collections.abc import Mapping
from pathlib import Path
from statistics import median
from typing import Any

import torch
from sklearn import datasets

from benchmarks.commands import measured
from benchmarks.machine import machine
from benchmarks.markdown import grid
from gibbscert.base.files import write_json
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
    return grid([["table", "default", "annealed", "hold-out alone", "scikit-learn"], *rows])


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

    head = ["table", "default", "release", "hold-out alone", "scikit-learn", "peak MB"]
    head += ["release's peak MB", "`predict`, and the release's"]
    rows = [row(*each) for each in _by_table(results).items()]
    return f"{grid([head, *rows])}\n\nOn {results['machine']}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help=f"with {', '.join(GIVEN)}, each as NAME.csv")
    parser.add_argument("--release", type=Path, help="a checkout to time beside this one")
    parser.add_argument("--out", type=Path, default=RECORDED)
    given, runs = parser.parse_args(), []
    for seed in SEEDS:
        for name in LABELS:
            with tempfile.TemporaryDirectory() as work:
                file = (given.folder.resolve() if name in GIVEN else Path(work)) / f"{name}.csv"
                if name in BUNDLED:
                    getattr(datasets, f"load_{name}")(as_frame=True).frame.to_csv(file, index=False)
                found = figures(file, seed, Path(work), given.release)
            runs.append({"table": name, "seed": seed, **found})
            print(runs[-1], flush=True)
            write_json(given.out, {"machine": machine(torch.device("cpu")), "runs": runs})


if __name__ == "__main__":
    main()
