"""Settings that go by the names of a network's parameters."""

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import Any

from gibbscert.base.errors import GibbscertError, suggestion


def matches(name: str, pattern: str) -> bool:
    """By its own name, by that of a layer that holds it, or by a pattern such as `*.bias`."""
    return fnmatchcase(name, pattern) or name.startswith(f"{pattern}.")


def by_name(key: str, setting: Any, names: Collection[str]) -> dict[str, Any]:
    """One value is for all the names. Of several patterns that match a name, the longest counts."""
    if not isinstance(setting, Mapping):
        return dict.fromkeys(names, setting)
    found: dict[str, Any] = {}
    for pattern in sorted(setting, key=lambda pattern: (len(pattern), pattern)):
        if not (own := [name for name in names if matches(name, pattern)]):
            raise GibbscertError(
                f"{key}: {pattern!r} matches no parameter that it can apply to. "
                f"{suggestion(pattern, names)}"
            )
        found |= dict.fromkeys(own, setting[pattern])
    return found
