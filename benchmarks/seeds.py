"""The certificates from β = 1 at other seeds, and their table in docs/results/thesis.md."""

from pathlib import Path

from benchmarks.machine import origin_of, origins
from benchmarks.markdown import grid
from gibbscert.base.files import read_json, write_json
from gibbscert.certificate.claims import find, value_of
from gibbscert.certificate.schema import claims_of
from gibbscert.report.wording import rounded_up

RECORDED = Path(__file__).parent / "recorded" / "seeds.json"
VARIANTS = {"range_once": "betting", "drawn": "none"}  # and their intervals
COLUMNS = {
    "experiment": "{experiment}",
    "seed": "{seed}",
    "whole posterior": "{range_once}",
    "drawn networks": "{drawn}",
    "R̂": "{rhat:.3f}",
    "ESS": "{ess:.0f}",
    "thinned draws": "{thinned:,}",
    "diagnostics": "{verdict}",
}


def record(results: Path) -> None:
    """Add the run in an experiment's folder, in place of an earlier one with the same seed."""
    certificate = read_json(results / "gibbs" / "certificate.json")
    diagnostics = read_json(results / "diagnostics.json")
    run = {
        "experiment": results.name,
        "seed": certificate["provenance"]["seed"],
        **{key: diagnostics["nodes"][-1][key] for key in ("draws", "rhat", "ess")},
        "thinned": certificate["methods"]["gibbs"]["range_once"]["draws"]["zero_one"],
        "verdict": " ".join(diagnostics["messages"]) or "passed",
        **origin_of(results),
    }
    for variant, interval in VARIANTS.items():
        entry = find(claims_of(certificate), "gibbs", interval=interval, variant=variant)
        assert entry is not None
        run[variant] = str(rounded_up(value_of(entry)))
    earlier = read_json(RECORDED)["runs"] if RECORDED.exists() else []
    runs = {(each["experiment"], each["seed"]): each for each in (*earlier, run)}
    write_json(RECORDED, {"runs": [runs[key] for key in sorted(runs)]})


def markdown() -> str:
    runs = read_json(RECORDED)["runs"]
    rows = ([cell.format(**run) for cell in COLUMNS.values()] for run in runs)
    named = {"{experiment} (seed {seed})".format(**run): run for run in runs}
    return f"{grid([list(COLUMNS), *rows])}\n\n{origins(named)}"
