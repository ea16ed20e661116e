"""The planner's steps. Each reads the plan state and returns events; none writes the plan."""

from collections import ChainMap
from collections.abc import MutableMapping, Sequence
from itertools import pairwise, starmap

from oncourse.executors.model.loop import ModelLoop
from oncourse.graphs.context import Decision, StepContext
from oncourse.handoff.checks.cell_checker import MAY_BE_UNREAD
from oncourse.handoff.inheritance import handed
from oncourse.handoff.rejudging import narrows, unfit, unfit_gaps
from oncourse.journal.attempt import attempt_name
from oncourse.ledger.drift import ASK_AFTER
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.ledger.workspace import placed
from oncourse.planner import assessment
from oncourse.planner.estimate import estimate
from oncourse.planner.model_planner import ModelPlanner
from oncourse.planner.planners import Planner
from oncourse.planner.planning import PlanningRound
from oncourse.planner.scheduler import next_step, to_start
from oncourse.planner.scoping import Scoping
from oncourse.records import events as ev
from oncourse.records.result import Result
from oncourse.records.subgoal import Subgoal
from oncourse.report.drift_summary import streak
from oncourse.report.tally import tally
from oncourse.text.bounded import count, line
from oncourse.tools.source_tools import read, search

_PLAN_SHOWN = 40


async def scope_goal(step: StepContext) -> Decision:
    planner, scoped = step.run.roles.planner, ev.Scoped()
    # A replay may be given another kind of planner than the run had.
    if isinstance(planner, ModelPlanner):
        scoped = await Scoping(planner.model, step.plan, step.journal, step.run.resources).event()
    return Decision([scoped], f"set {count(len(scoped.questions), 'working question')}")


async def plan(step: StepContext) -> Decision:
    planned, cancelled = await ask_planner(step, step.run.roles.planner)
    return Decision([planned, *cancelled], summary("planned", planned.add, cancelled))


async def ask_planner(step: StepContext, planner: Planner) -> tuple[ev.Planned, list[ev.Cancelled]]:
    """A planner's changes, once they pass the plan's checks."""
    goal = step.plan.goal
    query = "\n".join([goal.objective, *goal.done_when])
    recalled = await step.run.memory.recall(step.journal, query)
    return await PlanningRound(
        planner, step.plan, step.journal, step.rule, step.run.match, step.run.resources, recalled
    ).events()


def summary(verb: str, added: Sequence[Subgoal], cancelled: Sequence[ev.Cancelled]) -> str:
    names = line(", ".join(subgoal.id for subgoal in added), 120)
    said = f"{verb} {count(len(added), 'subgoal')}: {names}" if names else f"{verb} nothing"
    return f"{said}; cancelled {len(cancelled)}" if cancelled else said


async def dispatch(step: StepContext) -> Decision:
    plan = step.plan
    if plan.drift.streak >= ASK_AFTER:
        # The answer comes back as a note, which ends the streak.
        question = f"{streak(plan)} What should change? Your answer goes to the planner as a note."
        step.journal.pause(f"drift.{plan.version}.{len(plan.notes)}", "question", question)
    if plan.setup.review_plan and not plan.approved:
        if step.journal.pause(step.journal.name, "approval", _plan_for_review(step)).value:
            return Decision([ev.Reviewed(approved=True)], "the plan was approved")
        why = "a person refused the plan"
        cancelled = [ev.Cancelled(subgoal=name, why=why) for name in plan.unfinished]
        return Decision([*cancelled, ev.Reviewed(approved=False)], why)
    events = [
        ev.Dispatched(subgoal=entry.id, attempt=entry.attempt + (not entry.resuming))
        for entry in to_start(plan)
    ]
    return Decision(events, "started " + line(", ".join(str(e.subgoal) for e in events), 120))


def _plan_for_review(step: StepContext) -> str:
    plan = step.plan
    entries = [entry for entry in plan.unfinished.values() if not entry.parent]
    total = sum(len(entry.children) or 1 for entry in entries)
    lines = []
    for entry in entries[:_PLAN_SHOWN]:
        each = f", for each of {len(entry.children)}" if entry.children else ""
        after = f", after {line(', '.join(entry.spec.after), 80)}" if entry.spec.after else ""
        lines.append(f"- {entry.id}{each}{after}: {line(entry.spec.task, 300)}")
        lines += (f"  Then: {line(later, 300)}" for later in plan.later_steps.get(entry.id, ()))
    if len(entries) > _PLAN_SHOWN:
        lines.append(f"- and {len(entries) - _PLAN_SHOWN} more")
    tries = count(plan.setup.max_attempts, "attempt")
    asked = f"Run this plan? {count(total, 'subgoal')}, up to {tries} each. {_cost(step)}"
    return "\n".join([asked.rstrip(), *lines])


def _cost(step: StepContext) -> str:
    executors = {
        name: each.model.name if isinstance(each, ModelLoop) else None
        for name, each in step.run.roles.executors.items()
        if not each.is_free
    }
    return estimate(step.run.ledger.state, executors)


async def wait(step: StepContext) -> None:
    """Return when any attempt ends, a person steers, or a pause is over."""
    state = step.run.ledger.state
    await step.run.wait(lambda: next_step(state.plan, state.pending()) != "wait")


async def merge(step: StepContext) -> Decision:
    """Merge the attempts that ended or paused, and release those whose pause is over."""
    plan, answers = step.plan, step.run.ledger.state.answers
    events: list[ev.Event] = []
    released: dict[str, None] = {}
    said: list[str] = []
    # With the files of this step's own merges, which the plan does not have yet.
    workspace = ChainMap[str, str]({}, plan.workspace)
    for event in step.pending.attempts:
        if isinstance(event, ev.Answered):
            released |= dict.fromkeys(plan.waiting.get(event.pause, ()))
        elif not (entry := plan.running.get(event.subgoal or "")):
            continue  # It was cancelled meanwhile.
        elif isinstance(event, ev.AttemptParked):
            events.append(ev.Waiting(subgoal=entry.id, attempt=entry.attempt, pauses=event.pauses))
            said.append(f"{entry.id} paused")
            if any(p in answers and answers[p].id <= step.pending.position for p in event.pauses):
                released[entry.id] = None
        else:
            events.append(merged := await _merged(step, entry, event, workspace))
            kept, refused = len(merged.result.accepted), len(merged.result.rejected)
            said.append(f"{entry.id} {merged.next} (kept {kept}, refused {refused})")
    events += [ev.Released(subgoal=name) for name in released]
    said += [f"{name} can go on" for name in released]
    return Decision(events, line("; ".join(said), 200) or "a pause ended")


async def _merged(
    step: StepContext,
    entry: SubgoalRecord,
    ended: ev.AttemptEnded,
    workspace: MutableMapping[str, str],
) -> ev.Merged:
    plan = step.plan
    result = Result.model_validate_json(step.run.ledger.text(ended.output))
    # Check every later version: even one since undone may have withdrawn what this result cites.
    if any(starmap(narrows, pairwise(plan.goals[result.goal_version - 1 :]))):
        result = await _judged_again(step, entry, result, f"late{ended.id}")
    if result.files:
        result = placed(result, entry.id, handed(plan, entry), workspace)
    used = entry.attempt - entry.attempts_before
    last = result.failure in ("blocked", "crashed", "declined") or used >= plan.setup.max_attempts
    last = last or (not result.accepted and _could_not_read(step, entry))
    last = last or _lacks_only_unread_cells(result)
    return ev.Merged(
        subgoal=entry.id,
        attempt=entry.attempt,
        result=result,
        next="done" if not result.failure else "failed" if last else "retry",
    )


def _lacks_only_unread_cells(result: Result) -> bool:
    """Whether all that was refused is "not reported" of a partly read file. No retry reads more."""
    whys = [each.why for each in result.rejected if each.kind != "subgoal_done"]
    return bool(whys) and all(why.startswith(MAY_BE_UNREAD) for why in whys)


def _could_not_read(step: StepContext, entry: SubgoalRecord) -> bool:
    """Whether the subgoal's item is a skipped file, and a retry would fail in the same way.

    That is so if the attempt called only `read` and `search`.
    """
    if entry.spec.item not in step.plan.skipped:
        return False
    calls = step.run.ledger.under(f"tool:{attempt_name(entry.id, entry.attempt)}:", ev.ToolCalled)
    return bool(calls) and all(call.tool in (read.name, search.name) for call in calls)


async def _judged_again(
    step: StepContext, entry: SubgoalRecord, result: Result, name: str
) -> Result:
    """Judge a result again, because the goal changed just after its gate ruled."""
    plan = step.plan
    refused = await unfit(step.rule, name, plan, plan.goal, result.accepted)
    accepted = [finding for finding in result.accepted if finding.id not in refused]
    gaps = dict.fromkeys(filter(None, [*result.gaps, result.nothing_found]), entry.id)
    refused_gaps = await unfit_gaps(step.rule, f"{name}.gaps", plan, plan.goal, gaps)
    emptied = (refused or refused_gaps) and not (
        accepted or plan.findings_of(entry) or result.files or result.verified or result.effects
    )
    return result.model_copy(
        update={
            "goal_version": plan.version,
            "accepted": accepted,
            "rejected": [*result.rejected, *refused.values(), *refused_gaps.values()],
            "gaps": [gap for gap in result.gaps if gap not in refused_gaps],
            "nothing_found": None if result.nothing_found in refused_gaps else result.nothing_found,
            "follow_ups": [],
            **({"failure": "not_done", "why": "the goal changed"} if emptied else {}),
        }
    )


async def assess(step: StepContext) -> Decision:
    criteria = await assessment.assess(step.plan, step.rule)
    return Decision([ev.Assessed(criteria=criteria)], tally(step.plan, criteria))
