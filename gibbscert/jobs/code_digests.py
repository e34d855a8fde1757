"""Compute a digest of a stage's code: its script, and all that it imports from gibbscert.

The workflow puts the digest among a job's parameters. So a change of code re-runs exactly the jobs
that import it. Comments, docstrings, formatting, dates, Python's version and the place of the
installation play no part. Nor do the modules that only declare keys, defaults and stages, since
they reach a job as the values of its settings. Relative imports would not be followed, so ruff
refuses them.
"""

import ast
import hashlib
import re
from functools import cache
from pathlib import Path
from typing import NamedTuple

PACKAGE = Path(__file__).parent.parent
# Snakefile, workflow/ and envs/ lie inside an installed package, and beside it in a checkout.
BUNDLE = PACKAGE / "bundle" if (PACKAGE / "bundle").is_dir() else PACKAGE.parent
DATA_SUFFIXES = (".html", ".json")
_DECLARING = re.compile(r".*\.(keys|spec|config\.(schema|presets|resolve|sweeps|values|task))")


class _Source(NamedTuple):
    meaning: bytes
    needs: list[Path]  # its gibbscert modules, and the files named after it (templates, data)


def _file(module: str) -> Path | None:
    """Return the source file of an imported module, or None if it is no part of a job's digest."""
    path = PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")
    counts = module.startswith("gibbscert.") and not _DECLARING.fullmatch(module)
    return path if counts and path.is_file() else None


def _is_docstring(node: object) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def _outline(node: object, waiting: list[object]) -> str:
    """Return a syntax node's kind, values and number of children, and add those to `waiting`.

    Python's versions differ in the fields that a node has and leaves empty, so those are left out.
    """
    if not isinstance(node, ast.AST):
        return ascii(node)
    text = type(node).__name__
    for name in node._fields:
        value = getattr(node, name)
        if name == "ctx" or value is None:  # whether a name is read or set follows from its place
            continue
        if isinstance(value, ast.AST):
            text += f" {name}"
            waiting.append(value)
        elif not isinstance(value, list):
            text += f" {name}={value!a}"
        elif children := [each for each in value if not _is_docstring(each)]:
            text += f" {name}*{len(children)}"
            waiting += children
    return text


@cache
def _source(path: Path) -> _Source:
    """Return a file's content without comments or layout, and the files that it depends on."""
    if path.suffix != ".py":
        return _Source(path.read_bytes(), [])
    nodes: list[object] = [ast.parse(path.read_bytes())]
    lines, modules = [], []
    for node in nodes:
        lines.append(_outline(node, nodes))
        if isinstance(node, ast.ImportFrom) and node.module:
            modules += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Import):
            modules += [alias.name for alias in node.names]
    own_data = filter(Path.is_file, map(path.with_suffix, DATA_SUFFIXES))
    return _Source("\n".join(lines).encode(), [*filter(None, map(_file, modules)), *own_data])


def files_of(script: str) -> set[Path]:
    """Return the file of the module `script`, and all of gibbscert's that its digest covers."""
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
