"""Find and digest a pretrained encoder's files, in a local folder or on the Hugging Face Hub."""

import hashlib
import json
import re
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path

from gibbscert.base.errors import GibbscertError, first_line, listed

# All that decides what an encoder computes. None of it is code or a pickle.
PATTERNS = [
    *("*.safetensors", "*.safetensors.index.json", "*config.json", "tokenizer.json", "*.model"),
    *("vocab.txt", "vocab.json", "merges.txt", "special_tokens_map.json", "added_tokens.json"),
    "bpe.codes",
]
MODULES = "modules.json"  # the mark of a model of sentence-transformers
# What such a model says of its pooling, its prompts and any layers after them.
OWN_SETTINGS = [MODULES, "config_sentence_transformers.json"]
OWN_SETTINGS += ["[0-9]_*/config.json", "[0-9]_*/*.safetensors"]
_IN_SUBFOLDER = [f"0_*/{pattern}" for pattern in PATTERNS]  # as older models have their transformer
ELSEWHERE = "GIBBSCERT_ENCODER"  # the variable that names a copy of a result's encoder
NO_EXTRA = (
    "Pretrained encoders need more packages. In a clone of gibbscert, run: "
    "pip install '.[encoders]'"
)


def _patterns(own_settings: bool) -> list[str]:
    return PATTERNS + OWN_SETTINGS if own_settings else PATTERNS


def located(name: str, revision: str | None, own_settings: bool = True) -> tuple[Path, str | None]:
    """Return the encoder's folder, and its commit if it came from the Hub."""
    if Path(name).is_dir():
        return Path(name).resolve(), None
    try:
        from huggingface_hub import snapshot_download
    except ImportError:
        raise GibbscertError(NO_EXTRA) from None
    try:
        found = snapshot_download(
            name,
            revision=revision,
            allow_patterns=_patterns(own_settings) + (_IN_SUBFOLDER if own_settings else []),
            ignore_patterns=["[!0-9]*/*" if own_settings else "*/*"],
        )
    except Exception as error:  # the Hub's and the network's errors have no common type
        raise GibbscertError(
            f"The encoder {name!r} is not a local folder, and cannot be downloaded "
            f"({first_line(error)}). Check its name and the connection, or name a local copy: "
            f"with --encoder or features.name, or for a finished result in {ELSEWHERE}."
        ) from None
    return Path(found), Path(found).name


@cache
def _digest(file: Path, changed: int) -> bytes:
    """Return the file's SHA-256. `changed`, its time of change, only keeps the cache current."""
    with file.open("rb") as opened:
        return hashlib.file_digest(opened, "sha256").digest()


def transformer_in(folder: Path, own_settings: bool = True) -> Path:
    """Return the folder of the transformer's files, which modules.json may put in a subfolder."""
    if not (own_settings and (folder / MODULES).is_file()):
        return folder
    try:
        paths = [str(module["path"]) for module in json.loads((folder / MODULES).read_bytes())]
    except (ValueError, KeyError, TypeError) as error:
        raise GibbscertError(
            f"Cannot read {folder / MODULES} ({first_line(error)}). Replace it with a whole copy."
        ) from None
    if others := [path for path in paths if not re.fullmatch(r"\.?|\d_[\w.-]*", path)]:
        raise GibbscertError(
            f"{folder / MODULES} names the folder {others[0]!r}, and only the encoder's own, such "
            "as 1_Pooling, are read. Save it again with sentence-transformers."
        )
    return folder.joinpath(*paths[:1])


def _names(folder: Path, own_settings: bool) -> list[str]:
    home = transformer_in(folder, own_settings)
    files = {file for pattern in _patterns(own_settings) for file in folder.glob(pattern)}
    files |= {file for pattern in PATTERNS for file in home.glob(pattern)}
    return sorted(file.relative_to(folder).as_posix() for file in files)


@contextmanager
def only_digested(folder: Path, *, own_settings: bool) -> Iterator[Path]:
    """Yield a folder of links to the files that the digest covers, so no other can be loaded."""
    names, home = _names(folder, own_settings), transformer_in(folder, own_settings)
    named = {json.loads((home / "config.json").read_bytes()).get("transformers_weights")}
    for index in home.glob("*.safetensors.index.json"):
        named |= set(json.loads(index.read_bytes())["weight_map"].values())
    weights = (
        file.name
        for name in ("*.safetensors", "*.safetensors.index.json")
        for file in home.glob(name)
    )
    if others := named - {None, *weights}:
        raise ValueError(
            f"it names the weights {listed(others)}, which are no safetensors of its own"
        )
    with tempfile.TemporaryDirectory() as links:
        for name in names:
            Path(links, name).parent.mkdir(exist_ok=True)
            Path(links, name).symlink_to((folder / name).resolve())
        yield Path(links)


def encoder_digest(folder: Path, *, own_settings: bool = True) -> str:
    """Return the SHA-256 of the encoder's weights, configuration and tokenizer."""
    if not any(transformer_in(folder, own_settings).glob("*.safetensors")):
        raise GibbscertError(
            f"The encoder in {folder} has no .safetensors file, and weights in a pickle are never "
            "loaded. Use another, or save it and its tokenizer or processor with `save_pretrained`."
        )
    files = {name: (folder / name).resolve() for name in _names(folder, own_settings)}
    named = (name.encode() + _digest(f, f.stat().st_ctime_ns) for name, f in files.items())
    return hashlib.sha256(b"".join(named)).hexdigest()
