"""An `Agent` as another's executor: a run of its own for each subgoal, inside the outer run."""

import math
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from oncourse.agent.compatibility import checked_retry
from oncourse.agent.goal_input import ready
from oncourse.agent.launcher import Launcher
from oncourse.agent.nested_pauses import OuterRun
from oncourse.agent.roles import OFFLINE
from oncourse.executors.executor import Executor
from oncourse.graphs.context import Roles
from oncourse.journal.attempt import Attempt, attempt_name
from oncourse.journal.authorship import quotable
from oncourse.journal.caller import current_caller
from oncourse.ledger.database import retry_transaction
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.nested import NestedLedger, NestedStore, key_prefix
from oncourse.ledger.plan_state import PlanState
from oncourse.planner.retrying import open_failures
from oncourse.prompts import prompt
from oncourse.records import events as ev
from oncourse.records.artifact import Accepted, Artifact, Finding, Quote
from oncourse.records.brief import Brief
from oncourse.records.budget import Budget
from oncourse.records.errors import InputError, OncourseError
from oncourse.records.goal import Goal
from oncourse.records.record import digest
from oncourse.records.usage import Price
from oncourse.report.narrowing import nearest_quotes
from oncourse.runtime import pause_watch
from oncourse.runtime.folder import RunFolder
from oncourse.runtime.fork import copy_files
from oncourse.runtime.limits import goal_edit
from oncourse.text.bounded import line, paragraphs
from oncourse.views.transcript import with_subgoal

# The outer run tells of pauses and writes the report.
_LEFT_TO_OUTER = ("on_pause", "output")
_SETTINGS = {"sources", "web", "allow_domains", "deny_domains", "columns", "depth", "language"}
# The limits of an `Artifact`.
_MOST_QUOTES, _MOST_GAPS = 1_000, 100


class AgentExecutor(Executor):
    """Runs the agent that has these `arguments`, with the subgoal as its objective."""

    description = "An agent that plans, and checks its own work. Choose it for a large subgoal."
    # Each of its own attempts has a timeout.
    timeout = math.inf

    def __init__(self, arguments: Mapping[str, Any]) -> None:
        if arguments.get("batch"):
            raise InputError(
                "An agent given as an executor cannot have batch=True, since each subgoal would "
                "send batches of its own. Only the outer agent's calls can go in batches."
            )
        kept = {name: each for name, each in arguments.items() if name not in _LEFT_TO_OUTER}
        self._arguments: dict[str, Any] = kept | {"writer": OFFLINE}

    def connect(self, prices: Mapping[str, Price], *budgets: Budget | None) -> None:
        self._launcher(prices).setup(next((b for b in budgets if b and b.dollars), None))

    def _launcher(self, prices: Mapping[str, Price], **place: Any) -> Launcher:
        prices = {**prices, **self._arguments.get("prices", {})}
        return Launcher(self._arguments | {"prices": prices} | place)

    async def run(self, brief: Brief, attempt: Attempt) -> Artifact:
        ledger, outer = attempt.ledger, OuterRun(attempt, brief.subgoal.executor)
        prices, address = ledger.state.plan.setup.prices, ledger.store.address
        launcher = self._launcher(prices, home=address, clock=ledger.clock)
        launcher = launcher.serving(replace(current_caller(), metadata={}, nested=True))
        launcher.home.store = ledger.store
        launcher.roles = _within(attempt.need(Roles), launcher.roles)
        inner = _open(launcher, brief, attempt, outer)
        while True:
            _catch_up(inner, _goal_for(brief, outer.latest_goal()), launcher.roles)
            outer.pass_answers(inner)
            await launcher.resume(inner, wait=False, unattended=True)
            if inner.refresh().ending:
                return _artifact(inner, brief, attempt)
            outer.raise_pauses(inner)


def _within(outer: Roles, inner: Roles) -> Roles:
    """It gets the outer agent's instructions for executors, and its sources if it has none."""
    return replace(
        inner,
        retrievers=inner.retrievers if inner.retrievers.given else outer.retrievers,
        executor_instructions=paragraphs(outer.executor_instructions, inner.executor_instructions),
    )


def _run_id(outer: str, attempt: Attempt) -> str:
    """It is also the nested run's folder, which is within the outer run's."""
    return f"{outer}/nested/{digest(attempt.owner)[:12]}"


def _open(launcher: Launcher, brief: Brief, attempt: Attempt, outer: OuterRun) -> NestedLedger:
    """The subgoal's nested run. A retry goes on with it, and so gets its receipts."""
    ledger, run_id = attempt.ledger, _run_id(attempt.ledger.run_id, attempt)
    prefix = key_prefix(attempt.owner)
    store = NestedStore(ledger, brief.subgoal.id, brief.attempt, prefix, with_subgoal)
    folder = RunFolder(store.home, run_id)
    folder.make()
    if not store.event(run_id, 1):
        goal, setup = launcher._prepare(_goal_for(brief, outer.latest_goal()))
        first = ev.Stepped(step=0, node="start", position=1, summary="started")
        started = ev.Started(key="started", goal=goal, setup=setup)
        store.append(run_id, [started, first], ledger.clock.now())
    inner = NestedLedger(store, run_id, outer)
    if store.is_forked and (fork := ledger.state.fork):
        copy_files(inner, RunFolder(store.home, _run_id(fork.parent, attempt)), folder)
    return inner


def _goal_for(brief: Brief, outer: Goal) -> Goal:
    subgoal = brief.subgoal
    return Goal(
        objective=subgoal.task,
        background=prompt("nested", goal=outer.text.strip(), assignment=brief.assignment),
        done_when=[subgoal.done_when] if subgoal.done_when.strip() else [],
        constraints=outer.constraints,
        out_of_scope=outer.out_of_scope,
        **outer.model_dump(include=_SETTINGS),
    )


@retry_transaction
def _catch_up(inner: NestedLedger, goal: Goal, roles: Roles) -> None:
    """Take in the outer run's fork, and its new goal or brief, which retries what had failed."""
    goal = ready(goal, inner.store.home)
    with inner.transaction() as state:
        fork = inner.store.ledger.state.fork if inner.store.is_forked else None
        changes: list[ev.Event] = []
        if goal != state.latest_goal:
            if state.ending and open_failures(state.plan):
                changes.append(checked_retry(inner, None, roles))
            changes.append(goal_edit(state, goal, "the outer run's goal or brief changed", None))
        if fork or (changes and state.ending):
            # As a fork does, it goes on past any ending, and asks again about each effect.
            later, step = fork.later_effects if fork else [], str(state.step)
            inner.append(ev.Forked(parent=inner.run_id, checkpoint=step, later_effects=later))
            for pause in pause_watch.open_pauses(inner):
                if pause.tool:
                    pause_watch.answer(inner, pause, "fork")
        inner.append(*changes)


def _artifact(inner: Ledger, brief: Brief, attempt: Attempt) -> Artifact:
    """The nested run's accepted work, for the outer gate to rule on."""
    plan = inner.state.plan
    _share_readings(inner, attempt)
    files = {
        event.result.path_of(name): stored
        for event in inner.store.events(inner.run_id, kinds=["merged"])
        if isinstance(event, ev.Merged)
        for name, stored in event.result.files.items()
    }
    for name, stored in files.items():
        (path := brief.directory / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(inner.store.data(stored))
    findings = [_with_quotes(plan, each) for each in plan.findings_for()]
    blocker = _failures(plan)
    if blocker and not (findings or files or plan.gaps):
        raise OncourseError(blocker)
    return Artifact(findings=findings, files=list(files), gaps=_gaps(plan), blocker=blocker)


def _failures(plan: PlanState) -> str | None:
    """Work that failed fails the outer subgoal too, so that a retry is offered for it."""
    failed = open_failures(plan) if plan.ending and plan.ending.status != "completed" else []
    reasons = (f"{line(each.spec.task, 200)} ({each.results[-1].why})" for each in failed)
    return f"The nested agent could not do: {line('; '.join(reasons), 1_000)}" if failed else None


def _gaps(plan: PlanState) -> list[str]:
    gaps = list(plan.gaps)
    if len(gaps) > _MOST_GAPS:
        gaps[_MOST_GAPS - 1 :] = [f"{len(gaps) - _MOST_GAPS + 1:,} more gaps are not listed."]
    return gaps


def _with_quotes(plan: PlanState, finding: Accepted) -> Finding:
    """The outer run does not know the findings that it cites, so it gets their quotes."""
    quotes = nearest_quotes(plan, finding.evidence)[:_MOST_QUOTES]
    evidence: list[Quote | str] = [Quote(text=each.text, uri=each.uri) for each in quotes]
    return Finding(claim=finding.claim, evidence=evidence, fields=finding.fields)


def _share_readings(inner: Ledger, attempt: Attempt) -> None:
    """Record what the nested run's attempts read as read by the outer attempt."""
    for entry in inner.state.plan.entries.values():
        for number in range(1, entry.attempt + 1):
            readings, _ = quotable(inner, attempt_name(entry.id, number))
            for call in {each.call.id: each.call for each in readings}.values():
                fields = call.model_dump(include={"tool", "input", "output", "status"})
                attempt.record(ev.ToolCalled, key=attempt.call_key(f"nested/{call.id}"), **fields)
