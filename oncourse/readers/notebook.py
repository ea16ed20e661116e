"""Reads Jupyter notebooks: their text, their code, and what the code printed."""

import re
from collections.abc import Iterator
from typing import Any

import nbformat

from oncourse.readers.document import Document
from oncourse.readers.grids import GridBuilder
from oncourse.readers.html import check_size, from_markup
from oncourse.readers.plain_text import read_plain, title_of
from oncourse.text.markdown import code_block

_COLOUR = re.compile(r"\x1b\[[\d;]*m")
_PICTURE = re.compile(r"data:image/[\w.+-]+;base64,[\w+/=]+")


def read_notebook(data: bytes) -> Document:
    # Not `nbformat.reads`, which logs each way in which a notebook departs from the schema.
    notebook = nbformat.convert(nbformat.reader.reads(read_plain(data).text), 4)
    language = notebook.metadata.get("language_info", {}).get("name", "")
    grids = GridBuilder()
    blocks = (block for cell in notebook.cells for block in _blocks(cell, language, grids))
    text = "\n\n".join(block.strip() for block in blocks if block.strip())
    return Document(text, title_of(text.partition("```")[0][:2_000]))


def _blocks(cell: Any, language: str, grids: GridBuilder) -> Iterator[str]:
    if cell.cell_type != "code":
        yield _PICTURE.sub("", cell.source)
    elif cell.source.strip():
        yield code_block(cell.source, language)
    for output in cell.get("outputs", ()):
        forms = output.get("data", {})
        error = f"{output.ename}: {output.evalue}" if output.output_type == "error" else ""
        check_size(markup := forms.get("text/html", ""))
        page = markup and from_markup(markup, grids).text
        if rich := page or forms.get("text/markdown"):
            yield rich
        elif plain := error or output.get("text") or forms.get("text/plain"):
            yield code_block(_COLOUR.sub("", plain), "output")
