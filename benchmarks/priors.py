"""What each structured prior gains or loses against the Gaussian one, on the records' designs.

The images take some of the rows and a short path, so their figures rank priors and are no records.
"""

import argparse
import tempfile
from collections.abc import Mapping
from pathlib import Path
from statistics import fmean, stdev
from typing import Any, NamedTuple

import torch
import yaml

from benchmarks.machine import machine
from benchmarks.markdown import grid
from benchmarks.records import CONFIG
from gibbscert.base.files import read_json, write_json
from gibbscert.config.resolve import merged, resolve
from gibbscert.report.wording import headline, rounded_up
from gibbscert.run.pipeline import Pipeline

RECORDED = Path(__file__).parent / "recorded" / "priors.json"
_RECORDS = yaml.safe_load(CONFIG.read_text())["experiments"]


class Problem(NamedTuple):
    experiment: dict[str, Any]
    priors: list[dict[str, Any]]  # the first is the Gaussian one
    seeds: list[int]


def _part_of(record: str, rows: int, steps: int, *priors: dict[str, Any]) -> Problem:
    anneal = {"steps": steps, "pilot_steps": 24, "checkpoints": 6}
    smaller = merged(_RECORDS[record], {"data": {"train_size": rows}, "anneal": anneal})
    return Problem(smaller, [{}, *priors], [1])


PROBLEMS = {
    "credit": Problem(
        {
            "data": {"train": "credit.csv", "label": "default"},
            "model": {"hidden": []},
            "prior": {"variance": 3, "mean": "zero"},
            "loss": {"p_min": 0.3, "floor": "soft"},
            "lambda": 0.13,
            "anneal": {"steps": 600, "pilot_steps": 80, "step_scale": 0.3, "beta_max": 8},
        },
        [{}, {"tails": "laplace"}, {"scales": "input"}, {"scales": "layer"}, {"rank": 1}],
        [0, 1, 2],
    ),
    "mnist_features": _part_of(
        "mnist_features",
        12000,
        200,
        {"smooth": 0.5},
        {"tails": "laplace"},
        {"scales": "input", "scale_sd": 0.5},
        {"rank": 9},
    ),
    "mnist_cnn": _part_of(
        "mnist_cnn", 5000, 120, {"smooth": {"convolutions": 1.5}}, {"smooth": {"layers": 0.7}}
    ),
    "fashion_cnn": _part_of(
        "fashion_cnn", 4000, 100, {"smooth": {"layers": 1}}, {"tails": "laplace"}
    ),
}


def _run(problem: Problem, prior: dict[str, Any], seed: int, data: Path) -> dict[str, Any]:
    """It pays for all the runs of its problem twice, as a record does."""
    runs = len(problem.priors) * len(problem.seeds)
    keys = merged(problem.experiment, {"prior": {"smooth": 0, **prior}, "candidates": runs**2})
    if table := keys["data"].get("train"):
        keys = merged(keys, {"data": {"train": str(data / table)}})
    run = resolve({"seed": seed, "experiments": {"model": keys}}).run("model")
    with tempfile.TemporaryDirectory() as folder:
        pipeline = Pipeline(run, "model", Path(folder), device="cpu", data_dir=str(data))
        pipeline.data()
        certificate = pipeline.certificate()
    entry = headline(certificate)
    figures = {"value": entry["value"], "error": entry["risk"], "complexity": entry["divergence"]}
    return {"prior": prior, "seed": seed, "n": certificate["n"], **figures}


def markdown(results: Mapping[str, Any]) -> str:
    def row(name: str, prior: Mapping[str, Any], runs: list[Any]) -> list[str]:
        own = [run for run in runs if run["prior"] == prior]
        values = [run["value"] for run in own]
        plain = fmean(run["value"] for run in runs if not run["prior"])
        keys = yaml.safe_dump(dict(prior), default_flow_style=True).strip()[1:-1]
        return [
            f"{name}, {runs[0]['n']:,} rows",
            f"`{keys}`" if prior else "Gaussian",
            f"{rounded_up(fmean(values))}{f' ± {stdev(values):.4f}' if len(own) > 1 else ''}",
            f"{fmean(values) - plain:+.4f}" if prior else "",
            f"{fmean(run['error'] for run in own):.4f}",
            f"{fmean(run['complexity'] for run in own):.0f}",
        ]

    rows = [row(k, prior, results["runs"][k]) for k in PROBLEMS for prior in PROBLEMS[k].priors]
    head = ["problem", "prior", "certificate", "change", "train error", "complexity C"]
    table = grid([head, *rows])
    best = rounded_up(min(run["value"] for run in results["runs"]["credit"]))
    machines = results["machines"]
    origins = " ".join(
        f"On {each}: {', '.join(name for name in PROBLEMS if machines[name] == each)}."
        for each in dict.fromkeys(machines.values())
    )
    return f"{table}\n\nThe smallest on German credit is **{best}**. {origins}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="with credit.csv, mnist/ and fashion-mnist/")
    parser.add_argument("--only", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--out", type=Path, default=RECORDED)
    given = parser.parse_args()
    earlier = read_json(given.out) if given.out.is_file() else {"machines": {}, "runs": {}}
    machines, runs = earlier["machines"], earlier["runs"]
    for name in given.only:
        _, priors, seeds = problem = PROBLEMS[name]
        runs[name] = [_run(problem, prior, seed, given.data) for prior in priors for seed in seeds]
        print(name, *runs[name], sep="\n", flush=True)
        machines[name] = machine(torch.device("cpu"))
        write_json(given.out, {"machines": machines, "runs": runs})


if __name__ == "__main__":
    main()
