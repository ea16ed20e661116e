"""The journal: stores each call's result by key, so that running a step twice is harmless."""

import json
from collections.abc import Awaitable, Callable
from datetime import date
from typing import Any, Literal, TypeVar

from oncourse.journal.meter import Meter
from oncourse.ledger.database import retry_transaction
from oncourse.ledger.ledger import Ledger
from oncourse.records.errors import OncourseError, StorageError, blame
from oncourse.records.events import Answered, Event, Paused, Recorded
from oncourse.records.pause import Pause, PauseKind
from oncourse.records.record import digest

T = TypeVar("T")
E = TypeVar("E", bound=Event)


class Parked(BaseException):
    """Unwinds work until a pause ends. `except Exception` must not catch it."""


class Stopped(BaseException):
    """Unwinds work whose attempt or run is over."""


class StuckError(OncourseError):
    """A planner, judge or writer gave no usable reply."""


class Journal:
    """The journal as one attempt or one planner step sees it.

    `name` starts each of its keys. `step` is the name of a user's step, if it is one's.
    """

    def __init__(
        self,
        ledger: Ledger,
        meter: Meter,
        name: str,
        subgoal: str | None = None,
        attempt: int | None = None,
        step: str | None = None,
    ) -> None:
        self.ledger, self.meter, self.name = ledger, meter, name
        self.subgoal, self.attempt, self.step = subgoal, attempt, step
        self.awaited: dict[str, None] = {}
        self.stopped = False

    def record(self, kind: Callable[..., E], **fields: Any) -> E:
        """Append an event that belongs to this attempt or step. What is returned has no id yet."""
        self.ledger.append(event := kind(subgoal=self.subgoal, attempt=self.attempt, **fields))
        return event

    @retry_transaction
    def record_text(self, kind: Callable[..., E], text: str, **fields: Any) -> E:
        """Store a JSON text, and with it an event whose `output` it is."""
        with self.ledger.transaction():
            return self.record(kind, output=self.ledger.put_json(text), **fields)

    async def once(self, name: str, compute: Callable[[], Awaitable[Any]]) -> Any:
        """The JSON value recorded under `name`, computed and recorded if there is none."""
        key = f"once:{self.name}:{name}"
        if not (recorded := self.ledger.get(key, Recorded)):
            recorded = self.record_text(Recorded, json.dumps(await compute()), key=key)
        return json.loads(self.ledger.text(recorded.output))

    def recall(self, name: str) -> Any:
        """What `once` has recorded under this name, or None."""
        recorded = self.ledger.get(f"once:{self.name}:{name}", Recorded)
        return recorded and json.loads(self.ledger.text(recorded.output))

    def today(self) -> date:
        """The date for prompts. It is recorded, so a resume or replay sends the same request."""
        key = f"today:{self.name}"
        if recorded := self.ledger.get(key, Recorded):
            return date.fromisoformat(json.loads(self.ledger.text(recorded.output)))
        today = self.ledger.clock.now().astimezone().date()
        self.record_text(Recorded, json.dumps(today.isoformat()), key=key)
        return today

    def pause(
        self, key: str, kind: PauseKind, message: str, subject: str | None = None, **details: Any
    ) -> Answered:
        """The answer to the pause with this key. Until there is one, raises `Parked`."""
        if answer := self.ledger.refresh().answers.get(pause_id(key)):
            return answer
        raise self.hold(key, kind, message, subject, **details)

    def hold(
        self, key: str, kind: PauseKind, message: str, subject: str | None = None, **details: Any
    ) -> Parked:
        """Pause this attempt or step."""
        if self.stopped:
            raise Stopped
        name = pause_id(key)
        pause = Pause(id=name, kind=kind, message=message, subgoal=self.subgoal, **details)
        holds = "subgoal" if self.subgoal else "step"
        self.record(
            Paused, key=f"pause:{name}", pause=pause, holds=holds, step=self.step, subject=subject
        )
        return self.park(name)

    def hold_run(
        self,
        kind: PauseKind,
        message: str,
        holds: Literal["calls", "run", "waiters"],
        subject: str | None = None,
        **details: Any,
    ) -> Parked:
        """Pause the run. Callers that hit the same trouble at once share one pause."""
        with self.ledger.store.lock:
            number = self.ledger.refresh().rounds[kind, subject]
            name = pause_id(f"{kind}:{subject}:{number}")
            pause = Pause(id=name, kind=kind, message=message, **details)
            self.record(Paused, key=f"pause:{name}", pause=pause, holds=holds, subject=subject)
        return self.park(name)

    def proceed(self, subject: str | None = None, closing: bool = False) -> None:
        """Raise unless new work may start. `subject` is the model or tool about to be called."""
        with self.ledger.store.lock:
            state = self.ledger.refresh()
            if self.stopped or state.closed:
                raise Stopped
            self.ledger.check_lease()
            for paused in state.holds():
                if paused.holds == "run" or (subject and paused.subject == subject):
                    raise self.park(paused.pause.id)
            if self.ledger.outer and (held := self.ledger.outer.hold()):
                raise self.hold_run("user", holds="run", **held)
            if not closing and (shortfall := self.meter.out_of_time()):
                raise self.hold_run("budget", holds="calls", **shortfall)

    async def pause_on_failure(
        self,
        who: str,
        name: str,
        ask: Callable[[str], Awaitable[T]],
        on: type[Exception] = Exception,
    ) -> T:
        """The result of work that the run cannot do without. If it fails, a person is asked.

        `ask` gets a name for its calls, which is new after each resume, so they are made afresh.
        """
        number = 0
        while True:
            key = f"stuck:{self.name}:{name}:{number}"
            if pause_id(key) not in self.ledger.state.answers:
                try:
                    return await ask(f"{name}.{number}")
                except StorageError:
                    raise
                except on as error:
                    message = f"The {who} failed: {blame(error).rstrip('.')}. Resume to try again."
                    self.pause(key, "user", message)
            number += 1

    def park(self, pause: str) -> Parked:
        """The exception to raise in order to wait for a pause that is already recorded."""
        self.awaited[pause] = None
        return Parked(pause)


def pause_id(key: str) -> str:
    """A pause's journal key, short enough to type."""
    return f"p{digest(key)[:10]}"
