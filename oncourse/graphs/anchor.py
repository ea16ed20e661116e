"""The anchor step: applies a person's goal edits and notes to the plan."""

from oncourse.graphs.context import Decision, StepContext
from oncourse.handoff.rejudging import narrows, unfit, unfit_gaps
from oncourse.planner.criteria import carried_ids
from oncourse.planner.planning import off_goal
from oncourse.records import events as ev
from oncourse.records.goal import Goal
from oncourse.text.bounded import count


async def anchor(step: StepContext) -> Decision:
    """Make a goal version for each edit, and judge earlier work again against the last only."""
    plan = step.plan
    notes = [ev.NoteTaken(text=e.text) for e in step.pending.steering if isinstance(e, ev.Noted)]
    versions: list[ev.GoalVersioned] = []
    goal, ids = plan.goal, plan.criteria
    last = max(map(max, plan.criteria_ids))
    for edit in step.pending.steering:
        if isinstance(edit, ev.GoalEdited) and edit.goal != goal:
            ids = carried_ids(goal.criteria, ids, edit.goal.criteria, last)
            goal, last = edit.goal, max(last, *ids)
            number = plan.version + len(versions) + 1
            versions.append(ev.GoalVersioned(version=number, goal=goal, why=edit.why, criteria=ids))
    said = [f"took in {count(len(notes), 'note')}"] if notes else []
    withdrawn: list[ev.Withdrawn] = []
    cancelled: list[ev.Cancelled] = []
    gaps: list[ev.GapWithdrawn] = []
    if versions:
        if narrows(plan.goal, goal):
            withdrawn, cancelled = await _withdrawn(step, goal), await _cancelled(step, goal, ids)
            refused = await unfit_gaps(step.rule, "gaps", plan, goal, plan.gaps)
            gaps = [ev.GapWithdrawn(subgoal=r.subgoal, rejected=r) for r in refused.values()]
        said.append(
            f"goal version {versions[-1].version}: kept "
            f"{count(len(plan.findings) - len(withdrawn), 'finding')}, withdrew {len(withdrawn)}, "
            f"cancelled {count(len(cancelled), 'subgoal')}"
        )
    events = [*versions, *withdrawn, *gaps, *cancelled, *notes]
    return Decision(events, "; ".join(said) or "the goal is unchanged")


async def _withdrawn(step: StepContext, goal: Goal) -> list[ev.Withdrawn]:
    findings = list(step.plan.findings.values())
    refused = await unfit(step.rule, "findings", step.plan, goal, findings)
    return [
        ev.Withdrawn(subgoal=rejected.subgoal, finding=name, rejected=rejected)
        for name, rejected in refused.items()
    ]


async def _cancelled(step: StepContext, goal: Goal, criteria: list[int]) -> list[ev.Cancelled]:
    """Cancel the unfinished or failed subgoals that the new goal no longer needs."""
    plan = step.plan
    subgoals = [
        plan.subgoal(entry, criteria)
        for entry in plan.entries.values()
        if not entry.parent
        and (
            entry.id in plan.unfinished
            or any(each.lost_at is not None for each in entry.children or [entry])
        )
    ]
    serving = [subgoal for subgoal in subgoals if subgoal.serves != []]
    refused = await off_goal(step.rule, "subgoals", goal, serving)
    return [
        ev.Cancelled(subgoal=subgoal.id, why="the goal no longer calls for it")
        for subgoal in subgoals
        if subgoal.serves == [] or subgoal.id in refused
    ]
