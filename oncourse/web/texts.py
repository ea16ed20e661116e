"""Serves a run's long texts to the web page: a quote in context, an event, and the report."""

from typing import Any

from markdown_it.tree import SyntaxTreeNode

from oncourse.ledger.ledger import Ledger
from oncourse.records.artifact import Citation
from oncourse.records.errors import InputError, StorageError
from oncourse.records.events import ModelCalled, ModelFailed
from oncourse.records.record import Json
from oncourse.report.stored import body_and_quotes
from oncourse.views.report_page import around, report_markdown
from oncourse.views.transcript import event_at, parts_of
from oncourse.web.claims import quoted
from oncourse.web.event_list import event_line

_CONTEXT = 3_000
_PART = 1_200_000
_REPORT = 60_000


def in_source(ledger: Ledger, stored: str, start: int, length: int) -> Json:
    """A quote with the text around it, as the run read it."""
    try:
        source = ledger.store.data(stored).decode(errors="replace")
    except StorageError as error:
        raise InputError(f"The home has no readable text {stored[:40]!r}.") from error
    end = start + length
    before, after = around(source, start, end, _CONTEXT)
    return {"before": before, "quote": source[start:end], "after": after}


def whole_event(ledger: Ledger, number: str) -> Json:
    event = event_at(ledger, number)
    parts = parts_of(ledger, event)
    prompt = parts.get("prompt", "") if isinstance(event, ModelCalled | ModelFailed) else ""
    if prompt.startswith(("[tools] ", "[schema] ")):
        # Pages of JSON, which would hide the prompt's words.
        parts["tools and schema"], _, parts["prompt"] = prompt.partition("\n\n")
    return event_line(event) | {
        "parts": {title: text[:_PART] for title, text in parts.items()},
        "cut": any(len(text) > _PART for text in parts.values()),
    }


def report(ledger: Ledger) -> Json:
    """The report, or the accepted work so far, as a tree: the page is never sent markup."""
    body, quotes = body_and_quotes(ledger)
    shown = body if len(body) <= _REPORT else body[:_REPORT].rpartition("\n")[0]
    root = SyntaxTreeNode(report_markdown(quotes).parse(shown))
    cited: dict[int, Json] = {}
    return {"nodes": _nodes(root, quotes, cited), "quotes": cited, "cut": shown != body}


def _nodes(
    parent: SyntaxTreeNode, quotes: dict[int, Citation], cited: dict[int, Json]
) -> list[Any]:
    """Each is text, a citation's number, or a list of a tag's name and its children."""
    nodes: list[Any] = []
    for node in parent.children:
        if number := node.meta.get("citation"):
            cited[number] = quoted(quotes[number]) | {"text": quotes[number].text[:200]}
            nodes.append(number)
        elif node.type == "inline" or node.hidden:
            nodes += _nodes(node, quotes, cited)
        elif node.type == "fence":
            nodes.append(["pre", ["code", node.content]])
        elif node.type in ("text", "softbreak"):
            nodes.append(node.content if node.type == "text" else " ")
        else:
            nodes.append([node.tag, *(_nodes(node, quotes, cited) or [node.content])])
    return nodes
