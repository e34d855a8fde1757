"""The tables of the README and the docs, from the results in benchmarks/recorded/.

`python -m benchmarks.recorded` rewrites the tables and the README's figure. Given the folders of
finished experiments or sweeps, it first records them: all of an experiment's methods, or the
annealed one if only that has been run. `--only` records a part of an experiment.
"""

import argparse
import json
import math
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import matplotlib

from benchmarks import (
    against_mapie,
    deep_rows,
    encoders,
    large_audits,
    monitor,
    priors,
    records,
    seeds,
    speed_table,
    sweeps,
    validity_of_guarantees,
)
from benchmarks import tables as real_tables
from benchmarks.gpu import table as gpu_table
from benchmarks.machine import origin_of, origins
from benchmarks.markdown import filled, grid
from gibbscert.base.files import read_json, write_json
from gibbscert.bounds.classes import joint_moment, joint_upper
from gibbscert.certificate.claims import find, value_of
from gibbscert.certificate.schema import claims_of, read_certificate
from gibbscert.config.schema import THESIS
from gibbscert.report.figures.certificates import annealing
from gibbscert.report.figures.style import STYLE
from gibbscert.report.tables import PUBLISHED
from gibbscert.report.wording import rounded_up

ROOT = Path(__file__).parent.parent
FOLDER = ROOT / "benchmarks" / "recorded"
PAGES = tuple(
    page
    for page in (ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md")))
    if re.search(r"^<!-- recorded: \S+ -->$", page.read_text("utf-8"), flags=re.M)
)
_DONE = re.compile(r"Done in [\d.]+ s \(([\d.]+) s of CPU\), peak memory (\d+) MB")
_RESUMED = re.compile(r"Continuing from .* \(([\d.]+) s of CPU so far\)")
_NODE_KEYS = ("beta", "chains", "draws", "rhat", "ess", "acceptance", "passed", "gradients")


def cost_of(log: str) -> dict[str, float] | None:
    """Return a finished job's CPU time and memory, counting the runs that it resumed."""
    if not (done := _DONE.search(log)):
        return None
    seconds = sum(map(float, [done[1], *_RESUMED.findall(log)]))
    return {"cpu_seconds": round(seconds, 1), "megabytes": int(done[2])}


def record(results: Path) -> None:
    """Keep an experiment's certificate as it is, and beside it its diagnostics and its cost."""
    whole = (results / "certificate.json").is_file()
    certificate = read_json(results / ("" if whole else "annealed") / "certificate.json")
    name = certificate["experiment"]
    logs = {job: results / "logs" / f"{job}.log" for job in certificate["provenance"]["stages"]}
    costs = {job: cost_of(log.read_text()) for job, log in logs.items() if log.is_file()}
    jobs = {job: cost for job, cost in costs.items() if cost}
    sampled = "gibbs" in certificate["methods"]
    nodes = read_json(results / "diagnostics.json")["nodes"] if sampled else []
    kept = [{key: node[key] for key in _NODE_KEYS} for node in nodes]
    write_json(FOLDER / name / "certificate.json", certificate)
    write_json(FOLDER / name / "run.json", {**origin_of(results), "nodes": kept, "jobs": jobs})


PARTS: dict[str, Callable[[Path], None]] = {
    "seed": seeds.record,
    "free_energy": deep_rows.record,
}


@dataclass(frozen=True)
class Recorded:
    name: str
    certificate: Mapping[str, Any]
    run: Mapping[str, Any]

    def figure(self, path: str) -> Any:
        """Return the value at a dotted path under the certificate's `methods`."""
        value = self.certificate["methods"]
        for key in path.split("."):
            value = value[key]
        return value

    def bound(self, method: str, interval: str, variant: str | None = None) -> str:
        entry = find(claims_of(self.certificate), method, interval=interval, variant=variant)
        assert entry is not None
        failed = ", failed diagnostics" if entry["status"] == "failed_diagnostics" else ""
        return f"{rounded_up(value_of(entry))}{failed}"

    def thesis(self, table: str, method: str, column: str) -> str:
        printed = PUBLISHED[table]
        return f"{printed['rows'][self.name][method][printed['columns'].index(column)]:.4f}"

    def beside_thesis(self, method: str, interval: str) -> str:
        table = "table_4_3" if interval == "kl_inverse" else "table_4_4"
        theirs = self.thesis(table, method, f"kl {interval} zero_one")
        return f"{self.bound(method, interval)} ({theirs})"

    def errors(self, section: str) -> str:
        return " / ".join(
            f"{self.figure(f'{section}.{p}.zero_one'):.4f}" for p in ("train", "test")
        )

    def free_energy(self, section: str) -> str:
        sums = self.figure(section)
        return "{neg_log_z:,.0f} ± {neg_log_z_mcse:.0f} ± {discretisation_error:.0f}".format(**sums)

    def minutes(self, *jobs: str) -> str:
        taken = (job for name, job in self.run["jobs"].items() if name.startswith(jobs))
        return f"{sum(job['cpu_seconds'] for job in taken) / 60:.1f}"

    def joint_balanced(self) -> str:
        """Return the joint bound on the balanced error, from the errors in each class."""
        section = self.figure("annealed")
        rows, errors = section["classes"]["rows"], section["classes"]["errors"]
        nats = section["complexity"] + section["selection_cost"] + joint_moment(rows)
        return str(
            rounded_up(joint_upper(rows, errors, nats - math.log(self.certificate["delta"])))
        )

    def whole_posterior(self) -> str:
        theirs = self.thesis("table_4_3", "gibbs", "kl kl_inverse zero_one")
        return f"{self.bound('gibbs', 'betting', 'range_once')} ({theirs})"

    @property
    def sampled(self) -> Sequence[Mapping[str, Any]]:
        return self.run["nodes"][1:]


Cells = Mapping[str, Callable[[Recorded], str]]
HEADLINE: Cells = {
    "Gibbs, whole posterior (thesis)": Recorded.whole_posterior,
    "mean-field (thesis)": lambda r: r.beside_thesis("mfvi", "kl_inverse"),
    "annealed network": lambda r: f"**{r.bound('annealed', 'none')}**",
    "its test error": lambda r: f"{r.figure('annealed.test.zero_one'):.4f}",
}
DRAWN: Cells = {
    "whole posterior (thesis)": Recorded.whole_posterior,
    "drawn networks": lambda r: r.bound("gibbs", "none", "drawn"),
    "train / test error": lambda r: r.errors("gibbs"),
    "upper limit of F": lambda r: f"{math.ceil(r.figure('gibbs.drawn.neg_log_z_upper')):,}",
    "draws per chain": lambda r: f"{r.sampled[-1]['draws']:,}",
    "R̂": lambda r: f"{r.sampled[-1]['rhat']:.3f}",
    "ESS": lambda r: f"{r.sampled[-1]['ess']:.0f}",
    "thinned draws": lambda r: f"{r.figure('gibbs.range_once.draws.zero_one'):,}",
    "gradients": lambda r: (
        f"{r.figure('gibbs.gradients') - sum(node['gradients'] for node in r.sampled[:-1]):,}"
    ),
    "minutes": lambda r: r.minutes("chains_1.0", "gibbs_pilot", "forward", "certify_gibbs"),
}
ANNEALED: Cells = {
    "certificate": HEADLINE["annealed network"],
    "certificate at β = 1": lambda r: r.bound("annealed", "none", "beta_1"),
    "bound on the balanced error": Recorded.joint_balanced,
    "train / test error": lambda r: r.errors("annealed"),
    "β": lambda r: f"{r.figure('annealed.beta'):.2f}",
    "complexity C": lambda r: f"{round(r.figure('annealed.complexity')):,}",
    "gradients": lambda r: f"{r.figure('annealed.gradients'):,}",
    "minutes": lambda r: r.minutes("pilot", "path", "certify_annealed"),
}
RECORDS: Cells = {
    **{
        key: cell
        for key, cell in ANNEALED.items()
        if key not in ("certificate at β = 1", "bound on the balanced error", "minutes")
    },
    "certificate": lambda r: f"**{rounded_up(records.bound_in_full(r.certificate))}**",
    "correction for the grid, nats": lambda r: (
        f"{math.log(r.certificate['candidates']) + records.unpaid_nats(r.certificate):.1f}"
    ),
    "minutes": lambda r: r.minutes(""),
}
LEARNT: Cells = {
    **RECORDS,
    "test-set bound of the prior's mean": lambda r: str(
        rounded_up(records.prior_bound_in_full(r.certificate))
    ),
}
GIBBS: Cells = {
    "train cross-entropy (thesis)": lambda r: (
        f"{r.figure('gibbs.train.cross_entropy'):.4f} "
        f"({r.thesis('table_4_3', 'gibbs', 'train cross_entropy')})"
    ),
    "train / test error": lambda r: r.errors("gibbs"),
    "KL divergence per row": lambda r: f"{r.figure('gibbs.kl') / r.certificate['n']:.4f}",
    "certificate, asymptotic (thesis)": lambda r: r.beside_thesis("gibbs", "asymptotic"),
    "the same, with the corrected rule": lambda r: r.bound("gibbs", "asymptotic", "corrected"),
    "certificate, kl-inverse (thesis)": lambda r: r.beside_thesis("gibbs", "kl_inverse"),
    "draws per chain at β = 1": DRAWN["draws per chain"],
    "values of β that pass the diagnostics": lambda r: (
        f"{sum(node['passed'] for node in r.sampled)} of {len(r.sampled)}"
    ),
    "largest R̂": lambda r: f"{max(node['rhat'] for node in r.sampled):.3f}",
    "smallest ESS": lambda r: f"{min(node['ess'] for node in r.sampled):.0f}",
    "F by the trapezium rule": lambda r: r.free_energy("gibbs"),
    "F by the corrected rule": lambda r: r.free_energy("gibbs.corrected"),
    "upper limit of F from the annealed path": lambda r: (
        f"{r.figure('annealed.neg_log_z_upper'):,.0f}"
    ),
    "warnings": lambda r: str(len(r.certificate["warnings"])),
    "gradients": lambda r: f"{r.figure('gibbs.gradients'):,}",
    "minutes": lambda r: r.minutes("chains"),
    "peak memory of a job, MB": lambda r: (
        f"{max(job['megabytes'] for job in r.run['jobs'].values()):,}"
    ),
}
MEAN_FIELD: Cells = {
    "train / test error": lambda r: r.errors("mfvi"),
    "certificate, asymptotic (thesis)": lambda r: r.beside_thesis("mfvi", "asymptotic"),
    "certificate, kl-inverse (thesis)": lambda r: r.beside_thesis("mfvi", "kl_inverse"),
    "weighted: weight of the KL term": lambda r: f"{r.figure('mfvi.weighted.kl_weight'):g}",
    "weighted: train / test error": lambda r: r.errors("mfvi.weighted"),
    "weighted: certificate, asymptotic": lambda r: r.bound("mfvi", "asymptotic", "weighted"),
    "weighted: certificate, kl-inverse": lambda r: r.bound("mfvi", "kl_inverse", "weighted"),
    "minutes": lambda r: r.minutes("mfvi"),
}
COVERAGE = {
    "task": "{task}",
    "sampler": "{sampler}",
    "δ": "{delta}",
    "data sets": "{sets}",
    "violated": "**{violated}**",
    "allowed": "{allowed}",
    "no certificate": "{refused}",
    "violated with C halved": "{violated_with_half_of_c}",
    "smallest slack": "{least_slack:.4f}",
    "median slack": "{median_slack:.3f}",
}
OF_GIBBS = {
    "statement": "{statement}",
    "violated": "**{violated}**",
    "allowed": "{allowed}",
    "violated with a wrong sign": "{wrong_sign}",
    "violated without log(1/α)": "{no_margin}",
    "violated with C halved": "{half_of_c}",
    "violated without thinning": "{no_thinning}",
    "median slack": "{median_slack:.3f}",
}
USES = {
    "task": "{task}",
    "method": "{deliver}",
    "δ": "{delta}",
    "data sets": "{sets}",
    "violated": "**{violated}**",
    "allowed": "{allowed}",
    "no certificate": "{refused}",
    "violated with the mistake": "{wrong_way}",
}


def experiments(names: Sequence[str] = THESIS) -> list[Recorded]:
    return [
        Recorded(name, *(read_json(FOLDER / name / f) for f in ("certificate.json", "run.json")))
        for name in names
    ]


def _rows(ran: Sequence[Recorded], cells: Cells) -> list[list[str]]:
    rows = ([each.name, *(cell(each) for cell in cells.values())] for each in ran)
    return [["experiment", *cells], *rows]


def _origins(ran: Sequence[Recorded]) -> str:
    return origins({each.name: each.run for each in ran})


def tables() -> dict[str, str]:
    recorded = experiments()

    def coverage(name: str, columns: Mapping[str, str]) -> str:
        cases = json.loads((FOLDER / name).read_text())
        cases = [{k: "–" if v is None else v for k, v in case.items()} for case in cases]
        rows = ([cell.format(**case) for cell in columns.values()] for case in cases)
        return grid([list(columns), *rows])

    def ending(kind: str) -> list[Recorded]:
        return experiments([name for name in records.NAMES if name.endswith(kind)])

    def of_records(ran: list[Recorded], cells: Cells) -> str:
        return f"{grid(_rows(ran, cells))}\n\n{_origins(ran)}"

    def in_columns(cells: Cells) -> str:
        return f"{grid(zip(*_rows(recorded, cells), strict=True))}\n\n{_origins(recorded)}"

    def best(source: str) -> list[str]:
        ran = experiments([f"{source}_{kind}" for kind in ("cnn", "features", "learnt")])
        return [str(rounded_up(records.bound_in_full(each.certificate))) for each in ran]

    kinds = ["data", "raw pixels", "fixed features", "prior learnt on half the rows"]
    on_gpu = FOLDER / "gpu.json"
    return {
        "headline": grid(_rows(recorded, HEADLINE)),
        "annealed": of_records(recorded, ANNEALED),
        "drawn": of_records(recorded, DRAWN),
        "seeds": seeds.markdown(),
        "deep_rows": deep_rows.markdown(),
        "coverage_of_gibbs": coverage("coverage_of_gibbs.json", OF_GIBBS),
        "gibbs": in_columns(GIBBS),
        "mean-field": in_columns(MEAN_FIELD),
        **{f"sweep_{name}": sweeps.markdown(name) for name in sweeps.recorded_names()},
        "coverage": coverage("coverage.json", COVERAGE),
        "uses": coverage("uses.json", USES),
        "table_times": real_tables.times(read_json(real_tables.RECORDED)),
        "tables": real_tables.markdown(read_json(real_tables.RECORDED)),
        "records": grid([kinds, ["MNIST", *best("mnist")], ["Fashion-MNIST", *best("fashion")]]),
        "pixels": of_records(ending("_cnn"), RECORDS),
        "features": of_records(ending("_features"), RECORDS),
        "learnt": of_records(ending("_learnt"), LEARNT),
        "priors": priors.markdown(read_json(priors.RECORDED)),
        "encoders": encoders.markdown(read_json(encoders.RECORDED)),
        "guarantees": validity_of_guarantees.markdown(read_json(validity_of_guarantees.RECORDED)),
        "monitor": monitor.markdown(read_json(monitor.RECORDED)),
        "mapie": against_mapie.markdown(read_json(against_mapie.RECORDED)),
        "widths": against_mapie.widths_markdown(read_json(against_mapie.RECORDED_WIDTHS)),
        "large_audits": large_audits.markdown(read_json(large_audits.RECORDED)),
        "cpu": speed_table.markdown(read_json(speed_table.RECORDED)),
        "gpu": gpu_table.markdown(read_json(on_gpu)) if on_gpu.exists() else "Not run on a GPU.",
    }


def with_tables(page: str) -> str:
    return filled(page, tables())


def rewrite_pages() -> None:
    for page in PAGES:
        page.write_text(with_tables(page.read_text("utf-8")), "utf-8")


def redraw_figure() -> None:
    certificate = read_certificate(FOLDER / "binary_half" / "certificate.json")
    with matplotlib.rc_context(STYLE):
        annealing(certificate).savefig(ROOT / "docs" / "annealing.png")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "results", type=Path, nargs="*", help="results/<experiment> or results/sweeps/<name>"
    )
    parser.add_argument("--only", choices=PARTS)
    given = parser.parse_args()
    for results in given.results:
        if given.only:
            PARTS[given.only](results)
        elif results.parent.name == "sweeps":
            sweeps.record(results)
        else:
            record(results)
    rewrite_pages()
    redraw_figure()


if __name__ == "__main__":
    main()
