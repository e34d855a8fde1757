"""The folder of a result, as a user names it. Apart from files.py, which every stage depends on."""

from pathlib import Path

from gibbscert.errors import GibbscertError


def refuse_file(path: Path) -> None:
    if path.is_file():
        raise GibbscertError(f"{path} is a file. Give the folder of the result that it belongs to.")
