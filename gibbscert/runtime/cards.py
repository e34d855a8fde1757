"""Sharing a machine's GPUs among its jobs; left alone, all would take the first at once."""

import fcntl
import os
import re
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import product, takewhile
from pathlib import Path
from urllib.parse import quote

JOBS_PER_CARD = 4  # one job leaves a card idle while it starts, loads its rows and saves
_CARD = re.compile(r"\d|GPU-|MIG-")


def visible_cards(count: int | None = None) -> list[str]:
    """Their names, in CUDA's order. `count` is PyTorch's, if it is known."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        names = (name.strip() for name in os.environ["CUDA_VISIBLE_DEVICES"].split(","))
        return list(takewhile(_CARD.match, names))[:count]  # CUDA too stops at a -1, say
    return list(
        map(str, range(len(list(Path("/dev").glob("nvidia[0-9]*"))) if count is None else count))
    )


def _locked(card: str, place: int) -> int | None:
    """A descriptor that holds the place until it is closed or the process ends, if it is free."""
    name = f"gibbscert-{os.getuid()}-gpu-{quote(card, '')}-{place}.lock"
    descriptor = os.open(
        Path(tempfile.gettempdir(), name), os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600
    )
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        os.close(descriptor)
        return None
    return descriptor


@contextmanager
def claim_card(cards: Sequence[str], places: int = JOBS_PER_CARD) -> Iterator[int]:
    """The index of a card. Every card gets a job before any gets two; if all are full, it waits."""
    while True:
        for place, (index, card) in product(range(places), enumerate(cards)):
            if (descriptor := _locked(card, place)) is not None:
                try:
                    yield index
                finally:
                    os.close(descriptor)
                return
        time.sleep(0.2)
