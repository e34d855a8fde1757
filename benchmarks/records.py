"""Verify the recorded certificates of config/records.yaml, from your own copy of their rows.

benchmarks/recorded/<experiment>/ has every file that `gibbscert verify` needs, but data.h5 and
features.h5 are empty of rows. They are filled again here, and must then match their digests.
"""

import argparse
import shutil
import sys
import tempfile
from pathlib import Path

import yaml

from gibbscert.artifacts import hdf5
from gibbscert.artifacts.certificate import read_certificate
from gibbscert.data.builtin import load_builtin
from gibbscert.data.splits import with_rows_to_learn_from
from gibbscert.stages.data import as_artifact
from gibbscert.verification.verify import verify

FOLDER = Path(__file__).parent / "recorded"
NAMES = yaml.safe_load((FOLDER.parent.parent / "config" / "records.yaml").read_text())["run"]
ROWS = ("data.h5", "features.h5")
MOST_BYTES = 12_000_000  # of one record's files


def _evidence(folder: Path) -> list[Path]:
    patterns = ("*.h5", "annealed/**/*.h5", "annealed/certificate.json")
    return [file for pattern in patterns for file in folder.glob(pattern)]


def keep_evidence(results: Path, kept: Path) -> None:
    """Copy the files of a finished experiment without its rows, unless they are too large."""
    for earlier in _evidence(kept):
        earlier.unlink()
    files = _evidence(results)
    if sum(file.stat().st_size for file in files if file.name not in ROWS) > MOST_BYTES:
        return
    for file in files:
        copy = kept / file.relative_to(results)
        copy.parent.mkdir(parents=True, exist_ok=True)
        if file.name in ROWS:
            hdf5.write(copy, "data", {}, hdf5.read(file, "data", only=[]).meta)
        else:
            shutil.copyfile(file, copy)


def verify_with_rows(kept: Path, data_dir: Path) -> list[str]:
    provenance = read_certificate(kept / "certificate.json")["provenance"]
    config, seed = provenance["config"], provenance["seed"]
    dataset = load_builtin(config["data"], seed, data_dir, {})
    if share := config["prior"]["learn"]:
        dataset = with_rows_to_learn_from(dataset, share, seed)
    raw = as_artifact(dataset).arrays
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(shutil.copytree(kept, Path(scratch, kept.name)))
        # `verify` computes the features anew from the raw rows.
        for name, arrays in zip(ROWS, (raw, {"train/y": raw["train/y"]}), strict=True):
            if (file := folder / name).exists():
                hdf5.write(file, "data", arrays, hdf5.read(file, "data").meta)
        return verify(folder)


def main() -> int:
    whole = [name for name in NAMES if (FOLDER / name / "prior.h5").exists()]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=whole, default=whole)
    parser.add_argument("--data-dir", type=Path, default=Path("resources"))
    given, failed = parser.parse_args(), False
    for name in given.only:
        findings = verify_with_rows(FOLDER / name, given.data_dir)
        print(
            f"{name}:", "\n  ".join(["differs", *findings]) if findings else "verified", flush=True
        )
        failed = failed or bool(findings)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
