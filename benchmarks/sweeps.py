"""The built-in sweeps as they were recorded, and their tables in docs/results/thesis.md."""

from pathlib import Path
from typing import Any

from benchmarks.machine import origin_of
from benchmarks.markdown import grid
from gibbscert.base.files import read_json, write_json

FOLDER = Path(__file__).parent / "recorded" / "sweeps"
COLUMNS = {
    "train cross-entropy": "{train_cross_entropy:.4f}",
    "train / test error": "{train_zero_one:.4f} / {test_zero_one:.4f}",
    "acceptance": "{acceptance:.2f}",
    "ESS": "{ess:.0f}",
    "diagnostics": "{status}",
}


def record(results: Path) -> None:
    """`results` is results/sweeps/<name>."""
    sweep = read_json(results / "sweep.json")
    write_json(FOLDER / f"{results.name}.json", {**sweep, **origin_of(results)})


def recorded_names() -> list[str]:
    return sorted(file.stem for file in FOLDER.glob("*.json"))


def _with_reason(row: dict[str, Any]) -> dict[str, Any]:
    return {**row, "status": row.get("reason") or row["status"]}


def markdown(name: str) -> str:
    sweep = read_json(FOLDER / f"{name}.json")
    rows = (
        [str(row["value"]), *(cell.format(**_with_reason(row)) for cell in COLUMNS.values())]
        for row in sweep["rows"]
    )
    table = grid([[f"`{sweep['key']}`", *COLUMNS], *rows])
    return f"{table}\n\nCommit {sweep['commit']}, on {sweep['machine']}."
