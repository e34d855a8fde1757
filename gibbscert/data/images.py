"""Tell whether the channels of images come first or last, and convert between the two."""

from collections.abc import Sequence

MOST_CHANNELS = 4
TO_CHANNELS_FIRST = {"kind": "channels_first"}


def channels_last(shape: Sequence[int]) -> bool:
    return len(shape) == 3 and shape[2] <= MOST_CHANNELS < shape[0]


def other_layout(shape: Sequence[int], wanted: Sequence[int]) -> tuple[int, int] | None:
    """Return the arguments of `moveaxis` that give a batch of images of `shape` the `wanted` one,
    or None if moving the channels does not."""
    shape, wanted = list(shape), list(wanted)
    if channels_last(shape) and [shape[2], *shape[:2]] == wanted:
        return -1, 1
    if channels_last(wanted) and [wanted[2], *wanted[:2]] == shape:
        return 1, -1
    return None
