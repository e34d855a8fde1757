"""The digest of the code that a stage runs: its module, and all that it imports from gibbscert.

The workflow puts the digest among a job's parameters. So editing a module re-runs exactly the jobs
that import it, and neither a file's date nor the place of the installation plays a part.
"""

import ast
import hashlib
from functools import cache
from pathlib import Path

PACKAGE = Path(__file__).parent


def _file(module: str) -> Path | None:
    path = PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")
    return path if module.startswith("gibbscert.") and path.is_file() else None


@cache
def _imports(path: Path) -> tuple[Path, ...]:
    """Its gibbscert modules, and the files beside it that are named after it (templates, data)."""
    if path.suffix != ".py":
        return ()
    names = []
    for node in ast.walk(ast.parse(path.read_bytes())):
        if isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
    own_data = (each for each in path.parent.glob(f"{path.stem}.*") if each.suffix != ".py")
    return (*filter(None, map(_file, names)), *own_data)


def files_of(stage: str) -> set[Path]:
    found, waiting = set(), [PACKAGE / "stages" / f"{stage}.py"]
    while waiting:
        if (path := waiting.pop()) not in found:
            found.add(path)
            waiting += _imports(path)
    return found


@cache
def code_digest(stage: str) -> str:
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(PACKAGE).as_posix() for path in files_of(stage)):
        digest.update(f"{name}\0".encode() + (PACKAGE / name).read_bytes() + b"\0")
    return digest.hexdigest()
