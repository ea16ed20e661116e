"""Turns a tagged text into a tree, since the page is never sent markup."""

import re
from collections.abc import Iterator, Sequence
from typing import Any

from markdown_it.rules_inline import StateInline
from markdown_it.tree import SyntaxTreeNode

from oncourse.records.record import Json
from oncourse.report.tagging import ANALYSIS_END, ANALYSIS_START, TaggedMark
from oncourse.text.bounded import clip
from oncourse.views.report_page import report_markdown
from oncourse.web.quote_addresses import address_of, quoted

_HOVER_BYTES = 600
# A report of format 1 has ranges, such as [1]–[5]. One of more marks than this stays a range.
_SPELT_OUT = 12


def _analysis_rule(state: StateInline, silent: bool) -> bool:
    for tag in (ANALYSIS_START, ANALYSIS_END):
        if state.src.startswith(tag, state.pos):
            if not silent:
                state.push(tag, "", 0)
            state.pos += len(tag)
            return True
    return False


def shown_mark(mark: TaggedMark) -> Json:
    """Its first quote, with the words and the address of them all."""
    return quoted(mark.quotes[0]) | {
        "label": re.sub(r"\\([\W_])", r"\1", mark.label),
        "address": ".".join(map(address_of, mark.quotes)),
        "text": clip(" … ".join(quote.text for quote in mark.quotes), _HOVER_BYTES),
    }


class MarkupTree:
    """Some Markdown whose `[1]` stands for the first of `marks`.

    Attributes:
        nodes: Each is text, a key of `quotes`, or a list of a tag's name and its children.
        quotes: The marks that are in it.
    """

    def __init__(self, markdown: str, marks: Sequence[TaggedMark]) -> None:
        self._marks = marks
        self.quotes: dict[int, Json] = {}
        parser = report_markdown(range(1, len(marks) + 1)).disable("reference")
        parser.inline.ruler.before("link", "analysis", _analysis_rule)
        self.nodes = self._children(SyntaxTreeNode(parser.parse(markdown)))

    def _children(self, parent: SyntaxTreeNode) -> list[Any]:
        nodes: list[Any] = []
        into = nodes
        for node in parent.children:
            if node.type == ANALYSIS_START:
                nodes.append(into := ["analysis"])
            elif node.type == ANALYSIS_END:
                into = nodes
            elif not (number := node.meta.get("citation")):
                into += self._node(node)
            elif into[-1:] == ["–"] and into[1:] and into[-2] in range(1, number):
                into[-2:] = self._range(into[-2], number)
            else:
                into.append(self._cite(number))
        return nodes

    def _node(self, node: SyntaxTreeNode) -> list[Any]:
        if node.type == "inline" or node.hidden:
            return self._children(node)
        if node.type == "fence":
            return [["pre", ["code", node.content]]]
        if node.type in ("text", "softbreak"):
            return [node.content if node.type == "text" else " "]
        children = self._children(node) or [node.content]
        if node.attrs.get("start"):
            return [["ol", {"start": node.attrs["start"]}, *children]]
        return [[node.tag, *children]]

    def _cite(self, number: int) -> int:
        self.quotes[number] = shown_mark(self._marks[number - 1])
        return number

    def _range(self, first: int, last: int) -> Iterator[int]:
        if last - first < _SPELT_OUT:
            yield from map(self._cite, range(first, last + 1))
        else:
            whole = {"label": f"{first}–{last}", "address": f"{first}-{last}"}
            self.quotes[key := -len(self.quotes)] = self.quotes[first] | whole
            yield key
