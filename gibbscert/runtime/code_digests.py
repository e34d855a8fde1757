"""The digest of the code that a stage runs: its script, and all that it imports from gibbscert.

The workflow puts the digest among a job's parameters. So a change of code re-runs exactly the jobs
that import it. Comments, docstrings, formatting, dates, Python's version and the place of the
installation play no part. Nor do config/, keys.py and spec.py, which reach a job only as the values
of its settings. Relative imports would not be followed, so ruff refuses them.
"""

import ast
import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

PACKAGE = Path(__file__).parent.parent
# Snakefile, workflow/ and envs/ lie inside an installed package, and beside it in a checkout.
BUNDLE = PACKAGE / "bundle" if (PACKAGE / "bundle").is_dir() else PACKAGE.parent
DATA_SUFFIXES = (".html", ".json")


class _Source(NamedTuple):
    meaning: bytes
    needs: list[Path]  # its gibbscert modules, and the files named after it (templates, data)


def _file(module: str) -> Path | None:
    parts = module.split(".")
    path = PACKAGE.joinpath(*parts[1:]).with_suffix(".py")
    declares = parts[1:2] == ["config"] or parts[-1] in ("keys", "spec")
    return path if module.startswith("gibbscert.") and path.is_file() and not declares else None


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _outline(value: object, nodes: list[ast.AST]) -> object:
    """A syntax tree as plain lists; each of its nodes is added to `nodes`.

    Python's versions differ in the fields that a node has and leaves empty, so those are left out.
    """
    if isinstance(value, list):
        return [_outline(each, nodes) for each in value if not _is_docstring(each)]
    if not isinstance(value, ast.AST):
        return value
    nodes.append(value)
    fields = {name: _outline(getattr(value, name), nodes) for name in value._fields}
    return [type(value).__name__, *(each for each in fields.items() if each[1] not in (None, []))]


@cache
def _source(path: Path) -> _Source:
    if path.suffix != ".py":
        return _Source(path.read_bytes(), [])
    nodes: list[ast.AST] = []
    meaning, modules = ascii(_outline(ast.parse(path.read_bytes()), nodes)), []
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and node.module:
            modules += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
    own_data = filter(Path.is_file, map(path.with_suffix, DATA_SUFFIXES))
    return _Source(meaning.encode(), [*filter(None, map(_file, modules)), *own_data])


def files_of(script: str) -> set[Path]:
    found, waiting = set(), [PACKAGE.joinpath(*script.split(".")[1:]).with_suffix(".py")]
    while waiting:
        if (path := waiting.pop()) not in found:
            found.add(path)
            waiting += _source(path).needs
    return found


@cache
def code_digest(script: str) -> str:
    digest = hashlib.sha256()
    for name in sorted(path.relative_to(PACKAGE).as_posix() for path in files_of(script)):
        digest.update(f"{name}\0".encode() + _source(PACKAGE / name).meaning + b"\0")
    return digest.hexdigest()
