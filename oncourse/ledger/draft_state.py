"""Tracks the progress of a run's report, computed from the ledger's events."""

from oncourse.records import events as ev
from oncourse.records.draft import Outline


class DraftState:
    """The outline of one revision of the plan, and the sections that are written from it.

    Attributes:
        written: The hash of each finished section's `CheckedText`, in the outline's order.
        notes: What the last review told the writer.
        rewrites: How a person has asked for the report to be written again, oldest first.
    """

    def __init__(self) -> None:
        self.outline = Outline()
        self.revision: int | None = None
        self.reviewed = False
        self.reviews = 0
        self.notes: list[str] = []
        self.written: list[str] = []
        self.rewrites: list[str] = []

    def apply(self, event: ev.Event, revision: int) -> None:
        match event:
            case ev.Outlined():
                self.outline, self.revision = event.outline, revision
                self.reviewed, self.written = False, []
            case ev.OutlineReviewed():
                self.reviewed, self.notes = True, event.notes
                self.reviews += 1
            case ev.SectionWritten():
                self.written.append(event.output)
            case ev.GoalVersioned():
                # The notes may mention findings that the new goal withdraws.
                self.notes, self.reviews = [], 0
            case ev.Forked():
                # A fork may have another writer. With the same one, the journal has every reply.
                self.written = []
            case ev.RewriteAsked():
                self.rewrites.append(event.text)
                self.revision = None
