"""Records for a report draft: its outline, and its checked text."""

from typing import Any, Literal

from oncourse.records.artifact import Citation
from oncourse.records.record import Record


class Section(Record):
    """One section of an outline, or one part of a section that is too large for one call.

    Attributes:
        heading: Its heading. It is judged when the section is written, unless it is a `criterion`.
        purpose: What it is to say. Only the writer sees this.
        findings: The ids of the findings that it is written from.
        words: About how long it is to be, or 0 for the writer to choose.
        limits: Whether it tells where the sources stop.
        criterion: In an outline made by code, the stable id of the criterion that it answers.
        part: Which part of its section this is, from 1, of `parts`.
    """

    heading: str
    purpose: str = ""
    findings: list[str] = []
    words: int = 0
    limits: bool = False
    criterion: int | None = None
    part: int = 1
    parts: int = 1


class Outline(Record):
    """The sections that follow the opening answer.

    Attributes:
        left_out: The ids of the findings that a model chose to leave out.
        answer: What the opening is to say, so that the sections need not. Only the writer sees it.
        opening_words: About how long the opening answer is to be, or 0.
        by_model: Whether a model made it. Otherwise it has a section for each criterion.
    """

    sections: list[Section] = []
    left_out: list[str] = []
    answer: str = ""
    opening_words: int = 0
    by_model: bool = False


class Mark(Record):
    """A citation of one quote of a finding.

    If the writer cited whole findings, they are `rests_on`, and code chose the quote. If code
    joined neighbouring quotes, `joins` has the findings of the others. `entry` is the numbered item
    or the defined term that holds the quote.
    """

    finding: str
    quote: Citation
    rests_on: list[str] = []
    joins: list[str] = []
    entry: str = ""

    @property
    def findings(self) -> list[str]:
        return [self.finding, *self.joins, *self.rests_on]


class Sentence(Record):
    """What is judged as one: a sentence, a table's row, a heading or a block of code.

    `parts` are its marks and its Markdown, which code has escaped. `plain` is what a judge reads.
    """

    parts: list[str | Mark]
    plain: str

    @property
    def marks(self) -> list[Mark]:
        return [part for part in self.parts if isinstance(part, Mark)]


class Element(Record):
    """One block of Markdown. A table is a `header` and its `row`s.

    Attributes:
        depth: How many lists it is inside.
        number: An ordered item's number, or a heading's level.
    """

    kind: Literal["heading", "paragraph", "item", "header", "row", "code"]
    sentences: list[Sentence]
    depth: int = 0
    number: int | None = None


class CheckedText(Record):
    """A section or the opening answer, with only what the judge accepted.

    Attributes:
        heading: The section's heading or the report's title, or "" if it has none.
        language: The language that the writer says it wrote in, by its English name.
        lost_rows: Whether a table of it lacks a row that was refused.
    """

    heading: str = ""
    elements: list[Element] = []
    language: str = ""
    lost_rows: bool = False

    @property
    def sentences(self) -> list[Sentence]:
        return [sentence for element in self.elements for sentence in element.sentences]


class FilledOutput(Record):
    """A run's typed result, with only the values that the judge accepted.

    Attributes:
        value: The result as JSON, or None if it lacks a required field.
        evidence: The ids of the findings behind each value, by its path.
        missing: The required fields that it lacks.
    """

    value: dict[str, Any] | None = None
    evidence: dict[str, list[str]] = {}
    missing: list[str] = []
