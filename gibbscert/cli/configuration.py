"""Reading a config the way Snakemake would."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from gibbscert.config.resolve import merged, nested
from gibbscert.errors import GibbscertError

DEFAULT_FILE = Path("config/config.yaml")


def _parse(text: str, origin: object) -> Any:
    try:
        return yaml.safe_load(text)
    except yaml.YAMLError as error:
        raise GibbscertError(f"{origin} is not valid YAML: {error}") from None


def read_file(path: Path) -> dict[str, Any]:
    try:
        content = _parse(path.read_text("utf-8-sig"), path) or {}
    except (OSError, UnicodeError) as error:
        raise GibbscertError(f"Cannot read the config file {path}: {error}") from None
    if not isinstance(content, dict):
        raise GibbscertError(f"{path} must hold keys and values, such as `delta: 0.05`.")
    return content


def read_pairs(pairs: Sequence[str]) -> list[dict[str, Any]]:
    """key=value, where the key may be dotted and the value is YAML."""
    layers = []
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise GibbscertError(f"Write a setting as key=value, not as {pair!r}.")
        layers.append(nested(key, _parse(value, f"The value of {key}")))
    return layers


def read_config(files: Sequence[Path], pairs: Sequence[str]) -> dict[str, Any]:
    """config/config.yaml if there is one, then `files`, then key=value pairs."""
    layers = [read_file(path) for path in [*[DEFAULT_FILE] * DEFAULT_FILE.is_file(), *files]]
    return merged({}, *layers, *read_pairs(pairs))
