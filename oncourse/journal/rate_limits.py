"""A rate limit in a user's tool or executor: only its subgoal waits, and only for so long."""

from datetime import timedelta
from typing import NoReturn

from oncourse.journal.attempt import WITHIN
from oncourse.journal.journal import Journal, pause_id
from oncourse.records.errors import ToolError
from oncourse.text.bounded import count

MOST_WAITS = 8
LONGEST_IN_ALL = timedelta(days=1)


class UnavailableError(Exception):
    """A service that a tool needs is down for now, so the call waits as it would for a 429."""


class RateLimit:
    """The cooldowns of the current call. They are counted from the ledger, so a restart agrees."""

    def __init__(self, journal: Journal, subject: str, trouble: str = "rate-limited") -> None:
        self._journal, self._subject, self._trouble = journal, subject, trouble
        self._call = f"cooldown:{journal.name}:{WITHIN.get()}"
        self.waits, self._waited = 0, timedelta()
        state = journal.ledger.state
        while answer := state.answers.get(pause_id(self._key)):
            self._waited += state.raised[answer.pause].waited(answer)
            self.waits += 1

    @property
    def _key(self) -> str:
        return f"{self._call}:{self.waits}"

    def keep_waiting(self) -> None:
        """Pause again if the cooldown is not over: the end of another pause may cause a rerun."""
        if paused := self._journal.ledger.state.raised.get(pause_id(self._key)):
            raise self._journal.hold(self._key, "cooldown", paused.pause.message)

    def wait(self, seconds: float, said: str) -> NoReturn:
        """Pause for this long, or raise `ToolError` if that would pass a bound."""
        length = timedelta(seconds=seconds)
        if self.waits >= MOST_WAITS:
            why = f"is still {self._trouble} after {count(self.waits, 'wait')}"
        elif self._waited + length > LONGEST_IN_ALL:
            why = f"is {self._trouble} for over a day"
        else:
            message = (
                f"{self._subject} is {self._trouble}. ({said}) This is wait {self.waits + 1} of "
                f"at most {MOST_WAITS}, and then the call fails."
            )
            until = self._journal.ledger.clock.now() + length
            raise self._journal.hold(self._key, "cooldown", message, until=until)
        raise ToolError(f"{self._subject} {why}. Use another source, or try later. ({said})")
