"""The journal of the attempt that the calling code runs in."""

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
# The tool call that the calling code is inside. What it does in turn is keyed under it, because
# once that call has a result its inner calls are not made, or counted, again.
WITHIN: ContextVar[str] = ContextVar("within", default="")


def attempt_name(subgoal: str, attempt: int) -> str:
    """What the keys of an attempt's journal start with."""
    return f"{json.dumps(subgoal)}.{attempt}"


def attempt_journal(ledger: Ledger, meter: Meter, subgoal: str, attempt: int) -> Journal:
    return Journal(ledger, meter, attempt_name(subgoal, attempt), subgoal, attempt)


class Attempt(Journal):
    """One pass of an executor or a user's step. Each pass starts at the top, and counts afresh."""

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
        """Names whose effects these are, in their keys. It is the same for each retry."""
        return f"step {self.step}" if self.step else json.dumps(self.subgoal)

    async def run(self, work: Callable[[], Awaitable[T]]) -> T:
        """Run a user's code, with its tool calls and pauses going to this journal.

        Raises `Parked` if it paused, even if it caught that: what it did next lacked the answer.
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
        """A name for this occurrence among identical calls, which parallel calls cannot swap."""
        identity = WITHIN.get() + identity
        with self._lock:
            n = next(
                n for n in count(self._free[identity]) if not self.has_claimed(f"{identity}:{n}")
            )
            self._free[identity] = n + 1
            self._claimed.add(name := f"{identity}:{n}")
            return name

    def release(self, name: str) -> None:
        """Let the next identical call be this same occurrence."""
        identity, _, n = name.rpartition(":")
        with self._lock:
            self._claimed.discard(name)
            self._free[identity] = min(self._free[identity], int(n))

    def has_claimed(self, name: str) -> bool:
        return name in self._claimed

    def need(self, kind: type[T]) -> T:
        """The thing of this type that the attempt was equipped with, such as its `Brief`."""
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
