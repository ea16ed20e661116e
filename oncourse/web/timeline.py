"""Builds the timeline of a run's attempts, checkpoints and refusals, incrementally."""

from dataclasses import dataclass
from datetime import datetime
from weakref import WeakKeyDictionary

from oncourse.ledger.ledger import Ledger
from oncourse.records import events as ev
from oncourse.records.artifact import Rejected
from oncourse.records.goal import Goal

_KINDS = (
    *("dispatched", "waiting", "merged", "cancelled", "checkpoint", "closed", "goal_edited"),
    *("planned", "step_ran", "withdrawn", "gap_withdrawn", "section_written", "ended", "forked"),
)
_kept: "WeakKeyDictionary[Ledger, Timeline]" = WeakKeyDictionary()


@dataclass(slots=True)
class Leg:
    """An attempt from its dispatch until it ended or paused."""

    subgoal: str
    attempt: int
    start: datetime
    end: datetime | None = None
    outcome: str = "running"
    kept: int = 0
    refused: int = 0


@dataclass(slots=True)
class Cut:
    """A checkpoint. `goal` is the last edit of the goal before it, if there was one."""

    step: int
    event: int
    at: datetime
    summary: str
    goal: Goal | None


@dataclass(slots=True)
class Refusal:
    """The `number`th thing that an event refused. `finding` is its id, if it was withdrawn."""

    event: int
    number: int
    what: Rejected | ev.ToolCalled
    attempt: int | None
    finding: str | None = None

    @property
    def id(self) -> str:
        return f"{self.event}.{self.number}"


class Timeline:
    def __init__(self) -> None:
        self.legs: list[Leg] = []
        self.checkpoints: list[Cut] = []
        self.refusals: list[Refusal] = []
        self._goal: Goal | None = None
        self._running: dict[str, Leg] = {}
        self._position = 0

    @staticmethod
    def of(ledger: Ledger) -> "Timeline":
        """As of the ledger's state. Call it with the store's lock held."""
        history, last = _kept.setdefault(ledger, Timeline()), ledger.state.position
        for event in ledger.store.events(ledger.run_id, after=history._position, kinds=_KINDS):
            if event.id > last:
                break
            history._apply(event, ledger)
            history._note_refusals(event)
        history._position = last
        return history

    def _apply(self, event: ev.Event, ledger: Ledger) -> None:
        name = event.subgoal or ""
        match event:
            case ev.Stepped():
                self.checkpoints.append(
                    Cut(event.step, event.id, event.at, event.summary, self._goal)
                )
            case ev.GoalEdited():
                self._goal = event.goal
            case ev.Dispatched():
                self._running[name] = Leg(name, event.attempt or 1, event.at)
                self.legs.append(self._running[name])
            case ev.Waiting():
                self._end(name, event, "paused")
            case ev.Merged(result=result) if leg := self._end(name, event, event.next):
                leg.kept, leg.refused = len(result.accepted), len(result.rejected)
            case ev.Cancelled():
                entry = ledger.state.plan.entries[name]
                for each in (entry, *entry.children):
                    self._end(each.id, event, "cancelled")
            case ev.Closed():
                for running in list(self._running):
                    self._end(running, event, "cancelled")

    def _note_refusals(self, event: ev.Event) -> None:
        refused: list[Rejected] = []
        match event:
            case ev.Merged():
                refused = event.result.rejected
            case ev.Planned() | ev.StepRan() | ev.SectionWritten() | ev.Ended():
                refused = event.rejected
            case ev.Withdrawn() | ev.GapWithdrawn():
                refused = [event.rejected]
            case ev.Forked():
                # A fork writes a report of its own.
                self.refusals = [each for each in self.refusals if each.what.kind != "sentence"]
        finding = event.finding if isinstance(event, ev.Withdrawn) else None
        for number, each in enumerate(refused):
            self.refusals.append(Refusal(event.id, number, each, event.attempt, finding))

    def _end(self, subgoal: str, event: ev.Event, outcome: str) -> Leg | None:
        if leg := self._running.pop(subgoal, None):
            leg.end, leg.outcome = event.at, outcome
        return leg
