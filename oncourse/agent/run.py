"""`Run`: a live view of one run, and the way to steer it from any process."""

import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from copy import deepcopy
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, overload

from pydantic import BaseModel, ValidationError
from pydantic_core import PydanticSerializationError, to_jsonable_python

from oncourse.agent import feed
from oncourse.agent.goal_input import GoalLike, read_goal, ready
from oncourse.journal.journal import Journal
from oncourse.journal.meter import Meter
from oncourse.ledger.database import retry_transaction
from oncourse.ledger.ledger import Ledger, NoSuchRunError
from oncourse.ledger.state import RunState
from oncourse.memory.membership import leave
from oncourse.planner.states import criterion_states, subgoal_states
from oncourse.records import events as ev
from oncourse.records.artifact import MAX_TEXT, Accepted, Rejected
from oncourse.records.budget import Budget
from oncourse.records.draft import FilledOutput
from oncourse.records.errors import InputError, describe
from oncourse.records.goal import Goal
from oncourse.records.pause import Pause, checked_answer
from oncourse.records.result import CriterionState
from oncourse.records.subgoal import SubgoalState
from oncourse.records.usage import Usage
from oncourse.runtime import pause_watch
from oncourse.runtime.batch_cancelling import cancel_batches
from oncourse.runtime.folder import RunFolder
from oncourse.runtime.goal_file import GoalFile
from oncourse.runtime.limits import check_limits, goal_edit
from oncourse.runtime.mirror import catch_up
from oncourse.system.blocking import run_sync
from oncourse.system.secrets import scrub_json
from oncourse.views.reentry import write_progress
from oncourse.views.status import Checkpoint, RunStatus, status_of

if TYPE_CHECKING:
    from langchain_core.runnables import RunnableConfig

    from oncourse.report.follow_up import RunAnswer

    Ask = Callable[[Ledger, str], Awaitable[RunAnswer]]

MAX_ANSWER = 1_000_000


class Run:
    """A live view of one run, from `Agent.run` or `get`. Any process can read and steer it.

    A live run takes an answer, a note or a new goal at once, and a stopped one on `resume`.

    Example:
        ```python
        from oncourse import Agent, Goal

        agent = Agent("offline", review_plan=True)
        run = agent.run(Goal(objective="Which cells had alumina?", sources=["examples/coatings"]))
        run.answer(run.pauses[0].id, True)
        agent.resume(run.id)
        assert run.findings[0].quotes[0].uri == "alumina.md"
        ```
    """

    def __init__(
        self,
        ledger: Ledger,
        ask: "Ask | None" = None,
        output: type[BaseModel] | None = None,
        drive: "Future[Run] | None" = None,
    ) -> None:
        self._ledger, self._ask, self._output, self._drive = ledger, ask, output, drive
        self._folder = RunFolder(ledger.store.home, ledger.run_id)

    def __repr__(self) -> str:
        try:
            return f"<Run {self.id}: {self.status}>"
        except NoSuchRunError:
            return f"<Run {self.id}: deleted>"

    @contextmanager
    def _now(self) -> Iterator[RunState]:
        with self._ledger.store.lock:
            yield self._ledger.refresh()

    @property
    def id(self) -> str:
        """Its name in the home."""
        return self._ledger.run_id

    @property
    def folder(self) -> Path:
        """Where its `goal.md`, `progress.md`, `report.md`, `evidence.md` and `workspace/` are.

        For a home in Postgres this is a copy on this machine, which asking brings up to date.
        """
        if (ledger := self._ledger).store.shared:
            catch_up(ledger, self._folder)
            if not (file := GoalFile(ledger)).is_edited():
                file.sync(at_once=True)
            write_progress(ledger, ledger.store.lease(self.id).holder())
        return self._folder.path

    @property
    def status(self) -> RunStatus:
        """One of running, interrupted, paused, completed, incomplete, abandoned and superseded."""
        # Read the lease first: a process records why it stops before it releases the lease.
        driven = self._ledger.store.lease(self.id).holder() is not None
        with self._now() as state:
            return status_of(state, driven)

    @property
    def is_due(self) -> bool:
        """Whether it lacks only a `resume`: it was interrupted, or its wait is over."""
        driven = self._ledger.store.lease(self.id).holder() is not None
        return not driven and pause_watch.can_go_on(self._ledger)

    @property
    def goal(self) -> Goal:
        """The current version of its `Goal`. An edit becomes one when the run takes it in."""
        with self._now() as state:
            return state.plan.goal

    @property
    def budget(self) -> Budget:
        """The limits in force, as a `Budget`. `goal.budget` has only those that the goal set."""
        with self._now() as state:
            return state.budget

    @property
    def metadata(self) -> dict[str, Any]:
        """What it was given as `metadata`. A resume or a fork adds to it, key by key."""
        with self._now() as state:
            return deepcopy(state.plan.setup.metadata)

    @property
    def report(self) -> str:
        """The report in Markdown, or "" until the run has ended with one."""
        with self._now() as state:
            ending = state.plan.ending
            return self._ledger.text(ending.output) if ending else ""

    @property
    def output(self) -> Any:
        """The typed result. It is None until the run ends, and if a required value has no evidence.

        An agent that was not given the `output` model gets it as a dict.
        """
        value = self._filled().value
        if value is None or self._output is None:
            return value
        try:
            return self._output.model_validate_json(json.dumps(value))
        except ValidationError as error:
            raise InputError(
                f"The result of run {self.id} does not fit this agent's `output` "
                f"({describe(error, 300)}). Fork the run to fill it again."
            ) from None

    @property
    def output_evidence(self) -> dict[str, list[str]]:
        """For each value of `output`, by a path such as "coatings.0.name", its findings' ids."""
        return self._filled().evidence

    def _filled(self) -> FilledOutput:
        with self._now() as state:
            stored = state.plan.ending.result if state.plan.ending else None
        return FilledOutput.model_validate_json(self._ledger.text(stored) if stored else "{}")

    @property
    def subgoals(self) -> list[SubgoalState]:
        """A `SubgoalState` for each subgoal."""
        with self._now() as state:
            return subgoal_states(state)

    @property
    def criteria(self) -> list[CriterionState]:
        """A `CriterionState` for each of the goal's criteria."""
        with self._now() as state:
            return criterion_states(state)

    @property
    def findings(self) -> list[Accepted]:
        """Each `Accepted` finding that still stands, in the plan's order."""
        with self._now() as state:
            return state.plan.findings_for()

    @property
    def gaps(self) -> list[str]:
        """What was looked for and not found, as the gate accepted it."""
        with self._now() as state:
            return list(state.plan.gaps)

    @property
    def rejected(self) -> list[Rejected]:
        """Each `Rejected` piece of work."""
        with self._now() as state:
            return list(state.plan.rejected)

    @property
    def pauses(self) -> list[Pause]:
        """Each open `Pause`, oldest first."""
        return pause_watch.open_pauses(self._ledger)

    @property
    def usage(self) -> Usage:
        """Its `Usage` so far."""
        with self._now() as state:
            return state.spent.model_copy(update={"time": state.worked})

    def ask(
        self, question: str, *, context: Any = None, config: "RunnableConfig | None" = None
    ) -> "RunAnswer":
        """Answer a further question from an ended run's evidence, with no new research.

        The writer answers, and each statement is checked and cited as the report's are. With no
        writer, the nearest findings are listed. The run is left as it is.

        Args:
            question: Up to 20,000 characters.
            context: As for `Agent.run`.
            config: As for `Agent.run`.
        """
        return run_sync(self.aask(question, context=context, config=config))

    async def aask(
        self, question: str, *, context: Any = None, config: "RunnableConfig | None" = None
    ) -> "RunAnswer":
        """`ask`, for async code."""
        # Late, since reading a run needs no LangChain.
        from oncourse.adapters.caller_config import caller_of, run_for

        assert self._ask, "an agent makes each run that it returns with this"
        with self._now() as state:
            if not state.ending:
                raise InputError(
                    f"Run {self.id} has not ended. Ask when it has, or leave it a note."
                )
        ask = partial(self._ask, self._ledger, checked_text(question, "question"))
        return await run_for(caller_of(context, config, None), self.id, ask)

    @overload
    def events(
        self,
        *,
        subgoal: str | None = ...,
        since: datetime | None = ...,
        until: datetime | None = ...,
        after: int = ...,
    ) -> list[ev.Event]: ...
    @overload  # With a kind, the caller knows which further fields there are.
    def events(
        self,
        *,
        subgoal: str | None = ...,
        kind: str | Collection[str],
        since: datetime | None = ...,
        until: datetime | None = ...,
        after: int = ...,
    ) -> list[Any]: ...
    def events(
        self,
        *,
        subgoal: str | None = None,
        kind: str | Collection[str] = (),
        since: datetime | None = None,
        until: datetime | None = None,
        after: int = 0,
    ) -> list[ev.Event]:
        """Each `Event` that passes these filters, oldest first.

        Args:
            subgoal: A subgoal's id.
            kind: One kind or several.
            since: The earliest time.
            until: The latest time.
            after: Only events with a greater id.
        """
        kinds = [kind] if isinstance(kind, str) else list(kind)
        if unknown := [each for each in kinds if each not in ev.KINDS]:
            known = ", ".join(sorted(ev.KINDS))
            raise InputError(f"There is no kind of event {unknown[0]!r}. The kinds: {known}.")
        self._ledger.refresh()
        found = self._ledger.store.events(
            self.id, after=after, kinds=kinds, subgoal=subgoal, since=since, until=until
        )
        return list(found)

    def follow(self, *, after: int = 0) -> Iterator[ev.Event]:
        """Each stored `Event`, and new ones as they happen, until no process drives the run.

        Args:
            after: Only events with a greater id, such as the last that a reader saw.
        """
        return feed.blocking(self._followed(after), feed.FOLLOW_SECONDS)

    def afollow(self, *, after: int = 0) -> AsyncIterator[ev.Event]:
        """`follow`, for async code, with the same `after`."""
        return feed.awaiting(self._followed(after), feed.FOLLOW_SECONDS)

    def _followed(self, after: int) -> feed.Polled:
        if not isinstance(after, int):
            raise InputError(f"`after` is an event's id, which is a whole number, not {after!r}.")
        return feed.followed(self._ledger, after, self._is_going)

    def _is_going(self) -> bool:
        return bool(self._drive and not self._drive.done()) or feed.is_going(self._ledger)

    def wait(self, timeout: float | None = None) -> "Run":
        """Block until no process drives the run, since it has ended or must wait, and return it.

        On the `Run` that `Agent.start` returned, this raises any error that stopped the run.

        Args:
            timeout: Seconds after which to raise `TimeoutError`. The run goes on.
        """
        began = time.monotonic()
        while self._is_going():
            if timeout is not None and time.monotonic() - began >= timeout:
                raise TimeoutError(f"Run {self.id} is still going after {timeout:g} s.")
            time.sleep(feed.POLL_SECONDS)
        if drive := self._drive:
            self._drive = None  # The error is raised once, and not again after a later resume.
            drive.result()
        return self

    def checkpoints(self) -> list[Checkpoint]:
        """Each `Checkpoint`, oldest first."""
        return [
            Checkpoint(id=str(event.step), at=event.at, summary=event.summary)
            for event in self.events(kind="checkpoint")
            if isinstance(event, ev.Stepped)
        ]

    @retry_transaction
    def answer(self, pause_id: str, value: Any) -> None:
        """Answer one pause. The same answer again does nothing, and another is an error.

        Args:
            pause_id: A `Pause`'s id.
            value: What its kind calls for, in up to a million characters of JSON.
        """
        with self._ledger.transaction() as state:
            if not (paused := state.raised.get(pause_id)):
                names = ", ".join(state.pauses) or "none"
                raise InputError(f"Run {self.id} has no pause {pause_id!r}. Open now: {names}.")
            value = _storable(checked_answer(paused.pause, value))
            if given := state.answers.get(pause_id):
                if given.value != value and given.by == "person":
                    raise InputError(f"Pause {pause_id} was already answered {given.value!r}.")
                return
            check_open(self._ledger)
            if pause_id not in state.pauses:
                raise InputError(f"Pause {pause_id} needs no answer now: the plan has moved on.")
            if paused.pause.kind == "budget":
                check_limits(state, value)
            pause_watch.answer(self._ledger, paused.pause, "person", value)
        if paused.pause.kind == "budget":
            self._folder.make()
            GoalFile(self._ledger).sync()

    def amend(self, goal: GoalLike, why: str = "") -> None:
        """Give the run a new version of its goal. Settings that it leaves out stay as they are.

        Args:
            goal: As for `Agent.run`.
            why: The reason, for the record.
        """
        amend_goal(self._ledger, goal, why)

    def note(self, text: str) -> None:
        """Tell the planner `text`. It plans again with the note in view."""
        leave_note(self._ledger, text)

    @retry_transaction
    def pause(self) -> None:
        """Stop once the calls in flight have finished. `resume` goes on."""
        with self._ledger.transaction():
            check_open(self._ledger)
            journal = Journal(self._ledger, Meter(self._ledger), "person")
            journal.hold_run("user", "A person paused the run.", "run")

    @retry_transaction
    def close(
        self, status: Literal["abandoned", "superseded"] = "abandoned", why: str = ""
    ) -> None:
        """End the run for good, with no report. Nothing wakes it, but it can be forked.

        Its batches are cancelled with the key in the environment, or else named in a warning.

        Args:
            status: "abandoned" or "superseded".
            why: The reason, for the record.
        """
        if status not in ("abandoned", "superseded"):
            raise InputError(f"A run is closed as abandoned or superseded, not {status!r}.")
        with self._ledger.transaction():
            check_open(self._ledger)
            self._ledger.append(ev.Closed(status=status, why=why and checked_text(why, "reason")))
            leave(self._ledger.store, self.id)
        cancel_batches(self._ledger)
        self._folder.make()
        write_progress(self._ledger, None)

    def archive(self) -> None:
        """Leave an ended run out of lists, and delete its scratch files. Its record stays whole."""
        with self._now() as state:
            if not state.ending:
                raise InputError(f"Run {self.id} has not ended. Close it first, then archive it.")
        self._folder.make()
        with self._ledger.store.lease(self.id).held():
            self._ledger.append(ev.Archived(key="archived"))
            self._folder.tidy()
            if self._ledger.store.shared:
                from oncourse.runtime.postgres_saver import delete_scratch

                delete_scratch(self._ledger)

    def delete(self) -> None:
        """Remove the run for good, with its folder and the texts and indexes that only it used.

        Its forks and its series' memory stay whole. It raises `RunBusyError` if the run is being
        driven. It reads and rewrites the whole home, so from async code call it in a thread.
        """
        from oncourse.runtime.deletion import delete_run

        delete_run(self._ledger)
        cancel_batches(self._ledger, record=False)


@retry_transaction
def leave_note(ledger: Ledger, text: str, key: str | None = None) -> None:
    """Record a note, unless an event already has this `key`."""
    with ledger.transaction():
        check_open(ledger)
        ledger.append(ev.Noted(key=key, text=checked_text(text, "note")))


@retry_transaction
def amend_goal(
    ledger: Ledger, goal: GoalLike, why: str, shown: Goal | None = None, key: str | None = None
) -> None:
    """Record a new goal. It is an edit of the one `shown`, or else of the latest that was given."""
    ledger.refresh()
    check_open(ledger)
    given, why = read_goal(goal), checked_text(why or "amended", "reason")
    RunFolder(ledger.store.home, ledger.run_id).make()
    file = GoalFile(ledger)
    # Record any earlier edit of goal.md first. A later edit must start from this version.
    file.sync(at_once=True)
    before = shown or ledger.state.latest_goal
    edited = ready(given, ledger.store.home, before)
    with ledger.transaction() as state:
        check_open(ledger)
        ledger.append(goal_edit(state, edited, why, before.budget).model_copy(update={"key": key}))
    file.sync()


def checked_text(text: str, what: str) -> str:
    if not (isinstance(text, str) and text.strip() and len(text) <= MAX_TEXT):
        raise InputError(f"A {what} needs from 1 to {MAX_TEXT:,} characters.")
    return text


def _storable(value: Any) -> Any:
    try:
        value = to_jsonable_python(value)
    except (PydanticSerializationError, ValueError) as error:
        raise InputError(f"An answer must be something that JSON can hold: {error}") from error
    if len(text := json.dumps(value)) > MAX_ANSWER:
        raise InputError(
            f"An answer may have {MAX_ANSWER:,} characters. Give a file's path instead."
        )
    # As it will be stored, so that the same answer given again is seen to be the same.
    return json.loads(scrub_json(text))


def summary_of(run: Run) -> dict[str, Any]:
    """A run as `--json` prints it."""
    names = ("id", "status", "subgoals", "findings", "rejected", "pauses", "usage")
    return {name: getattr(run, name) for name in names}


def check_open(ledger: Ledger) -> None:
    """Raise if the run has ended."""
    if ending := ledger.state.ending:
        raise InputError(
            f"Run {ledger.run_id} has ended ({ending}) and cannot be changed. To go on from "
            f"it, use `oncourse fork {ledger.run_id}`."
        )
