"""Serves the report: its text a part at a time, its outline, its sources and what it cites."""

import re
from bisect import bisect_right
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise
from typing import Any
from weakref import WeakKeyDictionary

from markdown_it import MarkdownIt

from oncourse.ledger.ledger import Ledger
from oncourse.ledger.plan_state import PlanState
from oncourse.records.artifact import Citation
from oncourse.records.draft import FilledOutput
from oncourse.records.record import Json
from oncourse.report.stored import tagged_report
from oncourse.report.table import Table
from oncourse.report.tagging import TaggedMark
from oncourse.text.bounded import line
from oncourse.web.markup import MarkupTree, shown_mark
from oncourse.web.quote_addresses import quote_at, quoted
from oncourse.web.window import Window

_PART = 100_000
_MARKS_LISTED = 24
_NUMBERS = re.compile(r"(\d{1,9})(?:-(\d{1,9}))?")
_BLOCKS = MarkdownIt("commonmark", {"html": False}).enable("table").disable("inline")

_kept: "WeakKeyDictionary[Ledger, tuple[object, Article]]" = WeakKeyDictionary()


class Article:
    """The report, or the accepted work so far, without the rows of the goal's table.

    Attributes:
        parts: Its Markdown, cut between blocks or items into parts that are quick to draw.
        outline: Each heading below the title, with its `part` and its number among that part's.
    """

    @staticmethod
    def of(ledger: Ledger) -> "Article":
        """As of the ledger's state. Call it with the store's lock held."""
        plan = ledger.state.plan
        version = plan.revision, len(plan.findings), len(plan.draft.written), bool(plan.ending)
        if ledger not in _kept or _kept[ledger][0] != version:
            _kept[ledger] = version, Article(ledger)
        return _kept[ledger][1]

    def __init__(self, ledger: Ledger) -> None:
        self.text, self.table = tagged_report(ledger), Table(ledger.state.plan)
        markdown = (
            _without_last_table(self.text.markdown) if self.table.rows else self.text.markdown
        )
        lines, blocks = markdown.split("\n"), _BLOCKS.parse(markdown)
        breaks = (each.map[0] for each in blocks if each.map and each.level <= 1)
        starts = list(_part_starts(lines, {*breaks}))
        ends = [*starts[1:], len(lines)]
        self.parts = ["\n".join(lines[start:end]) for start, end in zip(starts, ends, strict=True)]
        self.outline: list[Json] = []
        for opening, words in pairwise(blocks):
            if opening.map and opening.type == "heading_open" and opening.tag in ("h2", "h3"):
                heading = _plain(MarkupTree(f"# {words.content}", []).nodes)
                part = bisect_right(starts, opening.map[0]) - 1
                number = sum(each["part"] == part for each in self.outline)
                place = {"level": int(opening.tag[1]), "part": part, "number": number}
                self.outline.append({"heading": line(heading, 200), **place})

    @cached_property
    def sources(self) -> list[list[TaggedMark]]:
        """The marks of each document, and those of all calls together."""
        by_document: dict[str, list[TaggedMark]] = {}
        for mark in self.text.marks:
            by_document.setdefault("" if mark.quotes[0].call else mark.quotes[0].uri, []).append(
                mark
            )
        return list(by_document.values())


def _without_last_table(markdown: str) -> str:
    rule = markdown.rfind("\n| --- |")
    if rule < 0:
        return markdown
    end = markdown.find("\n\n", rule)
    return markdown[: markdown.rfind("\n", 0, rule)] + (markdown[end:] if end >= 0 else "")


def _part_starts(lines: list[str], breaks: set[int]) -> Iterator[int]:
    size = _PART
    for number, text in enumerate(lines):
        if size >= _PART and (number in breaks or not number):
            size = 0
            yield number
        size += len(text)


def _plain(nodes: list[Any]) -> str:
    return "".join(_plain(each[1:]) if isinstance(each, list) else str(each) for each in nodes)


def report(ledger: Ledger, window: Window) -> Json:
    """The part whose number is the window's offset."""
    article = Article.of(ledger)
    part = min(max(window.offset, 0), len(article.parts) - 1)
    tree = MarkupTree(article.parts[part], article.text.marks)
    return {
        "nodes": tree.nodes,
        "quotes": tree.quotes,
        "cut": len(article.parts) > 1,
        "offset": part,
        "total": len(article.parts),
        "outline": article.outline,
        "planned": [] if ledger.state.ending else list(_planned(ledger.state.plan)),
        "sources": len(article.sources),
        "rows": len(article.table.rows),
        "output": bool(ledger.state.plan.ending and ledger.state.plan.ending.result),
    }


def _planned(plan: PlanState) -> Iterator[Json]:
    """What the report has yet to cover: the outline's unwritten sections, or the open questions."""
    draft = plan.draft
    if draft.revision == plan.revision and draft.outline.sections:
        due = draft.outline.sections[len(draft.written) :]
        headings = list(dict.fromkeys(section.heading for section in due))
        state = "to be written"
    else:
        criteria = zip(plan.criteria, plan.goal.criteria, strict=True)
        headings = [*plan.questions] or [text for n, text in criteria if not plan.findings_for(n)]
        state = "being researched"
    return ({"heading": line(heading, 200), "state": state} for heading in headings)


def sources(ledger: Ledger, window: Window) -> Json:
    article = Article.of(ledger)

    def source(marks: list[TaggedMark]) -> Json:
        first = marks[0].quotes[0]
        in_order = sorted(marks, key=lambda m: (m.quotes[0].page or 0, m.quotes[0].line or 0))
        return {
            "number": article.text.by_document and re.split(r"\D", marks[0].label)[0],
            "copy_of": ledger.state.plan.copies.get(first.uri),
            "marks": [shown_mark(mark) for mark in in_order[:_MARKS_LISTED]],
            "more": len(marks[_MARKS_LISTED:]),
        }

    return window.of(article.sources, source)


def cited(ledger: Ledger, window: Window) -> Json:
    """The quotes of the mark whose address is `id`."""
    if (numbers := _NUMBERS.fullmatch(window.id or "")) and ledger.state.plan.ending:
        # Only a finished report's numbers never change.
        first, last = max(int(numbers[1]), 1), int(numbers[2] or numbers[1])
        marks = Article.of(ledger).text.marks[first - 1 : last]
        return window.of([quote for mark in marks for quote in mark.quotes], quoted)
    found = (cited_quote(ledger, address) for address in (window.id or "").split(".")[:100])
    return window.of([quote for quote in found if quote], quoted)


def cited_quote(ledger: Ledger, address: str) -> Citation | None:
    """The quote at an address, if a finding has it, or had until it was withdrawn."""
    plan = ledger.state.plan
    findings = [*plan.findings.values(), *plan.withdrawn.values()]
    return quote_at(ledger, address, (quote for each in findings for quote in each.quotes))


def output(ledger: Ledger, window: Window) -> Json:
    """Each value of the typed result, by its path, with the findings that it rests on."""
    stored = ledger.state.plan.ending and ledger.state.plan.ending.result
    filled = FilledOutput.model_validate_json(ledger.text(stored) if stored else "{}")
    values = [] if filled.value is None else list(_leaves(filled.value, ""))
    return window.of(
        values,
        lambda leaf: {"path": leaf[0], "value": leaf[1], "findings": filled.evidence.get(leaf[0])},
    )


def _leaves(value: Any, path: str) -> Iterator[tuple[str, Any]]:
    if not (value and isinstance(value, dict | list)):
        yield path, value
        return
    for name, each in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _leaves(each, f"{path}.{name}" if path else str(name))
