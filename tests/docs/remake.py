"""Remake the tutorials' pictures, and the output that is pasted in the README and the manual.

    make demo
    python -m tests.docs.remake [PAGE ...]

The pictures of reports need `chromium`. Afterwards, check the figures that the prose quotes.
"""

import argparse
import io
import subprocess
import tempfile
from pathlib import Path

from PIL import Image

from gibbscert.base.files import read_json
from gibbscert.certificate.schema import read_certificate
from gibbscert.report.figures import certificates, style, sweeps
from tests.docs.long_steps import ShortShell, as_clone
from tests.docs.pages import (
    HOW_TO_PAGES,
    PAGES,
    ROOT,
    TUTORIALS,
    example_data,
    follow,
    in_this_process,
    refreshed,
)

BROWSER = """chromium --headless --no-sandbox --disable-gpu --disable-quic --no-first-run
    --disable-background-networking --disable-component-update --disable-sync --hide-scrollbars"""
WIDTH = 860
FILES = PAGES | HOW_TO_PAGES


def screenshot(report, height):
    """Return a picture of the top of a report."""
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "screenshot.png")
        options = [f"--user-data-dir={scratch}", f"--window-size={WIDTH},{height + 200}"]
        arguments = [*BROWSER.split(), *options, f"--screenshot={file}", report.as_uri()]
        subprocess.run(arguments, check=True, capture_output=True)
        return Image.open(file).crop((0, 0, WIDTH, height))


def drawn(figure, content):
    return Image.open(io.BytesIO(style.png(lambda: figure(content))))


def pictures(page, folder):
    """Return the page's pictures by name, from the folder in which it was followed."""
    if page == "validate-and-monitor":
        return {
            "loan-report": screenshot(folder / "loan-model/report.html", 1145),
            "loan-monitor": screenshot(folder / "loan-model/monitor/report.html", 1330),
        }
    if page == "compare-models":
        return {"comparison": screenshot(folder / "svm/report.html", 950)}
    if page == "thesis-row":
        result = read_certificate(folder / "results/binary_half/certificate.json")
        return {"binary-half": drawn(certificates.methods, {"binary_half": result})}
    if page == "own-prior":
        sweep = read_json(folder / "results/sweeps/priors/sweep.json")
        return {"priors": drawn(sweeps.sweep, sweep)}
    return {}


def remake(page, folder, demo):
    text = FILES[page].read_text("utf-8")
    if page in HOW_TO_PAGES:
        outputs = follow(text, folder, in_this_process, example_data(folder))
    else:
        outputs = follow(text, as_clone(folder), ShortShell(demo, {}))
    for output in reversed(outputs):
        text = text[: output.start] + refreshed(output) + text[output.start + len(output.pasted) :]
    FILES[page].write_text(text, "utf-8")
    for name, picture in pictures(page, folder).items():
        small = picture.convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
        small.save(TUTORIALS / "pictures" / f"{name}.png", optimize=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pages", nargs="*", metavar="PAGE", help=", ".join(FILES))
    parser.add_argument("--demo", type=Path, default=ROOT / "results" / "digits")
    given = parser.parse_args()
    for page in given.pages or FILES:
        with tempfile.TemporaryDirectory() as folder:
            remake(page, Path(folder), given.demo.resolve())


if __name__ == "__main__":
    main()
