"""Both limits of the free energy F, beside the F that the thesis's certificates imply."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from benchmarks.machine import origin_of, origins
from benchmarks.markdown import grid
from gibbscert.base.files import read_json, write_json
from gibbscert.bounds.kl import confidence_term, kl, kl_upper
from gibbscert.report.tables import PUBLISHED

FOLDER = Path(__file__).parent / "recorded"
RECORDED = FOLDER / "free_energy.json"
CERTIFICATE = "kl asymptotic zero_one"
LIMITS = ("steps", "works", "lower", "upper", "status", "delta")


def record(results: Path) -> None:
    found = read_json(results / "gibbs" / "free_energy.json")
    earlier = read_json(RECORDED)["experiments"] if RECORDED.exists() else {}
    limits = {found["experiment"]: {key: found[key] for key in LIMITS} | origin_of(results)}
    write_json(RECORDED, {"experiments": dict(sorted((earlier | limits).items()))})


def _published(table: str, name: str, column: str) -> float:
    printed = PUBLISHED[table]
    return float(printed["rows"][name]["gibbs"][printed["columns"].index(column)])


def implied_free_energy(name: str, n: int) -> float:
    """Return the largest F under which the published asymptotic 0-1 certificate holds.

    It takes the published losses as exact and spends all of δ = 0.05 on the bound, so any margin
    lowers it.
    """
    error, loss = (
        _published("table_4_3", name, f"train {each}") for each in ("zero_one", "cross_entropy")
    )
    nats = n * kl(error, _published("table_4_4", name, CERTIFICATE))
    return nats - confidence_term(n, 0.05) + n * loss


def least_certificate(whole: Mapping[str, Any], free_energy: float) -> float:
    """Return the certificate from our losses and that F, with no Monte Carlo margin."""
    n, train = whole["n"], whole["methods"]["gibbs"]["train"]
    nats = free_energy - n * train["cross_entropy"] + confidence_term(n, whole["delta"])
    return kl_upper(train["zero_one"], nats / n)


def _column(name: str, limits: Mapping[str, Any]) -> dict[str, str]:
    whole = read_json(FOLDER / name / "certificate.json")
    gibbs, implied = whole["methods"]["gibbs"], implied_free_energy(name, whole["n"])
    least = least_certificate(whole, limits["lower"])
    return {
        "experiment": name,
        "steps of each path": f"{limits['steps']:,}",
        "limits of F": f"{math.floor(limits['lower']):,} to {math.ceil(limits['upper']):,}",
        "F by the corrected rule": f"{gibbs['corrected']['neg_log_z']:,.0f}",
        "F by the trapezium rule": f"{gibbs['neg_log_z']:,.0f}",
        "largest F that the published figures allow": f"{implied:,.0f}",
        "smallest certificate that our F allows": f"{least:.4f}",
        "published certificate": f"{_published('table_4_4', name, CERTIFICATE):.4f}",
    }


def markdown() -> str:
    recorded = read_json(RECORDED)["experiments"]
    columns = [_column(*each) for each in recorded.items()]
    table = grid([key, *(column[key] for column in columns)] for key in columns[0])
    return f"{table}\n\n{origins(recorded)}"
