"""The request bodies of the web page's actions, and the code for amend and resume."""

from typing import Any

from oncourse.agent.goal_input import written_goal
from oncourse.agent.run import amend_goal, check_open
from oncourse.ledger.database import retry_transaction
from oncourse.ledger.ledger import Ledger
from oncourse.records.errors import InputError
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


def amend(ledger: Ledger, amendment: Amendment) -> None:
    goal = written_goal(ledger, amendment.goal)
    if amendment.edit not in (None, ledger.refresh().latest_edit):
        raise ConflictError(
            "The goal was changed elsewhere while you were editing. Copy your text, discard this "
            "edit, and start again from the new version."
        )
    if goal == (shown := ledger.state.editable_goal):
        raise InputError("This is the goal that the run already has. Change something first.")
    amend_goal(ledger, goal, amendment.why.strip() or "edited on the page", shown)


@retry_transaction
def resume(ledger: Ledger) -> None:
    """End the pauses that wait for a resume. The supervisor or current runner then continues."""
    with ledger.transaction():
        check_open(ledger)
        for pause in pause_watch.open_pauses(ledger):
            if pause.kind == "user":
                pause_watch.answer(ledger, pause, "resume")
