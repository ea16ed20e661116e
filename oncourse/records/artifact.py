"""What an executor reads, what it hands back, and what the gate makes of it."""

from datetime import datetime
from pathlib import PurePath
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, PlainSerializer

from oncourse.records.record import Record

Reason = Literal["no_evidence", "unsupported", "off_goal", "constraint", "not_done"]

MAX_TEXT = 20_000
MAX_FINDINGS = 10_000

Text = Annotated[str, Field(max_length=MAX_TEXT)]
# Scraped text and file names can hold lone surrogates, which no store or provider takes.
Scraped = Annotated[str, AfterValidator(lambda text: text.encode(errors="replace").decode())]
FileName = Annotated[str, BeforeValidator(lambda v: str(v) if isinstance(v, PurePath) else v)]
# Dumped as text in any mode, since a source's fields are stored as they are dumped.
Moment = Annotated[datetime, PlainSerializer(datetime.isoformat)]


class Source(Record):
    """A text that a tool returned, and that findings may quote.

    `line` and `page` say where `text` starts in its document; a form feed starts a new page.
    `link` is where a reader can open the document, if `uri` is not such a place. A web page has
    the time it was `fetched` and, if `uri` is not the URL asked for, the one `requested`.
    """

    uri: Scraped
    text: Scraped
    title: Scraped = ""
    link: Scraped = ""
    line: int | None = None
    page: int | None = None
    requested: Scraped = ""
    fetched: Moment | None = None


class Quote(Record):
    """Words copied from the source that `uri` names."""

    text: Text
    uri: Scraped


class Finding(Record):
    """One claim and its evidence: quotes, or ids of accepted findings. `fields` are table cells."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    claim: Text
    evidence: list[Quote | str] = Field(default=[], max_length=1_000)
    fields: dict[str, Text] = {}


class Artifact(Record):
    """All that an attempt hands back. `files` are paths within `brief.directory`."""

    findings: list[Finding] = Field(default=[], max_length=MAX_FINDINGS)
    files: list[FileName] = Field(default=[], max_length=1_000)
    follow_ups: list[Text] = Field(default=[], max_length=100)
    blocker: Text | None = None
    nothing_found: Text | None = None


class Citation(Quote):
    """A quote that the gate found: `text` is at offset `start` of the stored text `stored`."""

    stored: str
    start: int
    title: str = ""
    link: str = ""
    line: int | None = None
    page: int | None = None
    fetched: Moment | None = None


class Accepted(Record):
    """A finding that passed the gate."""

    id: str
    subgoal: str
    claim: str
    evidence: list[Citation | str]
    fields: dict[str, str] = {}


class Rejected(Record):
    """Something that the gate refused or a new goal withdrew. Only people may read it."""

    claim: str
    reason: Reason
    why: str
    subgoal: str
    kind: str = "finding"
    evidence: list[Quote | str] = []


def stated(finding: Finding | Accepted) -> str:
    """All that a finding says: its claim, then its table cells."""
    return "\n".join([finding.claim, *(f"{name}: {cell}" for name, cell in finding.fields.items())])
