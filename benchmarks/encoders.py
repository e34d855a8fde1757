"""`gibbscert certify` with the default encoders, on SMS messages and on a folder of pictures."""

import argparse
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch
from PIL import Image

from benchmarks.machine import machine
from benchmarks.markdown import grid
from gibbscert.base import hdf5
from gibbscert.base.files import read_json, write_json
from gibbscert.certificate.claims import find
from gibbscert.certificate.schema import claims_of, read_certificate
from gibbscert.data.builtin import load_builtin
from gibbscert.report.wording import rounded_up

RECORDED = Path(__file__).parent / "recorded" / "encoders.json"
PICTURES, SHOES = 600, {5: "sandal", 9: "boot"}


def shoes(data_dir: Path, folder: Path) -> Path:
    """Fashion-MNIST's first sandals and ankle boots, as picture files."""
    rows = load_builtin("fashion-mnist", 0, data_dir, {})
    for k in [k for k, label in enumerate(rows.y) if label in SHOES][:PICTURES]:
        (own := folder / SHOES[rows.y[k]]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(rows.x[k]).save(own / f"{k}.png")
    return folder


def certified(source: Path, flags: Sequence[str]) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as out:
        command = [sys.executable, "-m", "gibbscert", "certify", str(source), *flags]
        started = time.perf_counter()
        subprocess.run([*command, "--out", out, "--device", "cpu"], check=True)
        seconds = time.perf_counter() - started
        certificate = read_certificate(Path(out, "certificate.json"))
        encoder = hdf5.read(Path(out, "network.h5"), "network").meta["preprocessing"][-1]
    entries = {m: find(claims_of(certificate), m) for m in ("annealed", "holdout")}
    return {
        **{m: {"bound": e["value"], "error": e["risk"]} for m, e in entries.items() if e},
        "n": certificate["n"],
        "majority_error": certificate["data"]["majority_error"],
        "encoder": encoder,
        "seconds": seconds,
        "machine": machine(torch.device("cpu")),
    }


def markdown(results: Mapping[str, Any]) -> str:
    def row(name: str, run: Mapping[str, Any]) -> list[str]:
        cells = (run[method] for method in ("annealed", "holdout"))
        return [
            name,
            f"{run['encoder']['name']} at {run['encoder']['revision'][:7]}",
            f"{run['n']:,}",
            f"{run['majority_error']:.4f}",
            *(f"**{rounded_up(each['bound'])}**; {each['error']:.4f}" for each in cells),
            f"{run['seconds']:.0f}",
        ]

    head = ["data", "encoder", "rows", "majority-class error", "annealed", "hold-out", "seconds"]
    machines = "; ".join(sorted({run["machine"] for run in results["runs"].values()}))
    return f"{grid([head, *(row(*each) for each in results['runs'].items())])}\n\nOn {machines}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sms", type=Path, help="sms_spam.csv, with the columns type and text")
    parser.add_argument("--data-dir", type=Path, help="with fashion-mnist/, for the pictures")
    parser.add_argument("--out", type=Path, default=RECORDED, help="its other runs are kept")
    given = parser.parse_args()
    runs = read_json(given.out)["runs"] if given.out.exists() else {}
    if given.sms:
        runs["SMS spam"] = certified(given.sms, ["--label", "type", "--text", "text", "--unique"])
        write_json(given.out, {"runs": runs})
    if given.data_dir:
        with tempfile.TemporaryDirectory() as scratch:
            runs["sandal or boot"] = certified(shoes(given.data_dir, Path(scratch)), ["--encoder"])
        write_json(given.out, {"runs": runs})


if __name__ == "__main__":
    main()
