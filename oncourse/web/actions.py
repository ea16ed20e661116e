"""The request bodies of the web page's actions, and the code for those that need any."""

from datetime import datetime
from typing import Any

from oncourse.agent.goal_input import written_goal
from oncourse.agent.run import Run, amend_goal, check_open, leave_note
from oncourse.ledger.database import retry_transaction
from oncourse.ledger.ledger import Ledger
from oncourse.records.errors import InputError
from oncourse.records.events import Event
from oncourse.records.record import Record
from oncourse.runtime import pause_watch


class ConflictError(InputError):
    """The goal was changed elsewhere while the user was editing it."""


class Sent(Record, defer_build=False):
    """What a request sends. Built at once, or FastAPI warns on the first request."""


class PauseAnswer(Sent):
    pause: str
    value: Any


class Note(Sent):
    text: str


class Amendment(Sent):
    """`goal` is the whole document. `edit` is the one that it started from, if that matters."""

    goal: str
    why: str = ""
    edit: int | None = None


class Fork(Sent):
    checkpoint: str | int | None = None
    goal: str | None = None
    id: str | None = None


class Deletion(Sent):
    """When the run `started`, so that a later run with the same id is never the one deleted."""

    started: datetime


class NewRun(Sent):
    """`model` is provider:name, "offline", "default", or "agent" for the server's own."""

    draft: str
    question: str
    folders: list[str] = []
    web: bool = False
    depth: str = "normal"
    model: str = "default"
    budget: str = ""


def answer(ledger: Ledger, given: PauseAnswer) -> None:
    if isinstance(given.value, str) and not given.value.strip():
        raise InputError("The answer is blank. Write something first.")
    Run(ledger).answer(given.pause, given.value)


def note(ledger: Ledger, given: Note, key: str | None) -> None:
    if not _was_taken(ledger, key):
        leave_note(ledger, given.text, key)


def amend(ledger: Ledger, amendment: Amendment, key: str | None = None) -> None:
    if _was_taken(ledger, key):
        return
    goal = written_goal(ledger, amendment.goal)
    if amendment.edit not in (None, ledger.refresh().latest_edit):
        raise ConflictError(
            "The goal was changed elsewhere while you were editing. Compare your text with the "
            "new version first."
        )
    if goal == (shown := ledger.state.editable_goal):
        raise InputError("This is the goal that the run already has. Change something first.")
    amend_goal(ledger, goal, amendment.why.strip() or "edited on the page", shown, key)


def _was_taken(ledger: Ledger, key: str | None) -> bool:
    """Whether the request was sent before. It is not checked again, as the run has moved on."""
    return key is not None and ledger.get(key, Event) is not None


def close(ledger: Ledger, why: str) -> None:
    if not ledger.state.closed:
        Run(ledger).close(why=why.strip())


def delete(ledger: Ledger, deletion: Deletion) -> None:
    state = ledger.state
    if deletion.started != (state.fork.at if state.fork else state.started):
        raise ConflictError(f"That run is gone, and {ledger.run_id} now names another.")
    if not state.ending:
        raise InputError(f"Run {ledger.run_id} has not ended. Close it first, then delete it.")
    Run(ledger).delete()


@retry_transaction
def resume(ledger: Ledger) -> None:
    """End the pauses that wait for a resume. The supervisor or current runner then continues."""
    with ledger.transaction():
        check_open(ledger)
        for pause in pause_watch.open_pauses(ledger):
            if pause.kind == "user":
                pause_watch.answer(ledger, pause, "resume")
