"""Running a user's `Step`, and checking what it returns as a planner's answer is checked."""

from typing import Any

from langchain_core.messages import AIMessage, convert_to_messages
from langgraph.pregel import Pregel
from pydantic import TypeAdapter

from oncourse.adapters.caller_config import callers_runtime
from oncourse.adapters.langchain_tools import isolated
from oncourse.executors.langgraph.graph_executor import Threads, UserGraph
from oncourse.graphs.context import Decision, StepContext
from oncourse.graphs.planner_steps import ask_planner, summary
from oncourse.journal.attempt import Attempt
from oncourse.journal.journal import Journal, StuckError
from oncourse.journal.outputs import jsonable
from oncourse.journal.retries import pause_on_outage
from oncourse.journal.role_calls import interruptible
from oncourse.ledger.plan_state import MAX_STALLS
from oncourse.planner.planners import Look, Planner, as_plan
from oncourse.records.artifact import MAX_TEXT, Rejected
from oncourse.records.awake import awake_timeout
from oncourse.records.brief import View
from oncourse.records.case import Case
from oncourse.records.errors import ActionRefusedError
from oncourse.records.events import StepRan
from oncourse.records.record import Record
from oncourse.records.subgoal import Plan, Subgoal
from oncourse.system.secrets import spare
from oncourse.system.threads import call_user

_NOTE = "This is advice for the planner. Accept it if it keeps to the goal's scope and constraints."


class _Returned(Record):
    """What a step returned. It is `untrusted` if a model or a tool may have written it."""

    plan: Plan
    note: str
    untrusted: bool
    stale: bool


async def take_user_step(name: str, step: StepContext) -> Decision:
    planner = _StepAsPlanner(name, step)
    planned, cancelled = await ask_planner(step, planner)
    said = summary(f"{name} added", planned.add, cancelled)
    if planner.stalled:
        said += f", since its last {MAX_STALLS} additions brought no new accepted work"
    note, rejected = planner.note, planned.rejected
    if note:
        case = Case(kind="proposal", goal=step.plan.goal, text=note, note=_NOTE)
        (verdict,) = await step.rule("note", [case])
        said = f"{name} left a note" if verdict.ok else f"{name} left a note, which was refused"
        if verdict.reason:
            refusal = Rejected(
                claim=note, reason=verdict.reason, why=verdict.why, subgoal="", kind="note"
            )
            note, rejected = "", [*rejected, refusal]
    ran = StepRan(
        name=name,
        add=planned.add,
        items=planned.items,
        why=planned.why,
        note=note,
        stale=planner.stale,
        rejected=rejected,
    )
    return Decision([ran, *cancelled], said)


class _StepAsPlanner(Planner):
    """Adapts a user's step to `Planner`. Records its answer, and keeps the non-plan parts."""

    pauses_on = Exception
    tries = 1

    def __init__(self, name: str, step: StepContext) -> None:
        self._name, self._step, self.title = name, step, f"step {name}"
        self._threads: Threads | None = None
        self.note, self.stalled, self.stale = "", False, False

    def judged_text(self, subgoal: Subgoal) -> str:
        """All of the step's text goes to the judge, since a tool may have written any of it."""
        items = subgoal.each if isinstance(subgoal.each, list) else [subgoal.each]
        return "\n".join(
            filter(None, [subgoal.task, subgoal.done_when, subgoal.item, *items, subgoal.id])
        )

    async def plan(self, journal: Journal, name: str, look: Look) -> Plan:
        plan = self._step.plan
        # Journaled calls survive plan changes during a pause; the answer is for one plan revision.
        own = Journal(journal.ledger, journal.meter, f"{journal.name}.{name}", step=self._name)
        recorded = await own.once(str(plan.revision), lambda: self._run(own, look.short_view()))
        if self._threads:
            await self._threads.saver.adelete_thread(self._threads.of(own.name))
        returned = _Returned.model_validate(recorded)
        self.note, self.untrusted, self.stale = returned.note, returned.untrusted, returned.stale
        self.stalled = bool(returned.plan.add) and plan.step_additions[self._name] >= MAX_STALLS
        return Plan(cancel=returned.plan.cancel) if self.stalled else returned.plan

    async def _run(self, journal: Journal, view: View) -> Any:
        run, seconds = self._step.run, self._step.plan.setup.timeout
        attempt = Attempt(journal, run.roles.judges.allows)
        attempt.deps = run.deps(view.goal)
        work = run.roles.steps[self._name].work
        stale = False
        if isinstance(work, Pregel):
            # After a pause the graph resumes from its checkpoint, with the view that it began with.
            stale = await journal.once("began", self._revision) != self._step.plan.revision
        try:
            async with awake_timeout(seconds) as deadline:
                answer = await attempt.run(lambda: self._call(work, view, attempt))
        except ActionRefusedError:
            answer = None  # Asking the step again would only be refused again.
        except TimeoutError:
            if deadline.expired():
                raise StuckError(f"it ran past {seconds:g} s") from None
            raise
        finally:
            attempt.stopped = True
        untrusted = isinstance(work, Pregel) or attempt.has_called_tools
        note, plan = (answer.strip(), Plan()) if isinstance(answer, str) else ("", as_plan(answer))
        if len(note) > MAX_TEXT:
            raise StuckError(f"its note is over {MAX_TEXT:,} characters")
        spare(subgoal.id for subgoal in plan.add)  # The plan is stored before its event is.
        return _Returned(plan=plan, note=note, untrusted=untrusted, stale=stale).model_dump(
            mode="json"
        )

    async def _revision(self) -> int:
        return self._step.plan.revision

    async def _call(self, work: Any, view: View, attempt: Attempt) -> Any:
        if isinstance(work, Pregel):
            self._threads = attempt.need(Threads)
            return _answer_of(await UserGraph(self.title, work).run(view.text, attempt))
        call = interruptible(attempt, isolated(_call_function(work, view)))
        return await pause_on_outage(attempt, f"The {self.title}", call)


async def _call_function(work: Any, view: View) -> Any:
    with callers_runtime():
        return await call_user(work, view)


def _answer_of(values: dict[str, Any]) -> Plan | str | None:
    """A graph's structured response, or else its last message as a note."""
    if (given := values.get("structured_response")) is None:
        last = convert_to_messages(values.get("messages", [])[-1:])
        return next((str(each.text) for each in last if isinstance(each, AIMessage)), None)
    if isinstance(given := jsonable(given), str):
        return given
    is_plan = isinstance(given, dict) and given.keys() <= Plan.model_fields.keys()
    plan = as_plan(
        TypeAdapter[Any](Plan if is_plan else Subgoal | list[Subgoal]).validate_python(given)
    )
    if any(each.verify for each in plan.add):
        raise StuckError("a graph cannot set `verify`, since a model may have written the command")
    return plan
