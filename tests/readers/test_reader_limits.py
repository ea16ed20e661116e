"""A small file that describes a huge one is refused, by a process with little memory."""

import resource
import subprocess
import sys
import zlib

import pytest

from tests.readers.made_files import ebook, edited, saved, word, workbook, zipped
from tests.readers.made_pdfs import pdf, text
from tests.tools.test_library import write

pytestmark = pytest.mark.slow

CAP = 500_000_000
READ_EACH = """
import pathlib, sys
from oncourse.readers.document import UnreadableError
from oncourse.readers.formats import read_document
for path in pathlib.Path(sys.argv[1]).iterdir():
    try:
        read_document(path)
    except UnreadableError as error:
        print(path.name, error, sep="=")
"""
UNPACKED = "past the limit of 100 MB unpacked"
CELLS = "past the limit of 5,000,000 cells in tables; split it"
DEEP = "past the limit of nesting: hundreds of levels deep"


def diagonal():
    book = workbook(A=[])
    for n in range(1, 3_000):
        book["A"].cell(n, n, "x")
    return saved(book)


def merged_text():
    book = workbook(A=[["x" * 30_000], *([None, n] for n in range(4_000))])
    merge = '</sheetData><mergeCells><mergeCell ref="A1:A4001"/></mergeCells>'
    return edited(
        saved(book), "xl/worksheets/sheet1.xml", lambda xml: xml.replace("</sheetData>", merge)
    )


def pdf_cases():
    packer = zlib.compressobj(1)
    spaces = b"".join(packer.compress(b" " * 10**7) for _ in range(CAP // 10**7)) + packer.flush()
    huge = "/Subtype/Image/Width 60000/Height 60000/BitsPerComponent 8/ColorSpace/DeviceGray"
    return {
        "bomb.pdf": (pdf(spaces), "corrupt, or past the limit of 2 GB of memory"),
        "pages.pdf": (pdf(*[""] * 10_001), "past the limit of 10,000 pages; split it"),
        "letters.pdf": (
            pdf("".join(text(9, n, f"{n:03} word " * 100, size=1) for n in range(700))),
            "past the limit of 500,000 characters a page",
        ),
        "comments.pdf": (
            pdf("", annotations=["<</Subtype/FreeText/Rect[0 0 9 9]>>"] * 5_001),
            "past the limit of 5,000 fields, links and comments a page",
        ),
        "picture.pdf": (
            pdf("600 0 0 800 0 0 cm /I Do", picture=huge),
            "a scan, past the limit of 150 million pixels a page",
        ),
    }


def test_each_is_refused_with_its_cause(tmp_path):
    bomb = zipped({"part.xml": bytes(100_000_001)})
    cases = {
        **{f"bomb{ending}": (bomb, UNPACKED) for ending in (".xlsx", ".pptx", ".epub")},
        **pdf_cases(),
        "sparse.xlsx": (diagonal(), CELLS),
        "merged.xlsx": (merged_text(), UNPACKED),
        "spans.html": ("<table><tr>" + "<td rowspan=0>x" * 3_000 + "<tr><td>y" * 3_000, CELLS),
        "repeat.html": (
            f"<table><tr><td rowspan=0>{'x' * 10**6}" + "<tr><td>a<td>b" * 200,
            UNPACKED,
        ),
        "deep.epub": (ebook({"a": "<div>" * 5_000 + "x"}), DEEP),
        "deep.docx": (
            edited(
                word("<w:p/>"),
                "word/document.xml",
                lambda xml: xml.replace("<w:p/>", "<w:ins>" * 5_000 + "</w:ins>" * 5_000),
            ),
            DEEP,
        ),
        "deep.ipynb": ("[" * 100_000, DEEP),
        "deep.eml": ("Content-Type: message/rfc822\n\n" * 5_000, DEEP),
        "cut.ipynb": ('{"cells": [', "corrupt, or not a .ipynb file"),
    }
    folder = write(tmp_path / "in", {name: data for name, (data, _) in cases.items()})
    write(folder, {"read.eml": f"Subject: {'=?utf-8?q?x?= ' * 20_000}\n\nIt is not refused."})
    with (folder / "huge.csv").open("wb") as file:
        file.truncate(10 * CAP)
    cases["huge.csv"] = (b"", "past the size limit of 100 MB; split it")
    done = subprocess.run(
        [sys.executable, "-c", READ_EACH, str(folder)],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP)),
        capture_output=True,
        text=True,
        check=True,
    )
    refused = dict(line.split("=") for line in done.stdout.splitlines())
    assert refused == {name: why for name, (_, why) in cases.items()}
