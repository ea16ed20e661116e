"""Checks a report that a user's function wrote, part by part, as a model's is checked."""

import re
from collections.abc import Sequence

from oncourse.records.artifact import Accepted, Rejected
from oncourse.records.draft import CheckedText, Element
from oncourse.report.rendering import line_of
from oncourse.report.text_checker import TextChecker

# A finding's id in brackets. That of a child, such as `read[a.pdf]#1`, has brackets of its own.
_ID = re.compile(r"\[([^\[\]\n]+(?:\[[^\n#]*\])?#\d+)\]")
_SECTION_LEVEL = 2


async def checked_report(
    markdown: str, checker: TextChecker
) -> tuple[CheckedText, list[CheckedText], list[Rejected]]:
    """The opening, the sections, and what was left out of them."""
    material = checker.material
    elements = material.parser.elements(_numbered(markdown, material.findings))
    opening, *sections = _parts(elements)
    texts: list[CheckedText] = []
    rejected: list[Rejected] = []
    # The opening is last, since it may recall the sections' facts.
    for number, (heading, body) in enumerate([*sections, opening]):
        text, refused = await checker.check(f"own{number}", heading, body, texts)
        texts.append(text)
        rejected += refused
    return texts[-1], texts[:-1], rejected


def _numbered(markdown: str, findings: Sequence[Accepted]) -> str:
    """With each finding's id replaced by its number."""
    numbers = {finding.id: f"[{number}]" for number, finding in enumerate(findings, 1)}
    return _ID.sub(lambda found: numbers.get(found[1], found[0]), markdown)


def _parts(elements: Sequence[Element]) -> list[tuple[str, list[Element]]]:
    """The opening under the title, and then each section under its heading."""
    parts: list[tuple[str, list[Element]]] = [("", [])]
    for place, element in enumerate(elements):
        if element.kind == "heading" and (element.number or 0) <= _SECTION_LEVEL:
            if place == 0 and element.number == 1:
                parts.pop()
            parts.append((line_of(element.sentences[0], lambda *_: ""), []))
        else:
            parts[-1][1].append(element)
    return parts
