"""Run `gibbscert init`, which writes a commented config to start from."""

from argparse import Namespace
from pathlib import Path

from gibbscert.base.errors import GibbscertError
from gibbscert.base.files import write_text
from gibbscert.cli.configuration import DEFAULT_FILE


def main(given: Namespace) -> int:
    """Write config/config.yaml, unless there is one already, and return the exit status 0."""
    if DEFAULT_FILE.exists():
        raise GibbscertError(f"{DEFAULT_FILE} exists already. Edit it, or move it away first.")
    write_text(DEFAULT_FILE, Path(__file__).with_suffix(".yaml").read_text("utf-8"))
    print(f"Wrote {DEFAULT_FILE}. Edit it, then `gibbscert plan` and `gibbscert run`.")
    return 0
