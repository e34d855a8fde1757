"""Read config files and key=value pairs, and merge them as Snakemake would."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import yaml

from gibbscert.base import limits
from gibbscert.base.errors import GibbscertError
from gibbscert.config.plain import TOO_DEEP, plain
from gibbscert.config.resolve import merged, nested

DEFAULT_FILE = Path("config/config.yaml")


def _inside(node: Any) -> Any:
    """Return what a YAML node holds."""
    if isinstance(node, yaml.MappingNode):
        return [each for pair in node.value for each in pair]
    return node and node.value


def _parse(text: str, origin: object) -> Any:
    """Return YAML text as plain values, unless it is invalid or too large. Errors cite `origin`."""
    try:
        plain(yaml.compose(text), origin, _inside)  # checks the size before aliases expand
        return plain(yaml.safe_load(text), origin)
    except RecursionError:
        raise GibbscertError(f"{origin}: {TOO_DEEP}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise GibbscertError(f"{origin} is not valid YAML: {error}") from None


def read_file(path: Path) -> dict[str, Any]:
    """Return the keys of a YAML or JSON config file, or stop if it is too large or invalid."""
    try:
        if path.stat().st_size > limits.MOST_CONFIG_BYTES:
            raise GibbscertError(
                f"{path} is past the limit of {limits.MOST_CONFIG_BYTES:,} bytes for a config."
            )
        text = path.read_text("utf-8-sig")
        is_json = text.lstrip().startswith("{")  # JSON is valid YAML, except for tabs
        content = _parse(text.expandtabs() if is_json else text, path) or {}
    except (OSError, UnicodeError) as error:
        raise GibbscertError(f"Cannot read the config file {path}: {error}") from None
    if not isinstance(content, dict):
        raise GibbscertError(f"{path} must hold keys and values, such as `delta: 0.05`.")
    return content


def read_pairs(pairs: Sequence[str]) -> list[dict[str, Any]]:
    """Return a config layer for each key=value. A key may be dotted, and a value is YAML."""
    layers = []
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not equals:
            raise GibbscertError(f"Write a setting as key=value, not as {pair!r}.")
        if ":" in key:
            raise GibbscertError(f"Write {key.replace(':', '.')}={value}, with dots between keys.")
        layers.append(nested(key, _parse(value, f"The value of {key}")))
    return layers


def class_list(words: list[str]) -> list[str]:
    """Return the classes, whether they were typed as `--classes a b` or as `--classes a,b`."""
    return words[0].split(",") if len(words) == 1 else words


def read_config(files: Sequence[Path], pairs: Sequence[str]) -> dict[str, Any]:
    """Return config/config.yaml, if there is one, overridden by `files` and then by `pairs`."""
    default = [DEFAULT_FILE] if DEFAULT_FILE.is_file() else []
    layers = [read_file(path) for path in (*default, *files)]
    return merged({}, *layers, *read_pairs(pairs))
