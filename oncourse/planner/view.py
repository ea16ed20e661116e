"""The planner's view: bounded, and made only of the goal, its own plan and accepted text."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from functools import cache
from itertools import chain, zip_longest
from typing import Any

from oncourse.ledger.ledger import Ledger
from oncourse.ledger.plan_state import PlanState
from oncourse.ledger.state import RunState
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.planner.findings_digest import ShownFindings
from oncourse.planner.states import criterion_states, subgoal_states
from oncourse.prompts import prompt
from oncourse.prompts.goal_prompt import goal_prompt
from oncourse.prompts.memory_prompt import memory_prompt
from oncourse.records.artifact import stated
from oncourse.records.brief import View
from oncourse.records.memory import Recalled
from oncourse.report.drift_summary import streak
from oncourse.text.bounded import count, line, paragraphs, section, size

VIEW_BYTES = 14_000
_RETHINK_BYTES = 300
_TASK_BYTES = 100
_STEP_NOTES = "Notes from the agent's steps, not from the person, latest first"
_GAPS = "Gaps: looked for fairly and not found, latest first"
_REVIEW = "Research that a review of the report's outline found to be missing"
_QUESTIONS = "Working questions: a guide, not the goal. One subgoal may answer several"
_ASKED = "What the person was asked, which their notes answer"
STATUSES = ("open", "running", "paused", "done", "failed", "cancelled")


def build_view(
    plan: PlanState,
    problems: Sequence[str],
    limit: int,
    recalled: Recalled | None = None,
    findings: ShownFindings | None = None,
) -> View:
    """The view, with at most `limit` bytes besides the goal. `problems` are the last plan's.

    With `findings`, those are shown besides, and come before all that changes from plan to plan.
    Without, only the latest few are shown.
    """
    recalled = recalled or Recalled()
    task_bytes = max(limit // 50, _TASK_BYTES) if findings else _TASK_BYTES
    remembered = memory_prompt(recalled, min(limit, VIEW_BYTES) // 4, planning=True)
    notes = (f"- {line(note, limit // 10)}" for note in reversed(plan.step_notes))
    from_steps = section(_STEP_NOTES, notes, len(plan.step_notes), limit // 5)
    latest_gaps = (f"- {plan.gaps[gap]}: {line(gap, limit // 25)}" for gap in reversed(plan.gaps))
    gaps = section(_GAPS, latest_gaps, len(plan.gaps), limit // 7)
    asked = (f"- {line(work, limit // 30)}" for work in plan.review_follow_ups)
    from_review = section(_REVIEW, asked, len(plan.review_follow_ups), limit // 5)
    working = (f"- {question}" for question in plan.questions)
    questions = section(_QUESTIONS, working, len(plan.questions), limit // 5)
    put = plan.asked.splitlines()
    clarified = section(_ASKED, put, len(put), limit // 10)
    limit -= sum(map(size, [remembered, from_steps, gaps, from_review, questions, clarified]))
    limit -= _RETHINK_BYTES if streak(plan) else 0
    share = limit // 21
    counts = {status: plan.counts[status] for status in STATUSES}
    summary = ", ".join(f"{number} {status}" for status, number in counts.items() if number)

    def listed(title: str, texts: Sequence[str], shares: int) -> str:
        most = min(shares * share - 100, max(1_000, 4 * task_bytes))
        latest = (f"- {line(text, most)}" for text in reversed(texts))
        return section(title, latest, len(texts), shares * share)

    unfinished = (_unfinished(entry, task_bytes) for entry in plan.unfinished.values())
    failed = (_failed(entry, task_bytes) for entry in reversed(plan.failed))
    done = (
        f"- {entry.id}"
        if findings and entry.id in findings.tasks
        else _done(plan, entry, task_bytes)
        for entry in reversed(plan.recent)
        if entry.status == "done"
    )
    every_claim = latest_claims = ""
    if findings:
        every_claim = "\n".join(findings.parts)
        # The subgoals get the room that the latest claims would have had.
        subgoal_bytes = 4 * share
    else:
        latest_claims = section("Accepted findings", _claims(plan), len(plan.findings), 4 * share)
        subgoal_bytes = 2 * share
    standing = paragraphs(
        f"Sources: {count(plan.documents, 'document')}." if plan.documents else "",
        f"The table's columns: {line(', '.join(plan.goal.columns), share)}."
        if plan.goal.columns
        else "",
        questions,
        every_claim,
        section("Criteria", _criteria(plan, share), len(plan.criteria), 3 * share),
        f"Subgoals: {summary or 'none yet'}.",
        prompt("rethink", streak=told) if (told := streak(plan)) else "",
        clarified,
        listed("Notes from the person, latest first", plan.notes, 2),
        from_steps,
        section("Unfinished subgoals", unfinished, len(plan.unfinished), subgoal_bytes),
        section("Failed", failed, len(plan.failed), 2 * share),
        section("Done, latest first", done, counts["done"], subgoal_bytes),
        latest_claims,
        gaps,
        remembered,
        listed("Follow-ups that executors proposed", plan.follow_ups, 2),
        from_review,
        listed("Your recent decisions", list(plan.decisions), 1),
        listed("Your last plan was not used. Give it again, with these mended", problems, 2),
    )
    return View(
        goal=plan.goal,
        counts=counts,
        charter=goal_prompt(plan.goal),
        standing=standing,
        memory=[each.model_copy(update={"detail": ""}) for each in recalled.entries],
    )


def details_of(ledger: Ledger) -> Callable[[str], list[Any]]:
    """Capture a view's lists as they are now, so a later read is unaffected by the run."""
    step, position = ledger.state.step, ledger.state.position

    @cache
    def read(name: str) -> list[Any]:
        with ledger.store.lock:
            state = ledger.state if ledger.state.step == step else ledger.state_at(position)
            return deepcopy(_DETAILS[name](state))

    return read


_DETAILS: dict[str, Callable[[RunState], list[Any]]] = {
    "findings": lambda state: state.plan.findings_for(),
    "subgoals": subgoal_states,
    "criteria": criterion_states,
}


def _criteria(plan: PlanState, share: int) -> Iterator[str]:
    states = {each.criterion: each for each in plan.assessment}
    for number, (name, text) in enumerate(zip(plan.criteria, plan.goal.criteria, strict=True), 1):
        found = len(plan.serving.get(name, ())) + len(plan.serving.get(None, ()))
        state = ""
        if assessed := states.get(name):
            state = "; met" if assessed.met else f"; UNMET: {line(assessed.why, share // 2)}"
        is_form = name in plan.form_criteria
        if not (is_form or (assessed and assessed.met)) and (idle := plan.drift.neglect(name)):
            state += f"; no accepted work in the last {idle:,} attempts"
        work = "about the report's form" if is_form else count(found, "finding")
        yield f"{number}. {line(text, 60)} ({work}{state})"


def _unfinished(entry: SubgoalRecord, task_bytes: int) -> str:
    after = f", after {line(', '.join(entry.spec.after), 60)}" if entry.spec.after else ""
    return f"- {entry.id} ({entry.status}{after}): {line(entry.spec.task, task_bytes)}"


def _done(plan: PlanState, entry: SubgoalRecord, task_bytes: int) -> str:
    nothing = " (it found nothing)" if entry.found_nothing else ""
    if entry.findings and not plan.findings_of(entry):
        nothing = " (a new goal withdrew its findings)"
    return f"- {entry.id}: {line(entry.spec.task, task_bytes)}{nothing}"


def _failed(entry: SubgoalRecord, task_bytes: int) -> str:
    return f"- {entry.id} ({line(entry.failure, 200)}): {line(entry.spec.task, task_bytes)}"


def _claims(plan: PlanState) -> Iterator[str]:
    """The latest of each criterion in turn, so that a busy one cannot crowd out the rest."""
    seen: set[str] = set()
    for name in chain.from_iterable(zip_longest(*map(reversed, plan.serving.values()))):
        if name and name not in seen:
            seen.add(name)
            yield f"- {name}: {line(stated(plan.findings[name]), 240)}"
