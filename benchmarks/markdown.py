"""Tables in pages."""

import re
from collections.abc import Iterable, Mapping, Sequence


def grid(rows: Iterable[Sequence[str]]) -> str:
    head, *body = rows
    return "\n".join(f"| {' | '.join(row)} |" for row in (head, ["---"] * len(head), *body))


def filled(page: str, blocks: Mapping[str, str]) -> str:
    """What stands between each pair of `<!-- recorded: NAME -->` is replaced, if it is given."""
    return re.sub(
        r"(<!-- recorded: (\S+) -->).*?\1",
        lambda m: f"{m[1]}\n{blocks[m[2]]}\n{m[1]}" if m[2] in blocks else m[0],
        page,
        flags=re.S,
    )
