"""The files of a pretrained encoder, from a local folder or the Hugging Face Hub."""

import hashlib
import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from fnmatch import fnmatch
from functools import cache
from pathlib import Path

from gibbscert.errors import GibbscertError, first_line, listed

# All that decides what an encoder computes. None of it is code or a pickle.
PATTERNS = [
    *("*.safetensors", "*.safetensors.index.json", "*config.json", "tokenizer.json", "*.model"),
    *("vocab.txt", "vocab.json", "merges.txt", "special_tokens_map.json", "added_tokens.json"),
    "bpe.codes",
]
ELSEWHERE = "GIBBSCERT_ENCODER"  # the variable that names a copy of a result's encoder
NO_EXTRA = (
    "Pretrained encoders need more packages. In a clone of gibbscert, run: "
    "pip install '.[encoders]'"
)


def located(name: str, revision: str | None) -> tuple[Path, str | None]:
    """The folder, and the Hub's commit if it came from there."""
    if Path(name).is_dir():
        return Path(name).resolve(), None
    try:
        from huggingface_hub import snapshot_download
    except ImportError:
        raise GibbscertError(NO_EXTRA) from None
    try:
        found = snapshot_download(
            name, revision=revision, allow_patterns=PATTERNS, ignore_patterns=["*/*"]
        )
    except Exception as error:  # the Hub's and the network's errors have no common type
        raise GibbscertError(
            f"The encoder {name!r} is no folder here, and cannot be downloaded "
            f"({first_line(error)}). Check its name and the connection, or name a local copy: "
            f"with --encoder or features.name, or for a finished result in {ELSEWHERE}."
        ) from None
    return Path(found), Path(found).name


@cache
def _digest(file: Path, changed: int) -> bytes:
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").digest()


def _files(folder: Path) -> list[Path]:
    return [f for f in sorted(folder.iterdir()) if any(fnmatch(f.name, p) for p in PATTERNS)]


@contextmanager
def only_digested(folder: Path) -> Iterator[Path]:
    """A folder of links to the files that the digest covers, so that no other can be loaded."""
    files = _files(folder)
    named = {json.loads((folder / "config.json").read_bytes()).get("transformers_weights")}
    for index in folder.glob("*.safetensors.index.json"):
        named |= set(json.loads(index.read_bytes())["weight_map"].values())
    if others := named - {None, *(file.name for file in files if ".safetensors" in file.name)}:
        raise ValueError(
            f"it names the weights {listed(others)}, which are no safetensors of its own"
        )
    with tempfile.TemporaryDirectory() as links:
        for file in files:
            Path(links, file.name).symlink_to(file.resolve())
        yield Path(links)


def encoder_digest(folder: Path) -> str:
    """Of its weights, its configuration and its tokenizer."""
    files = _files(folder)
    if not any(file.suffix == ".safetensors" for file in files):
        raise GibbscertError(
            f"The encoder in {folder} has no .safetensors file, and weights in a pickle are never "
            "loaded. Use another, or save it and its tokenizer or processor with `save_pretrained`."
        )
    named = (f.name.encode() + _digest(f.resolve(), f.stat().st_ctime_ns) for f in files)
    return hashlib.sha256(b"".join(named)).hexdigest()
