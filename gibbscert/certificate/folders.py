"""Find the files of a result in the folder that a user names.

This is kept apart from base/files.py, which every stage depends on.
"""

import filecmp
from contextlib import suppress
from pathlib import Path

from gibbscert.base.errors import GibbscertError

# In the folder of `gibbscert certify`: the workflow's results, and those of the last finished run
# while a later one is under way or has failed.
LATEST, EARLIER = Path("results", "model"), Path("results", ".earlier")


def evidence_of(folder: Path) -> Path:
    """Return the subfolder with the files that the certificate at the top of `folder` rests on.
    `folder` is one that `gibbscert certify` wrote."""
    with suppress(OSError):
        name = "certificate.json"
        if filecmp.cmp(folder / name, folder / EARLIER / name, shallow=False):
            return folder / EARLIER
    return folder / LATEST


def require_folder(path: Path) -> None:
    """Raise an error unless `path` is a folder, with advice on which one to give."""
    if path.is_file():
        raise GibbscertError(f"{path} is a file. Give the folder of the result that it belongs to.")
    if not path.exists():
        raise GibbscertError(
            f"There is no folder {path}. Give results/<experiment>, or the --out folder of "
            "`gibbscert certify` or `gibbscert audit`."
        )
