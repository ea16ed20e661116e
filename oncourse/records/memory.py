"""Records for a series' memory, and for the changes that one run makes to it."""

from datetime import datetime
from typing import Literal

from oncourse.records.artifact import Citation
from oncourse.records.record import Record
from oncourse.text.cells import states

# How many findings of each kind (new, changed, gone) a report lists.
LISTED = 50


class Memory(Record):
    """A finding or a lesson from an earlier run of a series.

    Attributes:
        id: Such as `m12`. A finding may cite it.
        series: The series' name.
        kind: "finding" or "lesson".
        status: "current", "superseded" or "gone".
        claim: What it says.
        fields: Its table cells.
        item: The item of its subgoal.
        detail: A tool's own error message.
        evidence: Each `Citation`.
        run: The first run that had it.
        first_seen: When that run found it.
        last_seen: When a run last found it.
        ended: When it was superseded, or found to be gone.
        successor: The entry that superseded it.
        expires: When it will be forgotten.
    """

    id: str = ""
    series: str
    kind: Literal["finding", "lesson"] = "finding"
    status: Literal["current", "superseded", "gone"] = "current"
    claim: str
    fields: dict[str, str] = {}
    item: str | None = None
    detail: str = ""
    evidence: list[Citation] = []
    run: str
    first_seen: datetime
    last_seen: datetime
    ended: datetime | None = None
    successor: str | None = None
    expires: datetime | None = None

    @property
    def text(self) -> str:
        """Its claim, with the item of its row and those cells that the claim does not say."""
        cells = [f"{n}: {v}" for n, v in self.fields.items() if not states([self.claim], v)]
        about = f"{self.item}: " if self.fields and self.item else ""
        claim = self.claim if self.claim.startswith(about) else about + self.claim
        return f"{claim} ({'; '.join(cells)})" if cells else claim

    @property
    def sources(self) -> list[str]:
        """The uris that it quotes."""
        return list(dict.fromkeys(quote.uri for quote in self.evidence))


class Support(Record):
    """A sentence that a finding rests on. `call` is the tool call that would show it again."""

    source: str
    call: str = ""
    text: str


class StoredMemory(Memory):
    """A stored entry. Equal keys are duplicates. `goal` is the hash of the goal that judged it.

    `concludes` says that it was built on other findings.
    """

    key: str
    goal: str
    grounds: list[Support] = []
    concludes: bool = False

    def public(self) -> Memory:
        return Memory(**{name: getattr(self, name) for name in Memory.model_fields})


class Recalled(Record):
    """The memory for one view or brief. The sources no longer support the `outdated` entries.

    `changed` names sources that were added or edited since the last run.
    """

    entries: list[Memory] = []
    outdated: list[Memory] = []
    changed: list[str] = []


class Sighting(Record):
    """A run's finding compared with memory: the entry that it is the `same` as, or `replaces`.

    It is `fresh` if its sources did not say it at the last run, and `checked` unless the run only
    cited memory for it.
    """

    finding: str
    entry: StoredMemory
    same: str | None = None
    replaces: list[StoredMemory] = []
    fresh: bool = True
    checked: bool = True


class Review(Record):
    """A run compared with its series' memory. It opens the report, and is then consolidated.

    `since` is when the previous run ended. `unfit` has the old entries that this goal refuses.
    `moved` has each renamed file's new link and uri. `edition` is the hash of its source snapshot.
    """

    series: str
    since: datetime | None = None
    sightings: list[Sighting] = []
    gone: list[StoredMemory] = []
    unfit: list[str] = []
    standing: int = 0
    unchecked: int = 0
    lessons: list[StoredMemory] = []
    mended: list[str] = []
    sources: dict[str, list[str]] = {}
    moved: dict[str, tuple[str, str]] = {}
    edition: str = ""
