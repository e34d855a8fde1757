"""Convert a config to plain dicts, lists and scalars, within the stated limits."""

import datetime
import os
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

from gibbscert.base import limits
from gibbscert.base.errors import GibbscertError

TOO_DEEP = (
    f"it is nested more deeply than the limit of {limits.MOST_CONFIG_DEPTH} levels, or refers to "
    "itself."
)
TOO_LARGE = (
    f"it has more values than the limit of {limits.MOST_CONFIG_VALUES:,}, "
    "counting each alias in full."
)


def plain(
    config: Any, origin: object = "Config", opened: Callable[[Any], Any] = lambda x: x
) -> Any:
    """Return the config as plain values, in which arrays are lists.

    Snakemake passes the nested values of --config as strings, so "null" becomes None, except in a
    list or as `label`, where it may be a name. To measure a YAML parser's nodes, pass as `opened` a
    function that returns what a node holds.
    """
    values = count()

    def convert(value: Any, key: Any, depth: int) -> Any:
        """Return one value in plain form, and count it against the limits on depth and size."""
        if depth > limits.MOST_CONFIG_DEPTH:
            raise GibbscertError(f"{origin}: {TOO_DEEP}")
        if next(values) > limits.MOST_CONFIG_VALUES:
            raise GibbscertError(f"{origin}: {TOO_LARGE}")
        value = opened(value)
        if hasattr(value, "tolist"):
            value = value.tolist()
        if isinstance(value, Mapping):
            return {name: convert(inner, name, depth + 1) for name, inner in value.items()}
        if isinstance(value, list | tuple | range):
            return [convert(inner, None, depth + 1) for inner in value]
        if isinstance(value, datetime.date | os.PathLike):
            return str(value)
        return None if value == "null" and key not in (None, "label") else value

    return convert(config, None, 0)
