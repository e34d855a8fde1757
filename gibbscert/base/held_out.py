"""How many rows the hold-out method keeps out of training. The report needs that too."""


def held_out_rows(n: int) -> int:
    """Half of up to 191 rows, and then a falling share: 38% of 1,000 and 26% of 10,000."""
    return int(n * min(0.5, 1.2 * n ** (-1 / 6)))
