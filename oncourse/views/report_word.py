"""The report as a Word file, with its citations as footnotes. Pandoc writes it.

Pandoc is given a tree and no markup, so that nothing in a report's text can be taken for any.
"""

import json
import shutil
import subprocess
from collections.abc import Iterator
from importlib.util import find_spec
from io import BytesIO
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from unicodedata import bidirectional

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

from oncourse.ledger.ledger import Ledger
from oncourse.records.artifact import Citation
from oncourse.records.errors import InputError, OncourseError
from oncourse.records.record import Json
from oncourse.report.stored import body_and_quotes
from oncourse.views.report_notes import note_of, source_of
from oncourse.views.report_page import language_tag, report_markdown

_PLAIN: list[Any] = ["", [], []]  # An element's id, classes and attributes.
_WRAPPERS = {"em": "Emph", "strong": "Strong", "blockquote": "BlockQuote"}
_NOTES = MarkdownIt("commonmark", {"html": False}).disable("image")


def word_file(ledger: Ledger) -> bytes:
    """The run's report as the bytes of a .docx file."""
    if not find_spec("docx"):
        raise InputError("A Word file needs an extra: pip install 'oncourse[word]'")
    if not shutil.which("pandoc"):
        raise InputError(
            "A Word file needs the program Pandoc, 2.11 or newer: `apt-get install pandoc`, "
            "`brew install pandoc`, or https://pandoc.org/installing.html"
        )
    with ledger.store.lock:
        language = language_tag(ledger.refresh().plan)
        body, quotes = body_and_quotes(ledger)
    # An empty document names the version of the tree that this Pandoc reads.
    document = json.loads(_pandoc("", "--from=commonmark", "--to=json")) | {
        "meta": {"lang": _element("MetaString", language)} if language else {},
        "blocks": _PandocTree(quotes).blocks(body),
    }
    with TemporaryDirectory() as folder:
        path = Path(folder, "report.docx")
        _pandoc(json.dumps(document), "--from=json", "--to=docx", f"--output={path}")
        return _with_small_notes(path)


def _pandoc(text: str, *flags: str) -> str:
    done = subprocess.run(["pandoc", *flags], input=text, capture_output=True, encoding="utf-8")
    if done.returncode:
        raise OncourseError(f"Pandoc could not write the Word file. {done.stderr.strip()}")
    return done.stdout


def _with_small_notes(path: Path) -> bytes:
    """Pandoc sets notes as large as the text, and ours have whole quotes."""
    from docx import Document
    from docx.shared import Pt

    document = Document(str(path))
    style = document.styles["Footnote Text"]
    style.font.size, style.paragraph_format.space_after = Pt(9), Pt(2)
    document.save(file := BytesIO())
    return file.getvalue()


class _PandocTree:
    """Turns parsed Markdown into Pandoc's elements."""

    def __init__(self, quotes: dict[int, Citation]) -> None:
        self._quotes = quotes
        self._repeats: dict[int, list[Json]] = {}

    def blocks(self, markdown: str) -> list[Json]:
        nodes = SyntaxTreeNode(report_markdown(self._quotes).parse(markdown)).children
        return [_with_direction(node, self._one(node)) for node in nodes]

    def _inside(self, parent: SyntaxTreeNode) -> list[Json]:
        elements: list[Json] = []
        for node in parent.children:
            if node.type == "inline":
                elements += self._inside(node)
            elif number := node.meta.get("citation"):
                _lead_up_to_note(elements)
                elements.append(_element("Note", self._note(number)))
            else:
                elements.append(self._one(node))
        return elements

    def _note(self, number: int) -> list[Json]:
        """Word has a note for each mark, so only a quote's first has its words."""
        if number in self._repeats:
            return self._repeats[number]
        quote = self._quotes[number]
        self._repeats[number] = self._inside(SyntaxTreeNode(_NOTES.parse(source_of(quote))))
        return self._inside(SyntaxTreeNode(_NOTES.parse(note_of(quote))))

    def _one(self, node: SyntaxTreeNode) -> Json:
        match node.type:
            case "paragraph":
                return _element("Plain" if node.hidden else "Para", self._inside(node))
            case "heading":
                return _element("Header", [int(node.tag[1]), _PLAIN, self._inside(node)])
            case "bullet_list":
                return _element("BulletList", list(map(self._inside, node.children)))
            case "ordered_list":
                numbering = [int(node.attrs.get("start", 1)), {"t": "Decimal"}, {"t": "Period"}]
                return _element("OrderedList", [numbering, list(map(self._inside, node.children))])
            case "table":
                return self._table(node)
            case "fence" | "code_block":
                return _element("CodeBlock", [_PLAIN, node.content.removesuffix("\n")])
            case "hr":
                return {"t": "HorizontalRule"}
            case "hardbreak":
                return {"t": "LineBreak"}
            case "code_inline":
                return _element("Code", [_PLAIN, node.content])
            case "link":
                return _element("Link", [_PLAIN, self._inside(node), [node.attrs["href"], ""]])
            case kind if kind in _WRAPPERS:
                return _element(_WRAPPERS[kind], self._inside(node))
        return _element("Str", " " if node.type == "softbreak" else node.content)

    def _table(self, table: SyntaxTreeNode) -> Json:
        align = {"t": "AlignDefault"}

        def row(node: SyntaxTreeNode) -> list[Any]:
            cells = (_element("Plain", self._inside(cell)) for cell in node.children)
            return [_PLAIN, [[_PLAIN, align, 1, 1, [cell]] for cell in cells]]

        head, *rows = (row(node) for part in table.children for node in part.children)
        columns = [[align, {"t": "ColWidthDefault"}]] * len(head[1])
        body = [[_PLAIN, 0, [], rows]]
        return _element(
            "Table", [_PLAIN, [None, []], columns, [_PLAIN, [head]], body, [_PLAIN, []]]
        )


def _lead_up_to_note(elements: list[Json]) -> None:
    """Notes 1 and 2 side by side would read as 12. A space stays only after a digit."""
    last = elements[-1] if elements else {"t": ""}
    if last["t"] == "Note":
        elements.append(_element("Superscript", [_element("Str", ",")]))
    elif last["t"] == "Str" and (text := last["c"]).endswith(" "):
        last["c"] = text[:-1] + ("\xa0" if text[-2:-1].isdigit() else "")


def _with_direction(block: SyntaxTreeNode, element: Json) -> Json:
    """Word must be told that a paragraph runs right to left. Its first letter decides."""
    if next(_letter_directions(block), "L") == "L":
        return element
    return _element("Div", [["", [], [["dir", "rtl"]]], [element]])


def _letter_directions(block: SyntaxTreeNode) -> Iterator[str]:
    texts = (node.content for node in block.walk() if node.type == "text")
    kinds = (bidirectional(character) for text in texts for character in text)
    return (kind for kind in kinds if kind in ("L", "R", "AL"))


def _element(kind: str, content: Any) -> Json:
    return {"t": kind, "c": content}
