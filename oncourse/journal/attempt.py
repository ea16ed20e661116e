"""`Attempt`: the journal of the current attempt, found through a context variable."""

import asyncio
import json
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Collection
from contextvars import ContextVar
from itertools import count
from typing import Any, TypeVar

from oncourse.journal.journal import Journal, Parked
from oncourse.journal.meter import Meter
from oncourse.ledger.ledger import Ledger
from oncourse.records.case import Verdict
from oncourse.records.errors import OncourseError, ToolError

T = TypeVar("T")

# Rules on an action, given a name for its own calls and the action as text.
ActionCheck = Callable[[Journal, str, str], Awaitable[Verdict]]

CURRENT: ContextVar["Attempt"] = ContextVar("attempt")
# The tool call that the current code runs inside. Nested calls are keyed under it, because
# once that call has a result its inner calls are not made, or counted, again.
WITHIN: ContextVar[str] = ContextVar("within", default="")


def attempt_name(subgoal: str, attempt: int) -> str:
    """The prefix of the keys in an attempt's journal."""
    return f"{json.dumps(subgoal)}.{attempt}"


def attempt_journal(ledger: Ledger, meter: Meter, subgoal: str, attempt: int) -> Journal:
    return Journal(ledger, meter, attempt_name(subgoal, attempt), subgoal, attempt)


class Attempt(Journal):
    """One pass of an executor or a user's step. Each pass reruns it and numbers its calls anew."""

    def __init__(self, of: Journal, check: ActionCheck) -> None:
        super().__init__(of.ledger, of.meter, of.name, of.subgoal, of.attempt, of.step)
        self.check = check
        self.goal_version = of.ledger.state.plan.version
        self.deps: dict[type, Any] = {}
        self.calling: set[str] = set()
        self.has_called_tools = False
        # The receipt keys of effects that it began under an older release's prompts.
        self.older_effects: Collection[str] = ()
        self._claimed: set[str] = set()
        # For each identity, the first occurrence that may be free.
        self._free: Counter[str] = Counter()
        self._lock = threading.Lock()

    @property
    def owner(self) -> str:
        """The subgoal or step that effects are keyed by. It is the same for each retry."""
        return f"step {self.step}" if self.step else json.dumps(self.subgoal)

    async def run(self, work: Callable[[], Awaitable[T]]) -> T:
        """Run a user's code, with its tool calls and pauses going to this journal.

        Raises `Parked` if the code paused, even if it caught that, since what it did next lacked
        the answer.
        """
        token = CURRENT.set(self)
        try:
            value = await work()
            if not self.awaited:
                return value
        except (Exception, Parked, BaseExceptionGroup):
            if not self.awaited:
                raise
        finally:
            CURRENT.reset(token)
        # Calls made in parallel with the one that paused get to record their results.
        while self.calling:
            await asyncio.sleep(0.01)
        raise Parked

    def claim(self, identity: str) -> str:
        """Reserve a name for this occurrence among identical calls, even parallel ones."""
        identity = WITHIN.get() + identity
        with self._lock:
            n = next(
                n for n in count(self._free[identity]) if not self.has_claimed(f"{identity}:{n}")
            )
            self._free[identity] = n + 1
            self._claimed.add(name := f"{identity}:{n}")
            return name

    def release(self, name: str) -> None:
        """Free a name, so that the next identical call reuses it."""
        identity, _, n = name.rpartition(":")
        with self._lock:
            self._claimed.discard(name)
            self._free[identity] = min(self._free[identity], int(n))

    def has_claimed(self, name: str) -> bool:
        return name in self._claimed

    def need(self, kind: type[T]) -> T:
        """The attempt's dependency of this type, such as its `Brief`."""
        if kind not in self.deps:
            raise ToolError("A step has no directory. Call this tool from an executor.")
        found: T = self.deps[kind]
        return found


def current(what: str) -> Attempt:
    """The attempt under way. `what` names the caller, for the error if there is none."""
    attempt = CURRENT.get(None)
    if attempt is None:
        raise OncourseError(
            f"{what} was called outside an attempt. Call it from an executor or a step; in a "
            "thread of your own, run it through contextvars.copy_context().run."
        )
    return attempt
