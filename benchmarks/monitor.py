"""The monitor's false alarms and delay on rows that repeat by chance, in batches of several sizes.

No row has an ID. The audit is the command's, and each batch goes through the command's reader and
its monitor; only the writing of the state between batches is left out. A stream in which nothing
has changed comes from the audited distribution. In the other, the error triples.
"""

import argparse
import contextlib
import io
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from benchmarks.markdown import grid
from gibbscert.auditing.monitoring.batches import Labelled, read_batch
from gibbscert.auditing.monitoring.prints import Naming
from gibbscert.auditing.monitoring.watch import USUAL_ALPHA, Watch
from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import read_json, write_json
from gibbscert.cli.main import main as command
from gibbscert.data.readers.cells import Reading

RECORDED = Path(__file__).parent / "recorded" / "monitor.json"
AUDITED, ROWS, ERROR = 1000, 300, 0.1
SIZES = (1, 5, 100, ROWS)
LEAVES = 0.45 * np.random.default_rng(0).random(8)
PRICES = np.random.default_rng(1).integers(100, 10_000, 200) / 100
MISSES = np.random.default_rng(2).uniform(-0.4, 0.4, 200)


def tree(generator: np.random.Generator, rows: int, error: float) -> pd.DataFrame:
    """Return the scores of a tree with 16 leaves, which have many digits and still repeat."""
    y, leaf = generator.integers(2, size=rows), generator.choice(LEAVES, rows)
    predicted = y ^ (generator.random(rows) < error)
    return pd.DataFrame({"label": y, "score": np.where(predicted, 1 - leaf, leaf)})


def price_list(generator: np.random.Generator, rows: int, error: float) -> pd.DataFrame:
    """Return sales of 200 items. The share `error` of the list has a price that is far off."""
    item = generator.integers(len(PRICES), size=rows)
    price = PRICES[item] + 5 * (item < error * len(PRICES))
    return pd.DataFrame({"label": price.round(2), "prediction": PRICES[item] + MISSES[item]})


class World(NamedTuple):
    draw: Callable[[np.random.Generator, int, float], pd.DataFrame]
    flags: str


WORLDS = {
    "a tree's scores": World(tree, "--positive 1 --score score --sensitivity 0.8"),
    "a price list": World(price_list, "--tolerance 1 --clip 10 --independent"),
}


class Watched(NamedTuple):
    counted: int
    alarm: int | None  # the rows that it took, of those that its bound is about
    stopped: bool


def _part(whole: Labelled, rows: slice) -> Labelled:
    """Return what the reader would make of a file with these rows alone."""
    contents, inputs = (
        [column._replace(values=column.values[rows]) for column in columns]
        for columns in (whole.contents, whole.inputs)
    )
    return Labelled(whole.origin, whole.outputs.on(rows), contents, inputs)


def watched(folder: Path, file: Path, size: int) -> Watched:
    """Return what a new monitor makes of the file's rows, in batches of `size`."""
    certificate = read_json(folder / "certificate.json")
    whole = read_batch(folder, certificate, file, Reading()).labelled
    assert whole is not None
    watch, counted = Watch(folder, folder, certificate, None), 0
    for start in range(0, len(whole.outputs.y), size):
        try:
            batch = _part(whole, slice(start, start + size))
            counted += watch.add(batch, file.name, str(start), Naming()).rows
        except GibbscertError:
            return Watched(counted, None, True)
    alarms = [track["alarm"] for track in watch.tracks]
    first = alarms[0]["after"] if alarms[0] else None  # that of the error
    return Watched(counted, first or (counted if any(alarms) else None), False)


def trial(name: str, seed: int, sizes: tuple[int, ...] = SIZES) -> dict[int, list[Watched]]:
    """Return for each size of batch the outcome of an unchanged stream, and of a worse one."""
    world, generator = WORLDS[name], np.random.default_rng([list(WORLDS).index(name), seed])
    with tempfile.TemporaryDirectory() as top, contextlib.redirect_stdout(io.StringIO()):
        table, same, worse, folder = (Path(top, each) for each in ("t.csv", "a.csv", "b.csv", "o"))
        world.draw(generator, AUDITED, ERROR).to_csv(table, index=False)
        world.draw(generator, ROWS, ERROR).to_csv(same, index=False)
        world.draw(generator, ROWS, 3 * ERROR).to_csv(worse, index=False)
        if command(["audit", str(table), *world.flags.split(), "--out", str(folder)]):
            raise RuntimeError(f"the audit of {name} failed")
        return {size: [watched(folder, file, size) for file in (same, worse)] for size in sizes}


def summary(name: str, runs: int) -> list[dict[str, Any]]:
    trials, rows = [trial(name, seed) for seed in range(runs)], []
    for size in SIZES:
        same, worse = zip(*(each[size] for each in trials), strict=True)
        delays = [each.alarm or np.inf for each in worse]
        rows.append(
            {
                "world": name,
                "batch": size,
                "runs": runs,
                "rows_counted": sum(each.counted for each in (*same, *worse)) / (2 * runs * ROWS),
                "stops": sum(each.stopped for each in (*same, *worse)),
                "false_alarms": sum(each.alarm is not None for each in same),
                "delay": np.quantile(delays, [0.25, 0.5, 0.75], method="lower")
                .clip(0, ROWS)
                .tolist(),
            }
        )
    return rows


def markdown(results: Mapping[str, Any]) -> str:
    head = ["data", "rows per batch", "rows counted", "refusals", "false alarms"]
    head += ["median delay (quartiles)"]
    rows = (
        [
            row["world"],
            "one file" if row["batch"] == results["rows_in_a_stream"] else str(row["batch"]),
            f"{row['rows_counted']:.1%}",
            str(row["stops"]),
            f"{row['false_alarms']} of {row['runs']}",
            "{1:.0f} ({0:.0f} to {2:.0f})".format(*row["delay"]),
        ]
        for row in results["rows"]
    )
    return grid([head, *rows])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--out", type=Path, default=RECORDED)
    given = parser.parse_args()
    rows = [row for name in WORLDS for row in summary(name, given.runs)]
    results = {"alpha": USUAL_ALPHA, "rows_in_a_stream": ROWS, "rows": rows}
    write_json(given.out, results)
    print(markdown(results))


if __name__ == "__main__":
    main()
