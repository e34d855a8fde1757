"""The verdicts on the default chains at other seeds, and their table in docs/results.md."""

from pathlib import Path

from benchmarks.markdown import grid
from gibbscert.artifacts.files import read_json, write_json

RECORDED = Path(__file__).parent / "recorded" / "seeds.json"


def record(results: Path) -> None:
    """`results` is an experiment's folder, with diagnostics.json. A run with other numbers of
    draws is kept beside it, so that a failure stays on record."""
    diagnostics = read_json(results / "diagnostics.json")
    nodes = diagnostics["nodes"][1:]
    run = {
        "experiment": results.name,
        "seed": nodes[-1]["settings"]["seed"],
        "draws": [node["draws"] for node in nodes],
        "largest_rhat": max(node["rhat"] for node in nodes),
        "least_ess": min(node["ess"] for node in nodes),
        "gradients": sum(node["gradients"] for node in nodes),
        "messages": diagnostics["messages"],
    }
    earlier = read_json(RECORDED)["runs"] if RECORDED.exists() else []
    runs = {(r["experiment"], r["draws"][-1], r["seed"]): r for r in (*earlier, run)}
    write_json(RECORDED, {"runs": [runs[key] for key in sorted(runs)]})


def markdown() -> str:
    head = [
        "experiment",
        "draws at β = 1",
        "seed",
        "largest R̂",
        "least ESS",
        "gradients",
        "verdict",
    ]
    rows = (
        [
            run["experiment"],
            str(run["draws"][-1]),
            str(run["seed"]),
            f"{run['largest_rhat']:.3f}",
            f"{run['least_ess']:.0f}",
            f"{run['gradients']:,}",
            " ".join(run["messages"]) or "passed",
        ]
        for run in read_json(RECORDED)["runs"]
    )
    return grid([head, *rows])
