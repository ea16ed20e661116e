"""Reading a writer's Markdown into statements, keeping no raw HTML, image or link."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from markdown_it import MarkdownIt
from markdown_it.rules_inline import StateInline
from markdown_it.token import Token
from markdown_it.tree import SyntaxTreeNode

from oncourse.records.draft import Element, Mark, Sentence
from oncourse.text.markdown import code_block, code_span, escaped, visible
from oncourse.text.passages import sentences

# Gives a statement's marks, from its references (such as "3" or "q7") and its words.
Cite = Callable[[Sequence[str], str], list[Mark]]

MOST_MARKS = 3
_MOST_REFERENCES = 20
# What stands between the cells of a row, as a part of its own.
CELL_RULE = " | "
_REFERENCE = r"(?:q\d{1,6}[-–]q?\d{1,6}|q?\d{1,6})"
_REFERENCES = re.compile(rf"\[({_REFERENCE}(?: ?[,;，、；] ?{_REFERENCE}){{0,20}})\]")
_RANGE = re.compile(r"q(\d+)[-–]q?(\d+)")
# As a writer of Chinese or Japanese may put them.
_WIDE_BRACKETS = re.compile(r"[【［](q\d[q\d,;，、； –-]{0,200})[】］]")
_LONGEST_MARK = 3
# In many languages "1. April" is a date. Two sentences that are taken for one are still checked.
_ORDINAL = re.compile(r"(?<![\w.,])\d{1,2}\.\Z")
_EMPHASIS = {"strong_open": "**", "strong_close": "**", "em_open": "*", "em_close": "*"}


def _reference_rule(state: StateInline, silent: bool) -> bool:
    if not (found := _REFERENCES.match(state.src, state.pos)):
        return False
    names = re.findall(r"q?\d+", _RANGE.sub(_spelt_out, found[1]))
    if not _are_references(names, state.env["findings"], state.src[state.pos - 1 : state.pos]):
        return False
    if not silent:
        state.push("reference", "", 0).meta["names"] = names
    state.pos = found.end()
    return True


def _spelt_out(found: re.Match[str]) -> str:
    first, last = sorted(map(int, found.groups()))
    return " ".join(f"q{n}" for n in range(first, last + 1)[:_MOST_REFERENCES])


def _are_references(names: Sequence[str], findings: int, before: str) -> bool:
    """Any other numbers in brackets, such as a year or an interval from 0, are text."""
    if any(name[0] == "q" for name in names) or all(0 < int(name) <= findings for name in names):
        return True
    # The number of no finding, kept as text, would be taken for the report's mark of that number.
    stands_alone = len(names) == 1 and not before.isalnum()
    return stands_alone and len(names[0]) <= _LONGEST_MARK and int(names[0]) > 0


_READER = MarkdownIt("commonmark", {"html": False}).enable("table").disable("reference")
_READER.inline.ruler.before("link", "reference", _reference_rule)


@dataclass
class _Pieces:
    """A sentence or a cell as it is read: its Markdown, with references between, and its words."""

    parts: list[str | list[str]] = field(default_factory=list)
    plain: str = ""

    def add(self, markdown: str, plain: str) -> None:
        self.parts.append(markdown)
        self.plain += plain

    def refer(self, names: list[str]) -> None:
        """References that stand side by side are one group."""
        while self.parts and isinstance(last := self.parts[-1], str) and not last.strip():
            self.parts.pop()
        if self.parts and isinstance(group := self.parts[-1], list):
            group += names
        else:
            self.parts.append(list(names))

    def sentence(self, cite: Cite) -> Sentence:
        """With its marks, each where its reference stood."""
        plain = " ".join(self.plain.split())
        parts: list[str | Mark] = []
        for part in self.parts:
            if isinstance(part, str):
                parts.append(part)
                continue
            if parts and isinstance(parts[-1], str):
                parts[-1] = parts[-1].rstrip()
            parts += cite(part[:_MOST_REFERENCES], plain)
        return Sentence(parts=parts, plain=re.sub(r" (?=[.,;:!?](?: |$))", "", plain))


@dataclass(frozen=True)
class Parser:
    """Reads one reply, whose prompt numbered so many `findings`."""

    cite: Cite
    findings: int

    def elements(self, markdown: str) -> list[Element]:
        markdown = _WIDE_BRACKETS.sub(r"[\1]", visible(markdown))
        tokens = _READER.parse(markdown, {"findings": self.findings})
        found: list[Element] = []
        for element in self._blocks(SyntaxTreeNode(tokens), 0):
            if element.kind == "code" and found:
                element = _with_marks_of(found[-1], element)
            if any(sentence.plain for sentence in element.sentences):
                found.append(element)
        return found

    def row(self, markdown: str, header: Sentence) -> list[Sentence]:
        """A row that is written on its own, for the table with this header."""
        names = "".join(part for part in header.parts if isinstance(part, str))
        table = self.elements(f"| {names} |\n{rule_under(header)}\n{markdown.strip()}")
        return [each.sentences[0] for each in table if each.kind == "row"][:1]

    def header(self, markdown: str, before: Sentence) -> list[Sentence]:
        """A header that is written on its own, with as many columns as the one `before`."""
        table = self.elements(f"{markdown.strip()}\n{rule_under(before)}")
        return [each.sentences[0] for each in table if each.kind == "header"][:1]

    def _blocks(self, parent: SyntaxTreeNode, depth: int) -> Iterator[Element]:
        for node in parent.children:
            if node.type == "heading":
                whole = self._whole(node).sentence(lambda *_: [])
                yield Element(kind="heading", sentences=[whole], number=int(node.tag[1]))
            elif node.type == "paragraph":
                found = [each.sentence(self.cite) for each in _split(_tokens(node))]
                yield Element(kind="paragraph", sentences=found, depth=depth)
            elif node.type in ("fence", "code_block"):
                code = node.content.rstrip("\n")
                block = Sentence(parts=[code_block(code, node.info)], plain=code)
                yield Element(kind="code", sentences=[block], depth=depth)
            elif node.type == "table":
                yield from self._table(node)
            elif node.type == "list_item":
                yield from self._item(node, depth)
            else:
                yield from self._blocks(node, depth)

    def _item(self, node: SyntaxTreeNode, depth: int) -> Iterator[Element]:
        for place, element in enumerate(self._blocks(node, depth + 1)):
            if place == 0 and element.kind == "paragraph":
                number = int(node.info) if node.info else None
                element = element.model_copy(update={"kind": "item", "number": number})
            yield element

    def _table(self, table: SyntaxTreeNode) -> Iterator[Element]:
        header, *rows = [row.children for part in table.children for row in part.children]
        names = [self._whole(cell, in_table=True).sentence(lambda *_: []) for cell in header]
        yield Element(kind="header", sentences=[_joined(names, [n.plain or "-" for n in names])])
        for row in rows:
            cells = [self._whole(cell, in_table=True).sentence(self.cite) for cell in row]
            pairs = zip(names, cells, strict=True)
            said = [
                f"{n.plain}: {cell.plain}".removeprefix(": ") for n, cell in pairs if cell.plain
            ]
            yield Element(kind="row", sentences=[_joined(cells, said)])

    def _whole(self, node: SyntaxTreeNode, in_table: bool = False) -> _Pieces:
        whole = _Pieces()
        for token in _tokens(node):
            _add(whole, token, in_table)
        return whole


def rule_under(header: Sentence) -> str:
    """The line between a table's header and its rows."""
    return "|" + " --- |" * len(header.plain.split("\n"))


def _tokens(node: SyntaxTreeNode) -> list[Token]:
    inline = node.children[0].token if node.children else None
    return (inline and inline.children) or []


def _add(pieces: _Pieces, token: Token, in_table: bool = False) -> None:
    """Of a link only its words are kept, and of an image its description."""
    if token.type == "reference":
        pieces.refer(token.meta["names"])
    elif token.type in _EMPHASIS:
        pieces.add(_EMPHASIS[token.type], "")
    elif token.type == "code_inline":
        span = code_span(token.content)
        pieces.add(span.replace("|", "\\|") if in_table else span, span)
    elif token.type in ("softbreak", "hardbreak"):
        pieces.add(" ", " ")
    elif token.content:
        pieces.add(escaped(token.content), token.content)


def _split(tokens: Sequence[Token]) -> list[_Pieces]:
    """A paragraph's sentences. A reference after a full stop belongs to the sentence before it."""
    # Code cannot end a sentence, and may begin one, so it stands here as a capitalised word.
    texts = ["Code" if each.type == "code_inline" else _words(each) for each in tokens]
    whole = "".join(texts)
    pairs = pairwise(sentences(whole))
    starts = (start for before, (start, _) in pairs if not _ORDINAL.search(whole, *before))
    found, due, offset, open_marks = [_Pieces()], next(starts, None), 0, 0
    for token, text in zip(tokens, texts, strict=True):
        done = 0
        # Emphasis that opens a sentence goes with it. No cut is made inside emphasis.
        while due is not None and due < offset + len(text) + (token.nesting == 1):
            if not open_marks:
                if token.type == "text":
                    before = text[done : (done := due - offset)]
                    found[-1].add(escaped(before), before)
                found.append(_Pieces())
            due = next(starts, None)
        _add(found[-1], token.copy(content=text[done:]) if token.type == "text" else token)
        offset, open_marks = offset + len(text), open_marks + token.nesting
    return found


def _words(token: Token) -> str:
    return " " if token.type in ("softbreak", "hardbreak") else token.content


def _joined(cells: Sequence[Sentence], said: Sequence[str]) -> Sentence:
    parts = [part for cell in cells for part in (CELL_RULE, *cell.parts)][1:]
    return Sentence(parts=parts, plain="\n".join(said))


def _with_marks_of(before: Element, code: Element) -> Element:
    """A block of code has no place for a mark, so it rests on what the text before it cites."""
    (block,) = code.sentences
    marks = before.sentences[-1].marks if before.kind in ("paragraph", "item") else []
    block = block.model_copy(update={"parts": [*block.parts, *marks]})
    return code.model_copy(update={"sentences": [block]})
