"""Giving each local job a GPU of its own; left alone, all would take the first."""

import fcntl
import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from urllib.parse import quote


def visible_cards(count: int | None = None) -> list[str]:
    """Their names, in CUDA's order. `count` is PyTorch's, if it is known."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return list(filter(None, os.environ["CUDA_VISIBLE_DEVICES"].split(",")))[:count]
    return list(
        map(str, range(len(list(Path("/dev").glob("nvidia[0-9]*"))) if count is None else count))
    )


@cache
def claim_card(cards: tuple[str, ...]) -> int:
    """The index of a card that no other job holds, kept until this process ends, however it ends.

    If all are taken, jobs share them.
    """
    for index, card in enumerate(cards):
        lock = Path(tempfile.gettempdir()) / f"gibbscert-{os.getuid()}-gpu-{quote(card, '')}.lock"
        with suppress(OSError):
            descriptor = os.open(lock, os.O_CREAT | os.O_RDWR | os.O_NOFOLLOW, 0o600)
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except OSError:
                os.close(descriptor)
            else:
                return index
    return os.getpid() % len(cards)
