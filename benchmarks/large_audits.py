"""The time and memory of `gibbscert audit` as the rows grow. Run it on an idle machine."""

import argparse
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import torch

from benchmarks.commands import measured
from benchmarks.machine import machine
from benchmarks.markdown import grid
from benchmarks.worlds import Screening
from gibbscert.base.files import write_json

RECORDED = Path(__file__).parent / "recorded" / "large_audits.json"
FLAGS = "--positive 1 --score score --sensitivity 0.95 --coverage 0.9 --by site --out out"


def markdown(results: Mapping[str, Any]) -> str:
    rows = (
        [f"{r['rows']:,}", f"{r['seconds']:.1f}", f"{r['megabytes']:,.0f}"] for r in results["rows"]
    )
    return f"{grid([['rows', 'seconds', 'peak MB'], *rows])}\n\nOn {results['machine']}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--out", type=Path, default=RECORDED)
    given, found, generator = parser.parse_args(), [], np.random.default_rng(0)
    for rows in (10**3, 10**5, 10**6):
        y, scores = Screening().draw(generator, rows)
        frame = pd.DataFrame(
            {"label": y, "score": scores, "site": generator.choice([*"abcde"], rows)}
        )
        with tempfile.TemporaryDirectory() as folder:
            frame.to_csv(Path(folder, "t.csv"), index=False)
            command = ["gibbscert", "audit", "t.csv", *FLAGS.split()]
            found.append({"rows": rows, **measured(command, Path(folder))})
    results = {"machine": machine(torch.device("cpu")), "rows": found}
    write_json(given.out, results)
    print(markdown(results))


if __name__ == "__main__":
    main()
