"""Write files atomically, and check the format version that each one carries."""

import errno
import glob
import hashlib
import json
import os
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from gibbscert.base.errors import GibbscertError

FORMAT = 5
_ADVICE_BY_ERRNO = {
    errno.ENOSPC: "the disk is full. Free some space and run again",
    errno.EDQUOT: "the disk quota is used up. Free some space and run again",
    errno.EFBIG: "the file is larger than this system allows. Raise the limit and run again",
    errno.EROFS: "the folder is read-only. Work in a folder that you can write to",
    errno.EACCES: "the folder is read-only for you. Change its permissions or work elsewhere",
    errno.EPERM: "the folder is read-only for you. Change its permissions or work elsewhere",
}


def cannot_write(what: object, error: OSError) -> GibbscertError:
    advice = _ADVICE_BY_ERRNO.get(
        error.errno or 0, f"{error}. Check the disk and the path, and run again"
    )
    return GibbscertError(f"Cannot write {what}: {advice}. Finished files are intact.")


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a temporary path that replaces `path` once it is written and on the disk."""
    if path.is_dir():
        raise GibbscertError(f"Cannot write {path}: it is a folder. Name a file.")
    temporary = path.with_name(f".{path.name}.{uuid.uuid4().hex[:12]}.part")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    except OSError as error:
        raise cannot_write(path, error) from None
    finally:
        with suppress(OSError):
            temporary.unlink()


def remove_leftovers(path: Path) -> None:
    """Delete what killed writers of `path` left. Call it only as that file's sole writer."""
    for leftover in path.parent.glob(f".{glob.escape(path.name)}.*.part"):
        with suppress(OSError):
            leftover.unlink()


def write_text(path: Path, text: str) -> None:
    with replacing(path) as temporary:
        # A path need not be UTF-8, and JSON reads the escape of such a byte back as it was.
        temporary.write_text(text, encoding="utf-8", errors="backslashreplace", newline="")


def damaged(path: Path, detail: object) -> GibbscertError:
    return GibbscertError(
        f"{path} is damaged or is not a gibbscert file ({detail}). "
        "Check the path, or restore the file. Delete it only if you can run again what made it."
    )


def require_file(path: Path) -> None:
    if not path.is_file():
        raise GibbscertError(f"{path} does not exist. Check the path, or run the workflow first.")


def check_format(path: Path, found: Any) -> None:
    """Raise an error unless `found`, a file's format version, is one that this release reads."""
    if not isinstance(found, int) or found < 1:
        raise damaged(path, "it has no format version")
    if found > FORMAT:
        raise GibbscertError(
            f"{path} has format {found}, and this gibbscert reads formats up to {FORMAT}. "
            "Upgrade gibbscert to open it."
        )


def json_text(content: Mapping[str, Any]) -> str:
    text = json.dumps({"format": FORMAT, **content}, indent=1, allow_nan=False, ensure_ascii=False)
    return text + "\n"


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    write_text(path, json_text(content))


def read_json(path: Path) -> dict[str, Any]:
    """Return the content of one of gibbscert's JSON files, unless it is damaged or too new."""
    require_file(path)
    try:
        content = json.loads(path.read_text(encoding="utf-8"))
    except (ValueError, RecursionError) as error:
        raise damaged(path, error) from None
    check_format(path, content.get("format") if isinstance(content, dict) else None)
    return dict(content)


def digest_of(value: Any) -> str:
    """Return the SHA-256 of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()
