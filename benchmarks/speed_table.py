"""The CPU's table in docs/results/performance.md, from what `make bench` recorded."""

import math
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from benchmarks.markdown import grid

RECORDED = Path(__file__).parent / "cpu.json"
Row = tuple[str, str, str, str]
Part = Mapping[str, Any]


def _draws(part: Part) -> Iterator[Row]:
    for run in part["runs"]:
        ours, theirs = run["ours"], run["theirs"]
        cell = "{seconds:.2f} s, {megabytes:,} MB".format
        yield (
            f"A whole draw and the job's peak memory, {run['experiment']}, {run['instructions']}",
            cell(**ours),
            f"commit {part['against']}: {cell(**theirs)}",
            f"{theirs['seconds'] / ours['seconds']:.2f}×",
        )


def _gradients(part: Part) -> Iterator[Row]:
    for name, result in part["experiments"].items():

        def cell(kind: str, result: Mapping[str, float] = result) -> str:
            seconds, share = result[f"{kind}_seconds"], result[f"{kind}_peak_share"]
            return f"{1e3 * seconds:.3g} ms, {share:.0%} of peak"

        for kind, words, other, its_name in (
            ("batched", "one of four chains", "jax", "JAX, jitted"),
            ("alone", "alone", "autograd", "autograd"),
        ):
            ratio = result[f"{other}_seconds"] / result[f"{kind}_seconds"]
            against = f"{its_name}: {cell(other)}"
            yield f"A gradient, {name}, {words}", cell(kind), against, f"{ratio:.2f}×"
    yield "Matrix-product peak, float32", f"{part['peak_flops'] / 1e9:.0f} GFLOP/s", "", ""


def _log_variance(run: Part) -> float:
    """Return the variance of the logarithm of an estimated ESS, after Madras and Sokal (1988)."""
    return 10 / run["ess"]


def _mixing(part: Part) -> Iterator[Row]:
    cell = (
        "{rate:.3g} (ESS {ess:,.0f} of {draws:,} draws in {seconds:,.0f} s, step {step_size:.3f}, "
        "U = {mean:,.1f} ± {mcse:.1f})"
    ).format
    ours = part["ours"]
    for side, words in (("peer", "BlackJAX's HMC"), ("no_ramp", "without the ramp")):
        ratio = ours["rate"] / part[side]["rate"]
        spread = math.exp(math.sqrt(_log_variance(ours) + _log_variance(part[side])))
        yield (
            "Effective samples a second, binary_half",
            cell(**ours),
            f"{words}: {cell(**part[side])}",
            f"{ratio:.3g}× ({ratio / spread:.3g} to {ratio * spread:.3g})",
        )


def _step(part: Part) -> Iterator[Row]:
    def seconds(run: Part) -> float:
        return float(run["seconds"] / run["draws"])

    def cell(run: Part) -> str:
        tuning = "step {step_size:.3f}, acceptance {acceptance:.2f}".format(**run)
        return f"{seconds(run):.2f} s ({tuning})"

    ours = part["ours"]
    for side, words in (("no_ramp", "without the ramp"), ("no_halves", "without the two halves")):
        yield (
            "A chain's tuned trajectory, mnist14_half",
            cell(ours),
            f"{words}: {cell(part[side])}",
            f"{seconds(part[side]) / seconds(ours):.2f}×",
        )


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
    "draws": _draws,
    "gradients": _gradients,
    "cores": _cores,
    "rows": _sizes,
    "mixing": _mixing,
    "step": _step,
}


def markdown(recorded: Mapping[str, Any]) -> str:
    parts, head = recorded["parts"], ("what is measured", "gibbscert", "compared with", "ratio")
    rows = [row for name in PARTS if name in parts for row in PARTS[name](parts[name])]
    blocks = [f"On {recorded['machine']}.", grid([head, *rows])]
    if missing := [f"`{name}`" for name in PARTS if name not in parts]:
        blocks.append(f"Parts that have not been measured on it: {', '.join(missing)}.")
    return "\n\n".join(blocks)
