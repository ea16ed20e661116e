"""The attempt graph: brief and execute, then the gate. One thread for each attempt."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NoReturn, TypedDict

from langgraph.graph import END, START, StateGraph
from langgraph.runtime import Runtime
from langgraph.types import Command, interrupt

from oncourse.executors.executor import Executor, GoalChanged
from oncourse.executors.workplace import Workplace
from oncourse.graphs.context import RunContext
from oncourse.handoff import inheritance
from oncourse.handoff.briefing import write_brief
from oncourse.handoff.delivery import take_files, unmerged, verify, with_changes
from oncourse.handoff.gate_setup import delivered_key, gate_for
from oncourse.journal import traces
from oncourse.journal.attempt import CURRENT, Attempt, attempt_name
from oncourse.journal.effects import receipts
from oncourse.journal.journal import Journal, Parked
from oncourse.ledger.database import raise_if_disk_full
from oncourse.ledger.plan_state import SubgoalRecord
from oncourse.memory.run_memory import recalled
from oncourse.records.brief import Brief
from oncourse.records.case import Case, Verdict
from oncourse.records.errors import OncourseError, StorageError, blame
from oncourse.records.events import AttemptEnded, AttemptParked, Delivered, Event
from oncourse.records.goal import Goal
from oncourse.records.result import Delivery, Failure, Result


class AttemptPosition(TypedDict, total=False):
    """All that an attempt's checkpoint holds."""

    delivered: bool


@dataclass(frozen=True)
class AttemptContext:
    """One leg of one attempt. `kit` gives what tools need under a version of the goal."""

    stage: RunContext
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
        if name not in self.stage.roles.executors:
            raise OncourseError(f"This agent has no executor called {name}.")
        return self.stage.roles.executors[name]

    @property
    def timeout(self) -> float:
        return self.executor.timeout or self.stage.ledger.state.plan.setup.timeout

    def ending(self) -> AttemptEnded | None:
        return self.stage.ledger.get(f"ended:{self.name}", AttemptEnded)

    def has_parked(self) -> bool:
        return self.stage.ledger.get(f"parked:{self.name}:{self.leg}", Event) is not None


def attempt_graph() -> StateGraph[AttemptPosition, AttemptContext]:
    graph = StateGraph(AttemptPosition, context_schema=AttemptContext)
    graph.add_node("execute", execute, destinations=("gate", END))
    graph.add_node("gate", gate)
    graph.add_edge(START, "execute")
    graph.add_edge("gate", END)
    return graph


async def execute(state: AttemptPosition, runtime: Runtime[AttemptContext]) -> Command[str]:
    """A fresh delivery goes through the gate in this same step, which saves a checkpoint."""
    job = runtime.context
    if job.stage.ledger.get(delivered_key(job.name), Delivered):
        return Command(update=AttemptPosition(delivered=True), goto="gate")
    outcome = "again"
    while outcome == "again":
        with suppress(GoalChanged):
            outcome = await _one_pass(job)
    if outcome == "delivered":
        await gate(state, runtime)
    return Command(update=AttemptPosition(delivered=outcome == "delivered"), goto=END)


async def _one_pass(job: AttemptContext) -> Literal["delivered", "failed", "again"]:
    """Run the executor from its top, to a delivery, a failure or a pause."""
    ledger = job.stage.ledger
    attempt = Attempt(ledger, job.stage.meter, job.entry.id, job.attempt, _action_check(job))
    deadline, outages = asyncio.timeout(None), ledger.store.db.outages
    token = CURRENT.set(attempt)
    failure: tuple[Failure, str] | None = None
    try:
        attempt.proceed()
        job.directory.mkdir(parents=True, exist_ok=True)
        place = job.executor.workplace(attempt, job.directory)
        async with place.opened() as folder, deadline:
            deadline.reschedule(asyncio.get_running_loop().time() + job.timeout)
            try:
                delivery = _readable(await _deliver(job, attempt, place, folder))
            except (Exception, Parked, BaseExceptionGroup):
                if not attempt.awaited:
                    raise
            # Calls made in parallel with the one that paused get to record their results.
            while attempt.awaited and attempt.calling:
                await asyncio.sleep(0.01)
    except StorageError:
        raise
    except Parked:
        pass
    except Exception as error:
        raise_if_disk_full(error)
        failure = ("timeout", _too_long(job)) if deadline.expired() else ("error", blame(error))
    finally:
        attempt.stopped = True
        CURRENT.reset(token)
    # Even if the executor swallowed the signal: what it went on to do lacked the answer.
    if attempt.awaited:
        _park(job, attempt)
    if failure and failure[0] == "timeout" and ledger.store.db.outages != outages:
        return "again"  # Its time went on waiting for the database.
    if failure:
        version = ledger.state.plan.version
        _end(job, attempt, Result(goal_version=version, failure=failure[0], why=failure[1]), [])
        return "failed"
    attempt.record_text(Delivered, delivery, key=delivered_key(job.name))
    return "delivered"


async def _deliver(
    job: AttemptContext, attempt: Attempt, place: Workplace, folder: Path
) -> Delivery:
    ledger, entry = job.stage.ledger, job.entry
    plan, done = ledger.state.plan, receipts(ledger, entry.id)
    version = plan.version
    memory = await recalled(job.stage, attempt, f"{entry.spec.task}\n{entry.spec.done_when}")
    if plan.version != version:
        raise GoalChanged
    files = inheritance.inherited(plan, entry)
    inheritance.lay_out(ledger, files, job.directory)
    brief = write_brief(plan, entry, done, folder, job.executor.brief_bytes, memory)
    brief = inheritance.mention(brief, files, job.directory)
    attempt.deps = {Brief: brief, Workplace: place, **job.deps(brief.goal)}
    artifact = await job.executor.run(brief, attempt)
    if attempt.awaited:
        raise Parked
    delivery = take_files(ledger, artifact, folder, files)
    delivery = with_changes(ledger, delivery, job.directory.name, await place.changes())
    delivery = delivery.model_copy(update={"printed": place.printed})
    if entry.spec.verify and not delivery.missing_files:
        passed, output = await verify(ledger, entry.spec.verify, folder)
        delivery = delivery.model_copy(update={"verified": passed, "verify_output": output})
    inheritance.take_back(files, job.directory)
    return delivery


def _readable(delivery: Delivery) -> str:
    """As JSON that the gate can read back: what was appended to an artifact was never validated."""
    text = delivery.model_dump_json(warnings=False)
    Delivery.model_validate_json(text)
    return text


def _action_check(job: AttemptContext) -> Callable[[Journal, str, str], Any]:
    async def check(journal: Journal, name: str, action: str) -> Verdict:
        # An action cannot be withdrawn, so it is held to an edit that is not yet a version.
        state = job.stage.ledger.state
        subgoal = state.plan.subgoal(job.entry)
        case = Case(kind="action", goal=state.latest_goal, subgoal=subgoal, text=action)
        return (await job.stage.roles.judges.rule(journal, name, [case]))[0]

    return check


async def gate(state: AttemptPosition, runtime: Runtime[AttemptContext]) -> AttemptPosition:
    job = runtime.context
    ruling, delivery = gate_for(job.stage, job.entry, job.attempt)
    try:
        with traces.gate(ruling.journal) as span:
            result = await ruling.rule(delivery)
            merges = delivery.changes and not result.failure
            if merges and (why := await _accept(job, ruling.journal)):
                result = unmerged(result, why)
            span.ruled(result)
    except Parked:
        _park(job, ruling.journal)
    _end(job, ruling.journal, result, list(ruling.standing))
    return AttemptPosition()


async def _accept(job: AttemptContext, journal: Journal) -> str | None:
    """Make accepted changes take effect, or say why they cannot."""
    ledger, command = journal.ledger, job.entry.spec.verify

    async def fails(folder: Path) -> str | None:
        try:
            async with asyncio.timeout(job.timeout):
                passed, output = await verify(ledger, command, folder) if command else (True, "")
        except TimeoutError:
            passed, output = False, _too_long(job)
        return None if passed else f"`{command}` failed:\n{output}"

    return await job.executor.workplace(journal, job.directory).accept(fails)


def _too_long(job: AttemptContext) -> str:
    return f"it ran past {job.timeout:g} s"


def _park(job: AttemptContext, journal: Journal) -> NoReturn:
    journal.record(AttemptParked, key=f"parked:{job.name}:{job.leg}", pauses=list(journal.awaited))
    # The answer comes from the ledger, never from here: this only stops the graph.
    interrupt(list(journal.awaited))
    raise AssertionError("an attempt's thread is never resumed with a value")


def _end(job: AttemptContext, journal: Journal, result: Result, standing: list[str]) -> None:
    journal.record_text(
        AttemptEnded,
        result.model_dump_json(exclude_defaults=True),
        key=f"ended:{job.name}",
        status=result.failure or "done",
        standing=standing,
    )
