"""The nodes of the attempt graph: run the executor, then rule on what it delivered."""

import json
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NoReturn

from langgraph.graph import END
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt

from oncourse.adapters.caller_config import callers_runtime, traced_under_node
from oncourse.executors.executor import Executor, GoalChanged
from oncourse.executors.workplace import Workplace
from oncourse.graphs.context import Roles
from oncourse.handoff import inheritance
from oncourse.handoff.briefing import write_brief
from oncourse.handoff.checks.gate_state import GateState
from oncourse.handoff.delivery import take_files, unmerged, verify, with_changes
from oncourse.handoff.gate import run_gate
from oncourse.handoff.gate_setup import delivered_key, gate_for
from oncourse.handoff.history import attempt_start
from oncourse.handoff.upstream import upstream
from oncourse.journal import traces
from oncourse.journal.attempt import Attempt, attempt_journal, attempt_name
from oncourse.journal.authorship import quotable
from oncourse.journal.journal import Journal, Parked
from oncourse.journal.meter import Meter
from oncourse.ledger.database import raise_if_disk_full
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.memory.run_memory import RunMemory
from oncourse.models.model_reply import DeclinedError
from oncourse.records.awake import awake_timeout
from oncourse.records.brief import Brief
from oncourse.records.errors import OncourseError, StorageError, blame
from oncourse.records.events import AttemptEnded, AttemptParked, Briefed, Delivered, Event
from oncourse.records.goal import Goal
from oncourse.records.record import digest
from oncourse.records.result import Delivery, Failure, Result
from oncourse.system.threads import in_thread
from oncourse.system.tracebacks import stored_traceback
from oncourse.text.bounded import paragraphs


@dataclass(frozen=True)
class AttemptContext:
    """The context of one leg of an attempt: from a dispatch until it ends or pauses.

    `deps` builds the tools' dependencies for a version of the goal.
    """

    roles: Roles
    ledger: Ledger
    meter: Meter
    memory: RunMemory
    entry: SubgoalRecord
    attempt: int
    leg: int
    directory: Path
    deps: Callable[[Goal], dict[type, Any]]

    @property
    def name(self) -> str:
        return attempt_name(self.entry.id, self.attempt)

    @property
    def executor(self) -> Executor:
        name = self.entry.spec.executor
        if name not in self.roles.executors:
            raise OncourseError(f"This agent has no executor called {name}.")
        return self.roles.executors[name]

    @property
    def timeout(self) -> float:
        return self.executor.timeout or self.ledger.state.plan.setup.timeout

    def journal(self) -> Journal:
        return attempt_journal(self.ledger, self.meter, self.entry.id, self.attempt)

    def has_delivered(self) -> bool:
        return self.ledger.get(delivered_key(self.name), Delivered) is not None

    def ending(self) -> AttemptEnded | None:
        return self.ledger.get(f"ended:{self.name}", AttemptEnded)

    def is_over(self) -> bool:
        """Whether this leg has ended or paused."""
        return bool(self.ending() or self.ledger.get(f"parked:{self.name}:{self.leg}", Event))


async def execute(state: Any, runtime: Runtime[AttemptContext]) -> Command[str]:
    """Run the executor until it delivers or fails. A new version of the goal restarts it."""
    context = runtime.context
    outcome = "delivered" if context.has_delivered() else "again"
    while outcome == "again":
        with callers_runtime(), traced_under_node(), suppress(GoalChanged):
            outcome = await _one_pass(context)
    return Command(goto="gate" if outcome == "delivered" else END)


async def gate(state: Any, runtime: Runtime[AttemptContext]) -> None:
    """Rule on the delivery, and record the attempt's result."""
    context = runtime.context
    journal = context.journal()
    try:
        with callers_runtime(), traces.gate(journal) as span:
            result, ruling = await _ruled(context, journal)
            merges = ruling and ruling.delivery.changes and not result.failure
            if merges and (why := await _accept(context, journal)):
                result = unmerged(result, why)
            span.ruled(result)
    except Parked:
        _park(context, journal)
    _end(journal, result, list(ruling.standing) if ruling else [])


async def _ruled(context: AttemptContext, journal: Journal) -> tuple[Result, GateState | None]:
    """The gate's result. An error fails the attempt, or every resume would meet it again."""
    try:
        read = await in_thread(quotable, context.ledger, journal.name)
        ruling = gate_for(context.roles.judges, journal, read)
        return await run_gate(ruling), ruling
    except StorageError:
        raise
    except Exception as error:
        raise_if_disk_full(error)
        version = context.ledger.state.plan.version
        why = f"the gate could not rule on it: {blame(error)}"
        trace = stored_traceback(error)
        return Result(goal_version=version, failure="error", why=why, traceback=trace), None


async def _one_pass(context: AttemptContext) -> Literal["delivered", "failed", "again"]:
    """Run the executor from the start until it delivers, fails or pauses."""
    ledger = context.ledger
    attempt = Attempt(context.journal(), context.roles.judges.allows)
    deadline, outages = None, ledger.store.db.outages
    failure: tuple[Failure, str, str] | None = None
    try:
        attempt.proceed()
        context.directory.mkdir(parents=True, exist_ok=True)
        place = context.executor.workplace(attempt, context.directory)
        async with place.opened() as folder, awake_timeout(context.timeout) as deadline:
            delivery = await attempt.run(lambda: _deliver(context, attempt, place, folder))
    except StorageError:
        raise
    except Parked:
        pass
    except Exception as error:
        raise_if_disk_full(error)
        expired = deadline is not None and deadline.expired()
        if expired:
            failure = "timeout", _too_long(context), ""
        elif isinstance(error, DeclinedError):
            failure = "declined", str(error), ""
        else:
            failure = "error", blame(error), stored_traceback(error)
    finally:
        attempt.stopped = True
    if attempt.awaited:
        _park(context, attempt)
    if failure and failure[0] == "timeout" and ledger.store.db.outages != outages:
        return "again"  # The time was spent waiting for the database.
    if failure:
        version, (kind, why, trace) = ledger.state.plan.version, failure
        _end(attempt, Result(goal_version=version, failure=kind, why=why, traceback=trace), [])
        return "failed"
    attempt.record_text(Delivered, delivery, key=delivered_key(context.name))
    return "delivered"


async def _deliver(
    context: AttemptContext, attempt: Attempt, place: Workplace, folder: Path
) -> str:
    """Brief the executor, run it, and return its `Delivery` as JSON."""
    ledger, entry, directory = context.ledger, context.entry, context.directory
    plan = ledger.state.plan
    version = plan.version
    memory = await context.memory.recall(attempt, f"{entry.spec.task}\n{entry.spec.done_when}")
    start = await attempt_start(attempt, entry)
    attempt.older_effects = start.effects
    if plan.version != version:
        raise GoalChanged
    files = inheritance.with_outer(ledger, upstream(plan, entry).files)
    inheritance.lay_out(ledger, files, directory)
    brief = write_brief(attempt, entry, start, folder, context.executor.brief_bytes, memory)
    brief = inheritance.mention(brief, files, directory)
    assignment = json.dumps(brief.assignment)
    key = f"briefed:{context.name}:{version}:{digest(assignment)}"
    attempt.record_text(Briefed, assignment, key=key, goal_version=version)
    charter = paragraphs(context.roles.executor_instructions, brief.charter)
    brief = brief.model_copy(update={"charter": charter})
    attempt.deps = {
        Brief: brief,
        Workplace: place,
        Roles: context.roles,
        **context.deps(brief.goal),
    }
    artifact = await context.executor.run(brief, attempt)
    if attempt.awaited:
        raise Parked
    delivery = take_files(ledger, artifact, folder, files)
    delivery = with_changes(ledger, delivery, directory.name, await place.changes())
    delivery = delivery.model_copy(update={"printed": place.printed})
    if entry.spec.verify and not delivery.missing_files:
        passed, output = await verify(ledger, entry.spec.verify, folder)
        delivery = delivery.model_copy(update={"verified": passed, "verify_output": output})
    inheritance.take_back(files, directory)
    # What an executor appended to its artifact was never validated, and the gate must read it.
    text = delivery.model_dump_json(warnings=False)
    Delivery.model_validate_json(text)
    return text


async def _accept(context: AttemptContext, journal: Journal) -> str | None:
    """Apply accepted changes. Returns the reason if that fails."""
    ledger, command = journal.ledger, context.entry.spec.verify

    async def fails(folder: Path) -> str | None:
        try:
            async with awake_timeout(context.timeout):
                passed, output = await verify(ledger, command, folder) if command else (True, "")
        except TimeoutError:
            passed, output = False, _too_long(context)
        return None if passed else f"`{command}` failed:\n{output}"

    return await context.executor.workplace(journal, context.directory).accept(fails)


def end_as_crashed(context: AttemptContext, deaths: int) -> None:
    """End an attempt without running it, because its process keeps dying."""
    why = (
        f"{deaths} processes died in it. Mend it, then `oncourse retry {context.ledger.run_id}`. "
        "Look for a crash or a lack of memory in its executor and tools"
    )
    version = context.ledger.state.plan.version
    _end(context.journal(), Result(goal_version=version, failure="crashed", why=why), [])


def _too_long(context: AttemptContext) -> str:
    return f"it ran past {context.timeout:g} s"


def _park(context: AttemptContext, journal: Journal) -> NoReturn:
    pauses = list(journal.awaited)
    journal.record(AttemptParked, key=f"parked:{context.name}:{context.leg}", pauses=pauses)
    # The answer comes from the ledger, never from here: this only stops the graph.
    interrupt(pauses)
    raise AssertionError("an attempt's thread is never resumed with a value")


def _end(journal: Journal, result: Result, standing: list[str]) -> None:
    journal.record_text(
        AttemptEnded,
        result.model_dump_json(exclude_defaults=True),
        key=f"ended:{journal.name}",
        status=result.failure or "done",
        standing=standing,
    )
