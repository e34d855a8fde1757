"""Refusing a job that cannot fit, before it allocates anything."""

import os
from contextlib import suppress
from pathlib import Path

from gibbscert.errors import GibbscertError


def machine_memory() -> int:
    """In bytes: the machine's, or its container's if that is less."""
    total = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):
        return min(total, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return total


def require_memory(needed: float, what: str, mend: str) -> None:
    if needed > (available := machine_memory()):
        raise GibbscertError(
            f"{what} needs about {needed / 1e9:,.1f} GB of memory, and this machine has "
            f"{available / 1e9:.1f} GB. {mend}"
        )
