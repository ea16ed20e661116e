"""Records for sources, an executor's findings, and the gate's accepted and rejected work."""

from collections.abc import Mapping, Sequence
from datetime import datetime
from pathlib import PurePath
from typing import TYPE_CHECKING, Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PlainSerializer

from oncourse.records.record import Record
from oncourse.text.table_context import cells_apart

Reason = Literal["no_evidence", "unsupported", "off_goal", "constraint", "not_done"]

MAX_TEXT = 20_000
MAX_FINDINGS = 10_000
# How a source's uri starts if it is no document: a tool's own result, which is evidence only
# together with its call, or the executor's own work, which is none.
RESULT, OWN_WORK = "tool:", "own:"

Text = Annotated[str, Field(max_length=MAX_TEXT)]
# Scraped text and file names can hold lone surrogates, which no store or provider takes.
Scraped = Annotated[str, AfterValidator(lambda text: text.encode(errors="replace").decode())]
FileName = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, PurePath) else v)]
# Dumped as text in any mode, since a source's fields are stored as they are dumped.
Moment = Annotated[datetime, PlainSerializer(datetime.isoformat)]


class Source(Record):
    """A text that a tool returned, and that findings may quote.

    Attributes:
        uri: The name by which a `Quote` cites it.
        text: The document, or a part of it. A form feed starts a new page.
        title: For citations.
        link: Where a reader can open the document, if `uri` is not such a place.
        line: The line where `text` starts.
        page: The page where `text` starts.
        requested: For a web page, the URL asked for, if that is not `uri`.
        fetched: For a web page, when it was downloaded.
        section: The headings that `text` starts under, such as "Method > Samples".
        fields: The document's header fields, such as `{"Status": "Draft"}`.
        unread: The parts of the document that gave no text, such as "page 2 is a scan". A table
            cannot say "not reported" of a document that has any.
        ocr_pages: The pages whose text is from OCR, and so may be misread.
        encoding: The encoding that was assumed, if the file names none and is not UTF-8.
        table_head: If `text` starts inside a table, its header row and the start of that row.

    Example:
        ```python
        from oncourse import Source

        page = Source(uri="a.pdf", text="Alumina lasted 800 cycles.", page=3)
        ```
    """

    uri: Scraped
    text: Scraped
    title: Scraped = ""
    link: Scraped = ""
    line: int | None = None
    page: int | None = None
    requested: Scraped = ""
    fetched: Moment | None = None
    section: Scraped = ""
    fields: dict[Scraped, Scraped] = {}
    unread: list[Scraped] = []
    ocr_pages: list[int] = []
    encoding: Scraped = ""
    table_head: Scraped = ""


class Quote(Record):
    """Words copied from a source that the attempt read.

    Attributes:
        text: The words, in up to 20,000 characters.
        uri: The source's uri.

    Example:
        ```python
        from oncourse import Quote

        quote = Quote(text="lasted 800 cycles", uri="a.pdf")
        ```
    """

    text: Text
    uri: Scraped


class Finding(Record):
    """One claim and its evidence.

    Attributes:
        claim: What was found, in up to 20,000 characters.
        evidence: Up to 1,000 of: a `Quote`, or the id of an accepted finding.
        fields: Table cells, by column.

    Example:
        ```python
        from oncourse import Finding

        finding = Finding(claim="Alumina outlasts zirconia.", evidence=["a#1", "b#1"])
        ```
    """

    model_config = ConfigDict(coerce_numbers_to_str=True)

    claim: Text
    evidence: list[Quote | str] = Field(default=[], max_length=1_000)
    fields: dict[str, Text] = {}

    if TYPE_CHECKING:  # What the validators take, which is more than the fields hold.

        def __init__(
            self,
            *,
            claim: str,
            evidence: Sequence[Quote | str] = ...,
            fields: Mapping[str, str | float] = ...,
        ) -> None: ...


class Artifact(Record):
    """Everything that an attempt returns.

    Attributes:
        findings: Up to 10,000, each a `Finding`.
        files: Up to 1,000 paths within `brief.directory`, of up to 100 MB each.
        follow_ups: Up to 100 further tasks to propose to the planner.
        blocker: Why the work cannot be done. If it is accepted, the subgoal fails at once.
        nothing_found: What was searched for in vain. It counts only after a tool call.
        gaps: Up to 100 things that were looked for and not found, beside any findings.

    Example:
        ```python
        from oncourse import Artifact

        artifact = Artifact(blocker="The supplier's site needs a login.")
        ```
    """

    findings: list[Finding] = Field(default=[], max_length=MAX_FINDINGS)
    files: list[FileName] = Field(default=[], max_length=1_000)
    follow_ups: list[Text] = Field(default=[], max_length=100)
    blocker: Text | None = None
    nothing_found: Text | None = None
    gaps: list[Text] = Field(default=[], max_length=100)

    if TYPE_CHECKING:  # What the validators take, which is more than the fields hold.

        def __init__(
            self,
            *,
            findings: Sequence[Finding] = ...,
            files: Sequence[str | PurePath] = ...,
            follow_ups: Sequence[str] = ...,
            blocker: str | None = ...,
            nothing_found: str | None = ...,
            gaps: Sequence[str] = ...,
        ) -> None: ...


class Citation(Quote):
    """A `Quote` that the gate found, with `title`, `link`, `line`, `page` and `fetched`.

    Attributes:
        stored: The hash of the source's text in the ledger.
        start: Where the quote starts in that text.
        section: The headings that it is under.
        header: Its source's header fields, and its table's header row, on one line.
        call: The tool call whose result it is, if it is no document's own text.
        ocr: Whether any of it is on a page that was read by OCR.
        cell_breaks: In a CSV text, the offsets of the separators that could be misread.
    """

    stored: str
    start: int
    title: str = ""
    link: str = ""
    line: int | None = None
    page: int | None = None
    fetched: Moment | None = None
    section: str = ""
    header: str = ""
    call: str = ""
    ocr: bool = False
    cell_breaks: tuple[int, ...] = ()

    @property
    def cells_apart(self) -> str:
        """Its words as they are checked: the CSV row `a,17,650` is `a, 17, 650`."""
        return cells_apart(self.text, (at - self.start for at in self.cell_breaks))


class Accepted(Record):
    """A `Finding` that passed the gate, with its `claim` and `fields`.

    Attributes:
        id: Such as `read#1`.
        subgoal: The id of the subgoal that found it.
        evidence: Each a `Citation`, or the id of an accepted finding.
    """

    id: str
    subgoal: str
    claim: str
    evidence: list[Citation | str]
    fields: dict[str, str] = {}

    @property
    def quotes(self) -> list[Citation]:
        """Each `Citation` of its evidence, without the ids of the findings that it builds on."""
        return [each for each in self.evidence if isinstance(each, Citation)]


class Rejected(Record):
    """Something that the gate refused or a new goal withdrew. Only people and its retry see it.

    Attributes:
        claim: Its text.
        reason: "no_evidence", "unsupported", "off_goal", "constraint" or "not_done".
        why: The reason in words.
        subgoal: The id of its subgoal.
        kind: What it was, such as "finding", "proposal" or a step's "note"; or "withdrawn".
        evidence: What it offered.
    """

    claim: str
    reason: Reason
    why: str
    subgoal: str
    kind: str = "finding"
    evidence: list[Quote | str] = []


def stated(finding: Finding | Accepted) -> str:
    """All that a finding says: its claim, then its table cells."""
    return "\n".join([finding.claim, *(f"{name}: {cell}" for name, cell in finding.fields.items())])
