"""Refuse a job that cannot fit in memory, before it allocates anything."""

import os
import resource
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from gibbscert.base.errors import GibbscertError

PROCESS = Path("/proc/self")
CGROUPS = Path("/sys/fs/cgroup")
PAGE = os.sysconf("SC_PAGE_SIZE")
OUT_OF_MEMORY = "out of memory. Use fewer rows, or allow more memory (ulimit, cgroup or SLURM)."
_ALLOCATION_FAILED = ("allocate memory", "failed to map segment", "start new thread", "bad_alloc")


def _cgroup_limits() -> Iterator[int]:
    """Yield the memory limits of this process's cgroups and all above them, in version 1 or 2."""
    lines = []
    with suppress(OSError):
        lines = (PROCESS / "cgroup").read_text().splitlines()
    for _, controllers, group in (line.split(":", 2) for line in lines):
        if controllers and "memory" not in controllers.split(","):
            continue
        root, name = ("memory", "memory.limit_in_bytes") if controllers else ("", "memory.max")
        own = Path(group.lstrip("/"))
        for folder in (own, *own.parents):
            with suppress(OSError, ValueError):
                yield int((CGROUPS / root / folder / name).read_text())


def _slurm_limits() -> Iterator[int]:
    """Yield SLURM's memory limits in bytes. SLURM counts in MiB, and 0 stands for a whole node."""
    cores = os.environ.get("SLURM_CPUS_ON_NODE", "1")
    for name, times in (("SLURM_MEM_PER_NODE", "1"), ("SLURM_MEM_PER_CPU", cores)):
        with suppress(KeyError, ValueError):
            if megabytes := int(os.environ[name]) * int(times):
                yield megabytes << 20


def _ulimits() -> dict[int, int]:
    """Return the limits of `ulimit -v` and `ulimit -d`, by their field of /proc/self/statm."""
    kinds = {0: resource.RLIMIT_AS, 5: resource.RLIMIT_DATA}
    limits = {field: resource.getrlimit(kind)[0] for field, kind in kinds.items()}
    return {field: limit for field, limit in limits.items() if limit != resource.RLIM_INFINITY}


def machine_memory() -> int:
    """Return the bytes that this process may take: the least that any limit on it allows."""
    total = min([PAGE * os.sysconf("SC_PHYS_PAGES"), *_cgroup_limits(), *_slurm_limits()])
    used = [0] * 6
    with suppress(OSError):
        used = [PAGE * int(pages) for pages in (PROCESS / "statm").read_text().split()]
    left = [limit - used[field] for field, limit in _ulimits().items()]
    return max(0, min([total, *left]))


def require_memory(needed: float, what: str, advice: str) -> None:
    """Raise an error if the task `what` needs more bytes than this process may take."""
    if needed > (available := machine_memory()):
        raise GibbscertError(
            f"{what} needs about {needed / 1e9:,.2f} GB of memory, and the machine or a limit on "
            f"this job (ulimit, cgroup or SLURM) leaves {available / 1e9:.2f} GB. {advice}"
        )


def ran_out(error: BaseException) -> bool:
    """Return whether an exception, from whatever library, comes from a lack of memory."""
    return isinstance(error, MemoryError) or any(sign in str(error) for sign in _ALLOCATION_FAILED)
