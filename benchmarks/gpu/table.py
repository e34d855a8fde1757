"""The GPU tables of docs/results/performance.md, from the benchmark's JSON."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

from benchmarks.markdown import grid

Outcomes = Mapping[str, Mapping[str, Any]]
CHECKS = {
    "energies": "Energies, gradients and curvature against the CPU's",
    "forces": "Float16 forces against the exact gradient",
    "noise": "The device's noise is normal, and its streams independent",
    "short runs": "Short runs of every method against the CPU's",
    "certificates": "Certificates of every method verify on the CPU",
    "graphs": "Graphs are captured, and steps read nothing back",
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


def _gradient(outcome: Mapping[str, Any]) -> str:
    batched, alone = (f"{1e6 * outcome[key]:.0f} µs" for key in ("batched", "alone"))
    return f"**{batched}** in a batch, {alone} alone" + ("" if outcome["fast"] else "; in float32")


def _mixing(outcome: Mapping[str, Any]) -> str:
    ours = "{rate:.3g} (ESS {ess:.0f}, U = {mean:.1f} ± {mcse:.1f})".format(**outcome)
    if "peer_rate" not in outcome:
        return f"{ours}; BlackJAX not measured"
    theirs = "{peer_rate:.3g} (ESS {peer_ess:.0f}, U = {peer_mean:.1f} ± {peer_mcse:.1f})"
    ratio = (
        f"**{outcome['rate'] / outcome['peer_rate']:.1f}×**" if outcome["peer_rate"] else "stuck"
    )
    return f"{ours}; BlackJAX {theirs.format(**outcome)}: {ratio}"


def _timings(outcomes: Outcomes) -> Iterator[list[str]]:
    def rows(group: str, words: str, cell: Callable[[Any], str]) -> Iterator[list[str]]:
        for name, outcome in _group(outcomes, group).items():
            yield [f"{words}, {name}", "failed" if "error" in outcome else cell(outcome)]

    yield ["measure", "result"]
    yield from rows("gradient", "A chain's gradient", _gradient)
    yield from rows("mixing", "Effective samples a second", _mixing)
    yield from rows("annealed", "Annealed certificate", lambda each: f"{each['seconds']:.1f} s")
    annealed = _group(outcomes, "annealed")
    if annealed and all("seconds" in outcome for outcome in annealed.values()):
        total = sum(outcome["seconds"] for outcome in annealed.values())
        yield [f"Those {len(annealed)}, one after another", f"**{total:.0f} s**"]


def markdown(results: Mapping[str, Any]) -> str:
    where = "On {machine}, with PyTorch {torch} and {data}; the whole command took {seconds:.0f} s."
    tables = (grid(rows(results["outcomes"])) for rows in (_checks, _timings))
    return "\n\n".join([where.format(**results), *tables])
