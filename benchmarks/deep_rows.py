"""F from both sides, beside the F that the thesis's certificates imply (docs/reproduction.md)."""

import math
from pathlib import Path

from benchmarks.markdown import grid
from gibbscert.artifacts.files import read_json, write_json
from gibbscert.bounds.kl import kl
from gibbscert.report.published import PUBLISHED

FOLDER = Path(__file__).parent / "recorded"
RECORDED = FOLDER / "free_energy.json"
LIMITS = ("steps", "works", "lower", "upper", "status", "delta")


def record(results: Path) -> None:
    found = read_json(results / "gibbs" / "free_energy.json")
    earlier = read_json(RECORDED)["experiments"] if RECORDED.exists() else {}
    limits = {found["experiment"]: {key: found[key] for key in LIMITS}}
    write_json(RECORDED, {"experiments": dict(sorted((earlier | limits).items()))})


def _published(table: str, name: str, column: str) -> float:
    printed = PUBLISHED[table]
    return float(printed["rows"][name]["gibbs"][printed["columns"].index(column)])


def implied_free_energy(name: str, n: int) -> float:
    """The most that F can be if the published asymptotic 0-1 certificate holds. It takes the
    published losses as exact and spends all of δ = 0.05 on the bound, so any margin lowers it."""
    error, loss = (
        _published("table_4_3", name, f"train {each}") for each in ("zero_one", "cross_entropy")
    )
    nats = n * kl(error, _published("table_4_4", name, "kl asymptotic zero_one"))
    return nats - math.log(2 * math.sqrt(n) / 0.05) + n * loss


def markdown() -> str:
    rows = []
    for name, limits in read_json(RECORDED)["experiments"].items():
        whole = read_json(FOLDER / name / "certificate.json")
        gibbs = whole["methods"]["gibbs"]
        implied = implied_free_energy(name, whole["n"])
        figures = [math.floor(limits["lower"]), math.ceil(limits["upper"])]
        figures += [gibbs["neg_log_z"], gibbs["corrected"]["neg_log_z"], implied]
        rows.append([name, *(f"{each:,.0f}" for each in (limits["steps"], *figures))])
    head = ["experiment", "steps of a path", "F at least", "F at most", "trapezium", "corrected"]
    return grid([[*head, "the thesis implies at most"], *rows])
