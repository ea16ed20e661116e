"""Tells from a coding agent's last words that it could not work, rather than that it failed."""

import re
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from oncourse.journal.journal import Journal
from oncourse.journal.rate_limits import RateLimit
from oncourse.records.errors import OncourseError
from oncourse.text.bounded import line

# Doubled eight times, it comes to just under a day.
FIRST_WAIT = 300.0

_LAST_LINES = 3
# As Claude Code and Codex word them.
_LIMITED = re.compile(
    r"(?:hit|reached) your (?:[\w-]+ ){0,3}limit|(?:usage|session|weekly|\d-hour) limit reached"
    r"|API Error: (?:Repeated )?(?:429|5\d\d)|API Error: (?:Rate limit|Connection error|Unable to)"
    r"|exceeded retry limit|stream disconnected before completion",
    re.IGNORECASE,
)
_SIGNED_OUT = re.compile(
    r"Please run /login|Credit balance is too low|specified (?:workspace )?API usage limits"
    r"|unexpected status 401|Quota exceeded\. Check your plan",
    re.IGNORECASE,
)
_RESETS = re.compile(r"resets (\d{1,2})(?::([0-5]\d))?([ap]m) \(([\w/+-]+)\)")


def hold_if_unavailable(journal: Journal, program: str, output: str) -> None:
    """Pause the subgoal if the program met a limit or an outage. Raise if it needs a person."""
    for said in reversed([each for each in output.splitlines() if each.strip()][-_LAST_LINES:]):
        if _SIGNED_OUT.search(said):
            raise SignedOutError(f'{program} said "{line(said, 300)}"')
        if _LIMITED.search(said):
            limit = limit_of(journal, program)
            stated = _until_reset(said, journal.ledger.clock.now())
            # A reset that has just passed would read as tomorrow's.
            seconds = stated if stated and not limit.waits else FIRST_WAIT * 2**limit.waits
            limit.wait(seconds, line(said, 300))


def limit_of(journal: Journal, program: str) -> RateLimit:
    return RateLimit(journal, program, "at its usage limit or unreachable")


class SignedOutError(OncourseError):
    """A coding agent has no login or no credit."""


def _until_reset(said: str, now: datetime) -> float | None:
    if not (found := _RESETS.search(said)):
        return None
    try:
        local = now.astimezone(ZoneInfo(found[4]))
    except (ZoneInfoNotFoundError, ValueError, OSError):
        return None
    hour = int(found[1]) % 12 + (12 if found[3] == "pm" else 0)
    reset = local.replace(hour=hour, minute=int(found[2] or 0), second=0, microsecond=0)
    if reset <= local:
        reset += timedelta(days=1)
    return min(reset.timestamp() - now.timestamp(), timedelta(days=1).total_seconds())
