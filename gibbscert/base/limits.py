"""Enforce the limits on input in docs/reference/limits.md. Each lies above any ordinary use."""

from gibbscert.base.errors import GibbscertError

MOST_ROWS = 100_000_000
MOST_COLUMNS = 100_000
MOST_IMAGE_SIDE = 1024  # pixels, that pictures are resized to
MOST_TEXT_BYTES = 1_500_000_000  # in a CSV or ARFF file or a workbook, unpacked
MOST_METADATA_BYTES = 256_000_000  # of one PNG file, unpacked
MOST_ARRAY_BYTES = 100_000_000_000  # of NPZ, IDX or Parquet files, unpacked

MOST_CONFIG_BYTES = 1_000_000
MOST_CONFIG_DEPTH = 30
MOST_CONFIG_VALUES = 200_000  # with each alias counted in full

MOST_STEPS = 10_000_000  # also of draws and epochs
MOST_PILOT_STEPS = 10_000
MOST_COPIES = 1000  # paths, chains, checkpoints, βs, layers, designs of one kind, values of a sweep


def require_rows(rows: int, origin: object) -> None:
    if rows > MOST_ROWS:
        raise GibbscertError(
            f"{origin} has more rows than the limit of {MOST_ROWS:,}. Use a random sample of them."
        )


def require_columns(columns: int, origin: object) -> None:
    """Raise an error if a table has too many columns. `origin` names it in the message."""
    if columns > MOST_COLUMNS:
        raise GibbscertError(
            f"{origin} has {columns:,} columns, and the limit is {MOST_COLUMNS:,}. Use fewer, or "
            "store the rows as an NPZ file."
        )


def require_size(size: int, limit: int, origin: object) -> None:
    """Raise an error if a file's unpacked `size` exceeds `limit`. Both are in bytes."""
    if size > limit:
        raise GibbscertError(
            f"Unpacked, {origin} is larger than the limit of {limit / 1e9:g} GB for its kind of "
            "file. Use fewer rows, or store them as Parquet or NPZ."
        )
