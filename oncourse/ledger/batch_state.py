"""The model calls that wait for Anthropic's Message Batches API, and the batches that have them.

A call is queued by its reservation. Sending a batch is an effect, with an intent and a receipt.
"""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from oncourse.records import events as ev
from oncourse.records.pause import Pause
from oncourse.records.usage import Usage

SEND, CANCEL = "send_batch", "cancel_batch"
# The subjects of two pauses: the one that the calls wait on, and the timer for the next check.
REPLIES, NEXT_CHECK = "batch replies", "batch check"


@dataclass
class SentBatch:
    """A batch that has an intent, and has not been collected.

    Attributes:
        calls: The reservations that it still has to settle.
        id: Anthropic's name for it, once there is a receipt.
        pause: The latest pause that asked a person about it.
    """

    intent: ev.Intended
    calls: set[int]
    id: str | None = None
    pause: str | None = None

    @property
    def size(self) -> int:
        return len(self.intent.input["calls"])


class BatchState:
    """A fold. `held` is the worst case of `calls`, whose reservations outlive any process."""

    def __init__(self) -> None:
        self.sent: dict[str, SentBatch] = {}
        # The open pauses of those two subjects.
        self.pauses: dict[str, Pause] = {}
        # From the sending of the last batch that was collected to its collection.
        self.took = timedelta(0)
        self._forget_calls()

    def _forget_calls(self) -> None:
        self.calls: dict[int, ev.Reserved] = {}
        self.keys: set[str] = set()
        self.queued: set[int] = set()
        self.held = Usage()
        # Whether a call has been settled since those that wait last looked.
        self.has_news = False

    def apply(self, event: ev.Event) -> Usage | None:
        """Take one event into account. Returns the worst case of any calls that it loses."""
        match event:
            case ev.Reserved() if event.batched:
                self.calls[event.id] = event
                self.keys.add(event.batched.call)
                self.queued.add(event.id)
                self.held += event.worst
            case ev.ModelCalled() | ev.ModelFailed() if event.reservation in self.calls:
                worst = self._settle(event.reservation, event.at)
                return worst if isinstance(event, ev.ModelFailed) and event.billed else None
            case ev.Intended() if event.effect.startswith(f"{SEND}:"):
                self.sent[event.effect] = batch = SentBatch(event, set(event.input["calls"]))
                self.queued -= batch.calls
            case ev.ToolCalled(key=str(key)) if self.sent:
                self._take_receipt(key, event.status, event.input)
            case ev.Paused(subject=str(subject)):
                self.has_news &= subject != REPLIES
                if subject in (REPLIES, NEXT_CHECK):
                    self.pauses[subject] = event.pause
                elif subject in self.sent:
                    self.sent[subject].pause = event.pause.id
            case ev.Answered() if self.pauses:
                self.pauses = {s: each for s, each in self.pauses.items() if each.id != event.pause}
            case ev.Closed() | ev.Ended() if self.calls:
                sent = (self.calls[each].worst for each in self.calls.keys() - self.queued)
                lost = sum(sent, Usage())
                self._forget_calls()
                return lost
            case ev.Forked():
                # They are the parent's to collect, to pay for and to cancel.
                self.sent.clear()
                self._forget_calls()
        return None

    def _take_receipt(self, key: str, status: str, details: dict[str, Any]) -> None:
        if key.startswith(f"{CANCEL}:"):
            self.sent.pop(key.removeprefix(f"{CANCEL}:"), None)
        elif key in self.sent and status == "ok":
            self.sent[key].id = details["id"]
        elif key in self.sent:
            self.queued |= self.sent.pop(key).calls & self.calls.keys()

    def _settle(self, reservation: int, at: datetime) -> Usage:
        reserved = self.calls.pop(reservation)
        assert reserved.batched
        self.keys.discard(reserved.batched.call)
        self.queued.discard(reservation)
        for effect, batch in list(self.sent.items()):
            batch.calls.discard(reservation)
            if not batch.calls:
                self.took = at - self.sent.pop(effect).intent.at
        held, worst = self.held, reserved.worst
        self.held = Usage(
            lost_calls=len(self.calls),
            tokens=held.tokens - worst.tokens,
            dollars=held.dollars - worst.dollars if self.calls else 0.0,
        )
        self.has_news = True
        return worst
