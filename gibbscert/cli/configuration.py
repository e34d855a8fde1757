"""Reading a config the way Snakemake would."""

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
    if isinstance(node, yaml.MappingNode):
        return [each for pair in node.value for each in pair]
    return node and node.value


def _parse(text: str, origin: object) -> Any:
    try:
        plain(yaml.compose(text), origin, _inside)  # measured before any alias is merged
        return plain(yaml.safe_load(text), origin)
    except RecursionError:
        raise GibbscertError(f"{origin}: {TOO_DEEP}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise GibbscertError(f"{origin} is not valid YAML: {error}") from None


def read_file(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > limits.MOST_CONFIG_BYTES:
            raise GibbscertError(
                f"{path} is past the limit of {limits.MOST_CONFIG_BYTES:,} bytes for a config."
            )
        text = path.read_text("utf-8-sig")
        is_json = text.lstrip().startswith("{")  # which is YAML too, but for its tabs
        content = _parse(text.expandtabs() if is_json else text, path) or {}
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
        if ":" in key:
            raise GibbscertError(f"Write {key.replace(':', '.')}={value}, with dots between keys.")
        layers.append(nested(key, _parse(value, f"The value of {key}")))
    return layers


def class_list(words: list[str]) -> list[str]:
    """`--classes a b` or `--classes a,b`."""
    return words[0].split(",") if len(words) == 1 else words


def read_config(files: Sequence[Path], pairs: Sequence[str]) -> dict[str, Any]:
    """config/config.yaml if there is one, then `files`, then key=value pairs."""
    default = [DEFAULT_FILE] if DEFAULT_FILE.is_file() else []
    layers = [read_file(path) for path in (*default, *files)]
    return merged({}, *layers, *read_pairs(pairs))
