"""The CPU's table in docs/performance.md, from what `make bench` recorded."""

from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from benchmarks.markdown import grid

RECORDED = Path(__file__).parent / "cpu.json"
Row = tuple[str, str, str, str]
Part = Mapping[str, Any]


def _mixing(part: Part) -> Iterator[Row]:
    def cell(run: Part) -> str:
        return (
            f"{run['rate']:.3g} (ESS {run['ess']:,.0f} of {run['draws']:,} draws, "
            f"step {run['step_size']:.3f}, U = {run['mean']:,.1f} ± {run['mcse']:.1f})"
        )

    for name, runs in part["experiments"].items():
        ours, theirs = runs["ours"], runs["theirs"]
        yield (
            f"Effective samples a second, {name}",
            cell(ours),
            f"commit {part['against']}: {cell(theirs)}",
            f"{ours['rate'] / theirs['rate']:.1f}×",
        )


def _gradients(part: Part) -> Iterator[Row]:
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


def _cores(part: Part) -> Iterator[Row]:
    for key, words in (("demo", "The demo"), ("certify", "`gibbscert certify` on 5,000 rows")):
        one, two = (part[key][cores]["seconds"] for cores in "12")
        yield words, f"{two:.0f} s on two cores", f"{one:.0f} s on one", f"{one / two:.2f}×"


def _sizes(part: Part) -> Iterator[Row]:
    def shape(run: Part) -> str:
        return f"{run['rows']:,} × {run['columns']}"

    for grown in ("rows", "columns"):
        large, small = part[grown], part["base"]
        for key, what, unit in (("seconds", "time", "s"), ("megabytes", "peak memory", "MB")):
            ours, base = (f"{run[key]:.0f} {unit} at {shape(run)}" for run in (large, small))
            yield f"Ten times the {grown}, {what}", ours, base, f"{large[key] / small[key]:.1f}×"


PARTS: dict[str, Callable[[Part], Iterator[Row]]] = {
    "gradients": _gradients,
    "cores": _cores,
    "rows": _sizes,
    "mixing": _mixing,
}


def markdown(recorded: Mapping[str, Any]) -> str:
    parts, head = recorded["parts"], ("measure", "gibbscert", "against", "ratio")
    rows = [row for name in PARTS if name in parts for row in PARTS[name](parts[name])]
    blocks = [f"On {recorded['machine']}.", grid([head, *rows])]
    if missing := [f"`{name}`" for name in PARTS if name not in parts]:
        blocks.append(f"Parts that have not been measured on it: {', '.join(missing)}.")
    return "\n\n".join(blocks)
