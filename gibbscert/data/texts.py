"""Store texts as raw rows: the first bytes of their UTF-8, padded with zeros."""

from collections.abc import Sequence

import numpy as np

from gibbscert.base.memory import require_memory
from gibbscert.data.readers.cells import tidy

WIDTH = 2048  # bytes: more than the tokens that an encoder is given, in most languages
_SPACES = str.maketrans("\0\xa0", "  ")
TEXT = {"kind": "text"}  # the step of a preprocessing that marks such rows


def as_rows(texts: Sequence[str]) -> np.ndarray:
    require_memory(3 * WIDTH * len(texts), f"The text of {len(texts):,} rows", "Use fewer rows.")
    plain = (tidy(text).replace("\r\n", "\n").translate(_SPACES) for text in texts)
    packed = np.array([text.encode(errors="replace")[:WIDTH] for text in plain], f"S{WIDTH}")
    return packed.view(np.uint8).reshape(len(texts), WIDTH)


def as_texts(rows: np.ndarray) -> list[str]:
    """Return the texts that raw rows hold. A character that was cut in two is left out."""
    return [row.tobytes().rstrip(b"\0").decode(errors="ignore") for row in rows.astype(np.uint8)]
