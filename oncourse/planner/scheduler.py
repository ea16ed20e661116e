"""What the planner graph does next, and which subgoals start."""

from itertools import chain, islice

from oncourse.ledger.plan_state import PlanState
from oncourse.ledger.state import PendingEvents
from oncourse.ledger.subgoal_record import SubgoalRecord

# By the goal's `depth`: how many times a review of the outline may call for more research.
REVIEWS = {"quick": 0, "normal": 1, "deep": 3}


def next_step(plan: PlanState, pending: PendingEvents) -> str:
    """The one step that is due. It depends on nothing but the record, so a resume agrees."""
    due = _built_in_step(plan, pending)
    for name, before in plan.setup.steps.items():
        if before == due and plan.step_revisions.get(name) != plan.revision:
            return name
    if due == "plan" and plan.wants_scope:
        return "scope_goal"
    return _report_step(plan) if due == "report" else due


def _report_step(plan: PlanState) -> str:
    draft = plan.draft
    if "writer" not in plan.setup.windows or plan.setup.own_writer:
        return "report"
    if draft.revision != plan.revision:
        return "outline_report"
    if _wants_review(plan):
        return "review_outline"
    return "write_section" if len(draft.written) < len(draft.outline.sections) else "report"


def _wants_review(plan: PlanState) -> bool:
    draft, depth = plan.draft, plan.goal.depth
    if "review" not in plan.setup.calls or draft.reviewed or draft.rewrites or not plan.findings:
        return False
    # An answer with no sections is that of a simple question.
    return draft.reviews < REVIEWS[depth] and bool(draft.outline.sections or depth == "deep")


def _built_in_step(plan: PlanState, pending: PendingEvents) -> str:
    if plan.ending or pending.closed:
        return "end"
    if pending.steering:
        return "anchor"
    if pending.held:
        return "merge" if pending.attempts else "wait"
    # Plan before merging, so that after a crash the view is the same and its calls are reused.
    if plan.wants_plan and not plan.stalled and not _is_filling_batch(plan):
        return "plan"
    if pending.attempts:
        return "merge"
    if plan.ready and len(plan.running) < plan.setup.concurrency:
        return "dispatch"
    if plan.unfinished:
        return "wait"
    return "report" if plan.assessed else "assess"


def _is_filling_batch(plan: PlanState) -> bool:
    """The planner's call would stop all dispatch for a batch of its own, so it goes last."""
    return plan.setup.batch and bool(plan.running or plan.begun or (plan.ready and plan.waiting))


def to_start(plan: PlanState) -> list[SubgoalRecord]:
    """Ready subgoals for the free slots. Those under way go first, so they do not starve."""
    free = plan.setup.concurrency - len(plan.running)
    fresh = (entry for entry in plan.ready.values() if entry.id not in plan.begun)
    return list(islice(chain(plan.begun.values(), fresh), max(free, 0)))
