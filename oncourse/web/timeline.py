"""Builds the timeline of a run's attempts and checkpoints, and updates it incrementally."""

from dataclasses import dataclass
from datetime import datetime
from weakref import WeakKeyDictionary

from oncourse.ledger.ledger import Ledger
from oncourse.records import events as ev

_KINDS = ("dispatched", "waiting", "merged", "cancelled", "checkpoint", "closed")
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


class Timeline:
    def __init__(self) -> None:
        self.legs: list[Leg] = []
        self.checkpoints: list[tuple[int, datetime, str]] = []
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
        history._position = last
        return history

    def _apply(self, event: ev.Event, ledger: Ledger) -> None:
        name = event.subgoal or ""
        match event:
            case ev.Stepped():
                self.checkpoints.append((event.step, event.at, event.summary))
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

    def _end(self, subgoal: str, event: ev.Event, outcome: str) -> Leg | None:
        if leg := self._running.pop(subgoal, None):
            leg.end, leg.outcome = event.at, outcome
        return leg
