"""Replays a run: reruns the planner graph and the gate on recorded replies, writing nothing."""

import json
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from difflib import unified_diff
from itertools import islice, zip_longest
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver

from oncourse.adapters.caller_config import callers_runtime
from oncourse.graphs.context import Decision, Roles, RunContext
from oncourse.handoff.delivery import unmerged
from oncourse.handoff.gate import run_gate
from oncourse.handoff.gate_setup import gate_for
from oncourse.journal.attempt import attempt_journal
from oncourse.journal.authorship import quotable
from oncourse.journal.journal import Journal, Parked
from oncourse.journal.meter import Meter
from oncourse.journal.readable import readable, whole_messages
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.state import PendingEvents, RunState
from oncourse.ledger.store import Store
from oncourse.memory.run_memory import RunMemory
from oncourse.models.chat_model import Model
from oncourse.models.conversation import Conversation
from oncourse.models.profiles import UNKNOWN_WINDOW, Profile, profile_for
from oncourse.planner.resources import Resources
from oncourse.prompts import prompts_hash
from oncourse.records import events as ev
from oncourse.records.clock import Clock
from oncourse.records.goal import Goal
from oncourse.records.record import Record, digest
from oncourse.records.result import Result
from oncourse.runtime.graph_threads import run_planner
from oncourse.system.secrets import scrub, scrub_json
from oncourse.text.bounded import clip

_DIFF_LINES = 40
_OLDER_PROMPTS = (
    "The run was recorded under older prompts than this version of oncourse has, so its models' "
    "requests differ. It can still be read, resumed and forked. To replay it, use the version that "
    "recorded it."
)

# Fills the roles, given a maker of the model for each.
MakeRoles = Callable[[Callable[[str], Model]], Roles]


class Replay(Record):
    """How `Agent.replay` went.

    Attributes:
        identical: Whether every model request, verdict and plan, and the report, came out the same.
        difference: If not, the first checkpoint that differs, with a diff.
        steps: How many steps agreed before it.
    """

    identical: bool
    difference: str | None
    steps: int


class Diverged(BaseException):
    """Unwinds a replay at its first difference."""


class RecordedModel(Model):
    """Gives the recorded reply to the very same request, and has no provider behind it."""

    def __init__(self, role: str, state: RunState) -> None:
        super().__init__("recorded:model", role)
        self._state = state

    @property
    def profile(self) -> Profile:
        """The profile of the model that had the role at this point of the run."""
        return profile_for(self._state.plan.setup.windows.get(self.role, UNKNOWN_WINDOW))

    async def _answer(
        self, journal: Journal, conversation: Conversation, turn: str, request: str
    ) -> ev.ModelCalled:
        ledger = journal.ledger
        if same := ledger.under(request, ev.ModelCalled):
            return same[-1]
        if not (near := ledger.under(turn, ev.ModelCalled)):
            raise Diverged(f"the {self.role} is asked something that the run did not ask")
        before = "\n".join(map(readable, whole_messages(map(ledger.text, near[-1].input))))
        asked = (conversation.unsaved[name] for name in conversation.hashes)
        now = "\n".join(map(readable, whole_messages(asked)))
        raise Diverged(f"the {self.role}'s request differs from event {near[-1].id}", before, now)


class _ReadOnlyLedger(Ledger):
    """Reads a run's journal, but folds only the events that it is fed, and stores nothing."""

    def __init__(self, store: Store, run_id: str) -> None:
        self._texts: dict[str, str] = {}
        self.dropped: list[ev.Event] = []
        super().__init__(store, run_id, Clock())

    def _open(self, started: ev.Started) -> None:
        self.state = RunState(started)

    def refresh(self) -> RunState:
        return self.state

    @contextmanager
    def transaction(self) -> Iterator[RunState]:
        yield self.state

    def append(self, *events: ev.Event) -> None:
        self.dropped += events

    def put(self, content: str | bytes) -> str:
        text = scrub(content if isinstance(content, str) else content.decode())
        self._texts[digest(text)] = text
        return digest(text)

    def put_json(self, text: str) -> str:
        return self.put(scrub_json(text))

    def text(self, name: str) -> str:
        return self._texts[name] if name in self._texts else super().text(name)


class _Replayer(RunContext):
    ledger: _ReadOnlyLedger

    def __init__(self, make_roles: MakeRoles, run: Ledger, start: ev.Stepped) -> None:
        scratch = _ReadOnlyLedger(run.store, run.run_id)
        roles = make_roles(lambda role: RecordedModel(role, scratch.state))
        memory = RunMemory(roles.judges.rule, _no_snapshot)
        super().__init__(roles, scratch, Meter(scratch), memory)
        self._unread = run.store.events(run.run_id, after=scratch.state.position)
        # Recorded events up to the end of the next step, not yet folded.
        self._ahead: deque[ev.Event] = deque()
        self.step: ev.Stepped | None = None
        self.agreed = 0
        self._read_step()
        while self.step and self.step.id <= start.id:
            self._pass_step()

    def _read_step(self) -> None:
        self.step = None
        for event in self._unread:
            self._ahead.append(event)
            if isinstance(event, ev.Stepped):
                self.step = event
                return

    def _fold(self, up_to: int) -> None:
        while self._ahead and self._ahead[0].id <= up_to:
            self.ledger.state.apply(self._ahead.popleft())

    def _pass_step(self) -> None:
        assert self.step
        self._fold(self.step.id)
        self._read_step()

    def pending(self) -> PendingEvents:
        if not self.step:
            return PendingEvents(self.ledger.state.position, (), (), held=False, closed=True)
        self._fold(self.step.position)
        return self.ledger.state.pending()

    async def commit(self, node: str, pending: PendingEvents, decision: Decision) -> None:
        assert self.step
        if node != self.step.node:
            raise Diverged(f"the next step is {node}, where the run took {self.step.node}")
        if node == "merge":
            for event in pending.attempts:
                if isinstance(event, ev.AttemptEnded):
                    await self._gate_again(event)
        recorded = [event for event in self._ahead if isinstance(event, ev.PlanEvent)]
        for before, now in zip_longest(recorded, decision.events):
            if (old := self._shown(before)) != (new := self._shown(now)):
                raise Diverged(f"the {node} step decides otherwise", old, new)
        self.agreed += 1
        self._pass_step()

    async def _gate_again(self, ended: ev.AttemptEnded) -> None:
        before = Result.model_validate_json(self.ledger.text(ended.output))
        entry = self.ledger.state.plan.running.get(ended.subgoal or "")
        if not entry or before.failure in ("error", "timeout", "crashed", "declined"):
            return
        journal = attempt_journal(self.ledger, self.meter, entry.id, entry.attempt)
        read = quotable(journal.ledger, journal.name)
        state = gate_for(self.roles.judges, journal, read, before.goal_version, ended.standing)
        try:
            with callers_runtime():
                now = await run_gate(state)
        except Parked:
            raise self._paused() from None
        if before.failure == "conflict":
            now = unmerged(now, before.why)
        if (old := _json(before)) != (new := _json(now)):
            what = f"the gate rules otherwise on {entry.id}, attempt {entry.attempt}"
            raise Diverged(f"{what} (event {ended.id})", old, new)

    def _shown(self, event: ev.Event | None) -> str:
        if isinstance(event, ev.Ended):
            texts = map(self.ledger.text, filter(None, (event.output, event.result)))
            return "\n".join([event.status, *texts])
        return _json(event, "id", "at") if event else ""

    def _paused(self) -> Diverged:
        asked = [
            event.pause.message for event in self.ledger.dropped if isinstance(event, ev.Paused)
        ]
        return Diverged(f"it stops where the run went on. {''.join(asked[-1:])}".strip())

    async def wait(self, until: Callable[[], bool]) -> None:
        raise self._paused()

    def deps(self, goal: Goal) -> dict[type, Any]:
        raise Diverged("a step is asked something that the run did not ask it")

    async def resources(self, limit: int) -> Resources:
        """Empty: the run recorded none, and the diff of the planner's request will explain more."""
        return Resources()

    async def match(self, glob: str) -> list[str]:
        raise Diverged(f"the planner asks for the sources {glob}, which the run did not list")


async def _no_snapshot(ledger: Ledger) -> str:
    raise Diverged("it reads its series' memory where the run did not")


def _json(record: Record, *without: str) -> str:
    fields = record.model_dump(mode="json", exclude=set(without))
    return scrub_json(json.dumps(fields, indent=1, ensure_ascii=False))


async def replay(make_roles: MakeRoles, run: Ledger, start: ev.Stepped) -> Replay:
    """Replay a run from just after the checkpoint `start` to its last."""
    replayer = _Replayer(make_roles, run, start)
    try:
        await run_planner(InMemorySaver(), run.run_id, replayer)
        if replayer.step:
            raise Diverged("the run ends early")
    except Diverged as diverged:
        what, *texts = diverged.args
        where = f"At checkpoint {replayer.step.step}" if replayer.step else "At the end"
        lines = [f"{where}, {what.rstrip('.')}."]
        setup = replayer.ledger.state.plan.setup
        if setup.windows and setup.prompts != prompts_hash():
            lines.append(_OLDER_PROMPTS)
        difference = "\n".join([*lines, *_diff(texts)])
        return Replay(identical=False, difference=difference, steps=replayer.agreed)
    return Replay(identical=True, difference=None, steps=replayer.agreed)


def _diff(texts: Sequence[str]) -> Iterable[str]:
    if not texts:
        return ()
    before, now = (text.splitlines() for text in texts)
    lines = unified_diff(before, now, "recorded", "replayed", lineterm="", n=2)
    return (clip(text, 400) for text in islice(lines, _DIFF_LINES))
