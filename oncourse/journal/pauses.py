"""`ask`, `wait_for` and `wait_until`, which pause an executor.

Once there is an answer the executor reruns from the start, and its earlier calls return their
recorded results.
"""

from datetime import datetime, timedelta
from typing import Any

from oncourse.journal.attempt import current
from oncourse.records.artifact import MAX_TEXT
from oncourse.records.errors import InputError
from oncourse.records.events import Answered
from oncourse.records.pause import PauseKind
from oncourse.records.record import digest


def ask(question: str) -> Any:
    """Ask the person who set the goal a question, and wait for their answer."""
    return _pause("ask", "question", question, identity=question).value


def wait_for(name: str) -> Any:
    """Wait for the named result to be delivered from outside, and return it."""
    return _pause("wait_for", "result", name, identity=name).value


def wait_until(when: datetime | timedelta) -> datetime:
    """Wait until a date and time, or for a length of time. Returns the time of waking."""
    now = current("wait_until").ledger.clock.now()
    if not isinstance(when, datetime | timedelta):
        raise InputError(f"wait_until takes a datetime or a timedelta, not {type(when).__name__}.")
    try:
        until = now + when if isinstance(when, timedelta) else when.astimezone()
    except (OverflowError, ValueError):
        raise InputError(f"{when} is too far off for wait_until. Try wait_for.") from None
    # The time is not in the key, since a time relative to now differs on each rerun.
    return _pause("wait_until", "until", "A timer is running.", identity="", until=until).at


def _pause(caller: str, kind: PauseKind, message: str, identity: str, **details: Any) -> Answered:
    attempt = current(caller)
    if not (isinstance(message, str) and message.strip() and len(message) <= MAX_TEXT):
        raise InputError(f"{caller} takes a text of 1 to {MAX_TEXT:,} characters.")
    name = attempt.claim(f"{kind}:{digest(identity)[:16]}")
    # A result is delivered once, like the effect that ordered it, so a retry must get it too.
    scope = attempt.owner if kind == "result" else attempt.name
    return attempt.pause(f"{scope}:{name}", kind, message, **details)
