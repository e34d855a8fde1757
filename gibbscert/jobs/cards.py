"""Share a machine's GPUs among its jobs, which would otherwise all take the first at once."""

import os
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product, takewhile
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock, Timeout

JOBS_PER_CARD = 4  # one job leaves a card idle while it starts, loads its rows and saves
_CARD = re.compile(r"\d|GPU-|MIG-")


def visible_cards(count: int | None = None) -> list[str]:
    """Return the names of the visible GPUs, in CUDA's order. `count` is how many PyTorch sees,
    if that is known.
    """
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        names = (name.strip() for name in os.environ["CUDA_VISIBLE_DEVICES"].split(","))
        return list(takewhile(_CARD.match, names))[:count]  # CUDA too stops at a -1, say
    return list(
        map(str, range(len(list(Path("/dev").glob("nvidia[0-9]*"))) if count is None else count))
    )


@contextmanager
def claim_card(cards: Sequence[str], places: int = JOBS_PER_CARD) -> Iterator[int]:
    """Reserve a place on a GPU, and yield its index. Every GPU gets a job before any gets two.
    If all are full, it waits.
    """
    while True:
        for place, (index, card) in product(range(places), enumerate(cards)):
            name = f"gibbscert-{os.getuid()}-gpu-{quote(card, '')}-{place}.lock"
            try:
                held = FileLock(Path(tempfile.gettempdir(), name)).acquire(blocking=False)
            except Timeout:
                continue
            with held:
                yield index
            return
        time.sleep(0.2)
