"""A report as the page shows it: Markdown in which each mark and each inference can be found.

The report's own marks cannot serve. `[2, p. 7]` may stand for other quotes each time that it
appears, and a sentence with no mark may be a fact that shares the next one's.
"""

from collections.abc import Iterator, Sequence

from oncourse.records.artifact import Citation
from oncourse.records.draft import Element, Sentence
from oncourse.records.record import Record
from oncourse.report.parsing import CELL_RULE

# Any bracket in the text itself is escaped.
ANALYSIS_START, ANALYSIS_END = "[analysis]", "[/analysis]"


class TaggedMark(Record):
    """`label` is what the report has between the mark's brackets, such as "2:40"."""

    label: str
    quotes: tuple[Citation, ...]


class TaggedText(Record):
    """In `markdown`, which has no references, `[1]` stands for the first of `marks`.

    Attributes:
        by_document: Whether a label starts with its document's number.
    """

    markdown: str
    marks: list[TaggedMark] = []
    by_document: bool = False


def without_references(markdown: str) -> str:
    """They are the last section of a text that cites anything."""
    return markdown.rpartition("\n## ")[0]


def with_analysis_tagged(elements: Sequence[Element]) -> Iterator[Element]:
    for element in elements:
        if element.kind in ("paragraph", "item", "row"):
            yield element.model_copy(update={"sentences": [*map(_tagged, element.sentences)]})
        else:
            yield element


def _tagged(sentence: Sentence) -> Sentence:
    """Words that only open a list are left as they are."""
    if sentence.marks or sentence.plain.endswith(":"):
        return sentence
    between = f"{ANALYSIS_END}{CELL_RULE}{ANALYSIS_START}"
    text = "".join(between if part == CELL_RULE else str(part) for part in sentence.parts)
    return sentence.model_copy(update={"parts": [f"{ANALYSIS_START}{text.strip()}{ANALYSIS_END}"]})
