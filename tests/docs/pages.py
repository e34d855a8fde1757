"""Run the code blocks of the README and the manual, as a reader would type them.

A `bash` or `python` block is run, and a `text` block is the output of the block before it. A line
with only … stands for any lines. A comment on the line above a block changes its meaning:

    <!-- file: NAME -->     the block is saved under that name
    <!-- figures vary -->   the numbers in this output depend on the processor
"""

import contextlib
import difflib
import io
import os
import re
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import sklearn

from gibbscert.cli.main import main

ROOT = Path(__file__).parents[2]
TUTORIALS = ROOT / "docs" / "tutorials"
PAGES = {file.stem: file for file in (ROOT / "README.md", *sorted(TUTORIALS.glob("*.md")))}
del PAGES["index"]
HOW_TO = ROOT / "docs" / "how-to"
# These use the example data, and stand after it in their part of the index.
_LISTED = re.search(r"\nexample-data\n(.*?)```", (HOW_TO / "index.md").read_text("utf-8"), re.S)
HOW_TO_PAGES = {f"how-to/{name}": HOW_TO / f"{name}.md" for name in _LISTED[1].split()}
# Another release of scikit-learn may fit other models, whose audits have other figures.
IS_PINNED = f"scikit-learn=={sklearn.__version__}\n" in (ROOT / "constraints.txt").read_text()
GAP = "…"
_BLOCK = re.compile(
    r"^(?:<!-- (?P<note>[^\n]*) -->\n)?```(?P<language>[^\n]*)\n(?P<text>.*?)^```$", re.M | re.S
)
_NUMBER = re.compile(r"\d+([.,]\d+)*")


class Output(NamedTuple):
    pasted: str
    printed: str
    figures_vary: bool
    start: int  # the place of the pasted output in the page's text


def shell(script, folder):
    """Return all that the script prints. Each of its commands must succeed."""
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    result = subprocess.run(
        ["bash", "-ec", script],
        cwd=folder,
        env={**os.environ, "PATH": path},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert result.returncode == 0, f"{script}\n{result.stdout[-3000:]}"
    return result.stdout


def in_this_process(script, folder):
    """Return what a script of `gibbscert` commands prints, without a start-up for each. Only a
    command that is followed by `|| echo` may fail, and it must."""
    printed = ""
    for line in script.splitlines():
        command, fails, echoed = line.partition(" || echo ")
        command, hidden, _ = command.partition(" > /dev/null")
        with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as own:
            assert main(shlex.split(command)[1:]) == (1 if fails else 0), command
        printed += "" if hidden else own.getvalue()
        printed += f"{' '.join(shlex.split(echoed))}\n" if fails else ""
    return printed


def _python(code, folder, names):
    with contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()) as printed:
        exec(code, names)
    return printed.getvalue()


def example_data(folder):
    """Write the how-to pages' example data, and return the variables of the script that does."""
    names = {}
    _python(_BLOCK.search((HOW_TO / "example-data.md").read_text("utf-8"))["text"], folder, names)
    return names


def follow(page, folder, shell=shell, names=()):
    """Run the page's blocks in order, and return each pasted output with the real one. `names` are
    the variables that its Python starts with."""
    outputs, names, printed = [], dict(names), ""
    for block in _BLOCK.finditer(page):
        note, language, text = block["note"] or "", block["language"], block["text"]
        if note.startswith("file: "):
            (folder / note.removeprefix("file: ")).write_text(text, "utf-8")
        elif language == "bash":
            printed = shell(text, folder)
        elif language == "python":
            printed = _python(text, folder, names)
        else:
            assert language == "text", f"nothing checks this block:\n{text}"
            outputs.append(Output(text, printed, note == "figures vary", block.start("text")))
    return outputs


def _shape(text):
    """Return the text with each number as 0, and without the padding that aligns numbers."""
    return re.sub(" +", " ", _NUMBER.sub("0", text))


def agrees(output):
    """Return whether the pasted output is the real one, but for its gaps and varying figures."""
    pasted, printed = output.pasted, output.printed
    if output.figures_vary:
        pasted, printed = _shape(pasted), _shape(printed)
    lines = (r"(.*\n)*" if line == GAP else re.escape(f"{line}\n") for line in pasted.splitlines())
    return re.fullmatch("".join(lines), printed) is not None


def assert_real(outputs):
    """Fail unless each pasted output is the real one."""
    for output in outputs:
        expected = output if IS_PINNED else output._replace(figures_vary=True)
        assert agrees(expected), f"The page shows:\n{output.pasted}\nIt printed:\n{output.printed}"


def refreshed(output):
    """Return the real output, with gaps about where the pasted one has them."""
    if GAP not in output.pasted.splitlines():
        return output.printed
    real, shown, end = output.printed.splitlines(), [], 0

    def likest(line, start):
        likeness = [difflib.SequenceMatcher(None, line, each).ratio() for each in real[start:]]
        return start + likeness.index(max(likeness))

    for part in filter(None, map(str.splitlines, output.pasted.split(f"{GAP}\n"))):
        start = likest(part[0], end)
        shown += [GAP] if start > end else []
        end = likest(part[-1], start) + 1
        shown += real[start:end]
    return "".join(f"{line}\n" for line in shown + ([GAP] if end < len(real) else []))
