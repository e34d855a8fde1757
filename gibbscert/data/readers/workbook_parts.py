"""Strip a workbook of its appearance, which openpyxl would check strictly and often refuse."""

import io
import re
import zipfile
from collections.abc import Collection
from typing import Any

_ROOT = re.compile(rb"<(\w+:|)worksheet\b[^>]*>")
_UNUSED = ("docProps/", "xl/media/")


def _keep_children(element: Any, names: Collection[str]) -> None:
    element[:] = [child for child in element if str(child.tag).rpartition("}")[2] in names]


def _number_formats(content: bytes) -> bytes:
    """Return a style sheet with only its number formats, which tell a date from a number."""
    from openpyxl.xml.functions import fromstring, tostring

    styles = fromstring(content.strip() or b"<styleSheet/>")
    _keep_children(styles, ("numFmts", "cellXfs"))
    for style in styles.iterfind("{*}cellXfs/{*}xf"):
        number_format = style.get("numFmtId") or "0"
        style.clear()
        style.set("numFmtId", number_format)
    return bytes(tostring(styles))


def _list_of_sheets(content: bytes) -> bytes:
    """Return the workbook's own part with its sheets and the epoch of its dates alone."""
    from openpyxl.xml.functions import fromstring, tostring

    book = fromstring(content)
    _keep_children(book, ("workbookPr", "sheets"))
    return bytes(tostring(book))


def _cells_alone(content: bytes) -> bytes:
    """Return a sheet without its views, filters and print settings, and any other part as it is."""
    if not (root := _ROOT.search(content, 0, 10_000)):
        return content
    prefix = root[1]
    start, end = content.find(b"<%bsheetData" % prefix), content.rfind(b"</%bsheetData>" % prefix)
    if not 0 < start < end:
        return content
    size = b'<%bdimension ref="A1"/>' % prefix  # without one, openpyxl reads the sheet twice
    closing = b"</%bsheetData></%bworksheet>" % (prefix, prefix)
    return b"".join([content[: root.end()], size, content[start:end], closing])


def bare_workbook(archive: zipfile.ZipFile) -> bytes:
    """Return a copy that holds only what decides the values of the cells."""
    reducers = {"xl/styles.xml": _number_formats, "xl/workbook.xml": _list_of_sheets}
    bare = io.BytesIO()
    with zipfile.ZipFile(bare, "w") as copy:
        for name in archive.namelist():
            if not name.startswith(_UNUSED):
                copy.writestr(name, reducers.get(name, _cells_alone)(archive.read(name)))
    return bare.getvalue()
