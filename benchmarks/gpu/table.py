"""The GPU tables of docs/performance.md, from the benchmark's JSON."""

from collections.abc import Iterator, Mapping
from typing import Any

from benchmarks.markdown import grid

Outcomes = Mapping[str, Mapping[str, Any]]
CHECKS = {
    "energies": "Energies, gradients and curvature against the CPU's",
    "short runs": "Short runs of every method against the CPU's",
    "certificates": "Certificates of every method verify on the CPU",
    "graphs": "Graphs are captured",
    "resuming": "A stopped job resumes to the same bits",
    "fallbacks": "Smaller blocks, and going on with the CPU",
}


def _group(outcomes: Outcomes, group: str) -> Outcomes:
    start = f"{group}: "
    return {name.removeprefix(start): each for name, each in outcomes.items() if start in name}


def _checks(outcomes: Outcomes) -> Iterator[list[str]]:
    yield ["check", "passed", "largest relative difference"]
    for group, words in CHECKS.items():
        own = _group(outcomes, group).values()
        differences = [each["difference"] for each in own if "difference" in each]
        passed = f"{sum('error' not in each for each in own)} of {len(own)}"
        yield [words, passed, f"{max(differences):.0e}" if differences else ""]


def _timings(outcomes: Outcomes) -> Iterator[list[str]]:
    def cell(outcome: Mapping[str, Any], form: str, factor: float = 1) -> str:
        failed = "error" in outcome
        return "failed" if failed else form.format(**{k: factor * v for k, v in outcome.items()})

    yield ["measure", "time"]
    each_way = "{alone:.2f} ms alone, {batched:.2f} ms in a batch of 4; autograd {autograd:.2f} ms"
    for name, outcome in _group(outcomes, "gradient").items():
        yield [f"One gradient, {name}", cell(outcome, each_way, 1e3)]
    annealed = _group(outcomes, "annealed")
    for name, outcome in annealed.items():
        yield [f"Annealed certificate, {name}", cell(outcome, "{seconds:.1f} s")]
    if annealed and all("seconds" in outcome for outcome in annealed.values()):
        total = sum(outcome["seconds"] for outcome in annealed.values())
        yield [f"Those {len(annealed)}, one after another", f"**{total:.0f} s**"]
    for name, outcome in _group(outcomes, "gibbs").items():
        yield [f"Gibbs certificate, {name}", cell(outcome, "**{seconds:.0f} s**")]


def markdown(results: Mapping[str, Any]) -> str:
    where = "On {machine}, with PyTorch {torch}; the whole command took {seconds:.0f} s."
    tables = (grid(rows(results["outcomes"])) for rows in (_checks, _timings))
    return "\n\n".join([where.format(**results), *tables])
