"""The table in docs/performance.md, from a benchmark's JSON."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

Row = tuple[str, str, str, str]


def _sampling(part: Mapping[str, Any]) -> Iterator[Row]:
    peer = part["blackjax"]
    ours, theirs = (each["ess"] / each["seconds"] for each in (part["ours"], peer))
    yield (
        "Effective samples of U a second, binary_half at β = 1",
        f"{ours:.2f} (ESS {part['ours']['ess']:.0f})",
        f"BlackJAX {theirs:.3f} (ESS {peer['ess']:.0f}; {peer['steps']} steps of "
        f"{peer['step_size']:.2g}, {peer['mass']} mass)",
        f"{ours / theirs:.1f}×" if theirs else "a chain of the peer was stuck",
    )


def _gradients(part: Mapping[str, Any]) -> Iterator[Row]:
    for name, result in part["experiments"].items():

        def cell(kind: str, result: Mapping[str, float] = result) -> str:
            seconds, share = result[f"{kind}_seconds"], result[f"{kind}_peak_share"]
            return f"{1e3 * seconds:.3g} ms, {share:.0%} of peak"

        for kind, words in (("alone", "alone"), ("batched", "in a batch of four chains")):
            ratio = result["autograd_seconds"] / result[f"{kind}_seconds"]
            yield (
                f"One gradient, {name}, {words}",
                cell(kind),
                f"autograd {cell('autograd')}",
                f"{ratio:.2f}×",
            )
    yield "Matrix-product peak, float32", f"{part['peak_flops'] / 1e9:.0f} GFLOP/s", "", ""


def _cores(part: Mapping[str, Any]) -> Iterator[Row]:
    one, two = (part[k]["seconds"] for k in "12")
    yield (
        "The demo's whole workflow",
        f"{two:.0f} s on two cores",
        f"{one:.0f} s on one",
        f"{one / two:.2f}×",
    )


def _rows(part: Mapping[str, Any]) -> Iterator[Row]:
    sizes = [(int(rows), result) for rows, result in part.items() if rows.isdigit()]
    for key, what, unit in (("seconds", "time", "s"), ("megabytes", "peak memory", "MB")):
        small, large = (f"{result[key]:.0f} {unit} at {rows:,} rows" for rows, result in sizes)
        ratio = sizes[1][1][key] / sizes[0][1][key]
        yield f"`gibbscert certify` on 30 columns, {what}", large, small, f"{ratio:.1f}×"


PARTS = {"sampling": _sampling, "gradients": _gradients, "cores": _cores, "rows": _rows}


def markdown(results: Mapping[str, Any]) -> str:
    rows = [("measure", "gibbscert", "against", "ratio"), ("---",) * 4]
    rows += [
        row for name, rows_of in PARTS.items() if name in results for row in rows_of(results[name])
    ]
    return "\n".join([f"On {results['machine']}.", "", *(f"| {' | '.join(row)} |" for row in rows)])


def update(page: Path, results: Mapping[str, Any]) -> None:
    """Replace what stands between the page's two markers for this device."""
    marker = f"<!-- {results['device']} benchmark -->"
    block = f"{marker}\n{markdown(results)}\n{marker}"
    page.write_text(
        re.sub(f"{marker}.*{marker}", lambda _: block, page.read_text("utf-8"), flags=re.S), "utf-8"
    )
