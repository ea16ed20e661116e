"""`Attempt`: the journal of the current attempt, found through a context variable."""

import asyncio
import json
import threading
from collections import Counter
from collections.abc import Awaitable, Callable, Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from itertools import count
from typing import Any, TypeVar

from oncourse.journal.journal import Journal, Parked
from oncourse.journal.meter import Meter
from oncourse.ledger.ledger import Ledger
from oncourse.records.case import Verdict
from oncourse.records.errors import OncourseError, ToolError
from oncourse.records.events import ToolCalled

T = TypeVar("T")

# Rules on an action, given a name for its own calls and the action as text.
ActionCheck = Callable[[Journal, str, str], Awaitable[Verdict]]

CURRENT: ContextVar["Attempt"] = ContextVar("attempt")
# The tool call that the current code runs inside. Nested calls are keyed under it, because
# once that call has a result its inner calls are not made, or counted, again.
WITHIN: ContextVar[str] = ContextVar("within", default="")
# As `WITHIN`, for the innermost call that is an effect.
WITHIN_EFFECT: ContextVar[str] = ContextVar("within_effect", default="")
# For each tool call around the current code, a flag that is set once that try of it has failed.
_FAILED: ContextVar[tuple[threading.Event, ...]] = ContextVar("failed", default=())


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
        # Whether a user's graph has a LangChain tool or model call of its own under way.
        self.graph_is_calling: Callable[[], bool] = lambda: False
        self.has_called_tools = False
        # The receipt keys of effects that it began under an older release's prompts.
        self.older_effects: Collection[str] = ()
        self._claimed: set[str] = set()
        # For each identity, the first occurrence that may be free.
        self._free: Counter[str] = Counter()
        # Every name claimed in this pass, even if it is free again.
        self._met: set[str] = set()
        # The names claimed directly inside each tool call.
        self._inner: dict[str, list[str]] = {}
        # The `WITHIN` of each place where this pass has paused.
        self._paused_within: list[str] = []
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

    def park(self, pause: str) -> Parked:
        self._paused_within.append(WITHIN.get())
        return super().park(pause)

    def may_lack_an_answer(self) -> bool:
        """Whether the current code may have gone on past a pause, without its answer.

        Inside an effect only its own pauses count. To stop it for a parallel call's would leave
        it uncertain, and two such effects would stop each other for ever.
        """
        if effect := WITHIN_EFFECT.get():
            return any(place.startswith(effect) for place in self._paused_within)
        return bool(self.awaited)

    def call_key(self, name: str) -> str:
        """The journal key of the tool call with this name."""
        return f"tool:{self.name}:{name}"

    @contextmanager
    def trying(self, call: str) -> Iterator[None]:
        """One try of a tool call. Its inner calls get the names, and results, of the last try's."""
        self._forget_inside(f"{call}/")
        failed = threading.Event()
        flags = _FAILED.set((*_FAILED.get(), failed))
        try:
            yield
        except (Exception, asyncio.CancelledError):
            failed.set()
            raise
        finally:
            _FAILED.reset(flags)

    def _forget_inside(self, within: str) -> None:
        for name in self._inner.pop(within, ()):
            self._forget_inside(f"{name}/")
            # A call that failed keeps its name, so that the next one is made afresh.
            recorded = self.ledger.get(self.call_key(name), ToolCalled)
            if recorded is None or recorded.status == "ok":
                self.forget(name)

    def claim(self, identity: str) -> str:
        """Reserve a name for this occurrence among identical calls, even parallel ones."""
        if any(failed.is_set() for failed in _FAILED.get()):
            # A thread or task that a failed try left running would take the next try's names.
            raise ToolError("The tool that made this call has already failed.")
        within = WITHIN.get()
        name = self._reserve(within + identity)
        self._met.add(name)
        if within:
            self._inner.setdefault(within, []).append(name)
        return name

    def _reserve(self, identity: str) -> str:
        with self._lock:
            n = next(
                n for n in count(self._free[identity]) if not self.has_claimed(f"{identity}:{n}")
            )
            self._free[identity] = n + 1
            self._claimed.add(name := f"{identity}:{n}")
            return name

    def forget(self, name: str) -> None:
        """Undo a claim, as a restart would, because the code that made it is to run again."""
        identity, _, n = name.rpartition(":")
        with self._lock:
            self._claimed.discard(name)
            self._free[identity] = min(self._free[identity], int(n))

    def release(self, name: str) -> None:
        """Free a name, so that the next identical call reuses it, wherever it is made."""
        self.forget(name)

    def has_claimed(self, name: str) -> bool:
        return name in self._claimed

    def is_under_way(self, name: str) -> bool:
        """Whether the code that claimed a call with no result is still waiting for one."""
        return self.has_claimed(name)

    def has_met(self, name: str) -> bool:
        """Whether this pass has come to that call, whatever became of it."""
        return name in self._met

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
