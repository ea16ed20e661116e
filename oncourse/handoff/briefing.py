"""Writes an executor's brief: the goal, one subgoal, and the accepted work that it builds on."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from oncourse.ledger.plan_state import PlanState, SubgoalRecord
from oncourse.prompts.goal_prompt import goal_prompt
from oncourse.prompts.memory_prompt import memory_prompt
from oncourse.records.artifact import Accepted, stated
from oncourse.records.brief import Brief
from oncourse.records.events import ToolCalled
from oncourse.records.memory import Recalled
from oncourse.records.record import canonical
from oncourse.records.result import Result
from oncourse.text.bounded import clip, line, paragraphs, section, size


def write_brief(
    plan: PlanState,
    entry: SubgoalRecord,
    receipts: Sequence[ToolCalled],
    directory: Path,
    limit: int,
    recalled: Recalled | None = None,
) -> Brief:
    """The brief for a subgoal's current attempt. `limit` caps all but the goal and the subgoal."""
    goal, subgoal = plan.goal, plan.subgoal(entry)
    recalled = recalled or Recalled()
    remembered = memory_prompt(recalled, limit // 3, planning=False)
    limit -= size(remembered)
    findings = [
        finding
        for name in dict.fromkeys(subgoal.after)
        for finding in plan.findings_of(plan.entries[name])
    ]
    own = plan.findings_of(entry)
    # Those of this attempt are left out, so that the brief is the same each time it starts.
    earlier = [each for each in receipts if each.attempt != entry.attempt]
    refusals = [text for result in reversed(entry.results) for text in _refusals(result)]
    serves = ", ".join(map(str, subgoal.serves or range(1, len(goal.criteria) + 1)))
    assignment = paragraphs(
        f"## Your subgoal\n{subgoal.task}",
        subgoal.done_when and f"It is done when: {subgoal.done_when}",
        f"It is done only if this command passes: {subgoal.verify}" if subgoal.verify else "",
        f'It serves these "Done when" items of the goal: {serves}.' if goal.done_when else "",
        f"The table's columns: {', '.join(goal.columns)}." if goal.columns else "",
        remembered,
        section("Accepted findings to build on", _lines(findings), len(findings), limit // 2),
        section("Already accepted from this subgoal", _lines(own), len(own), limit // 8),
        section(
            "Already done, and not to be done again",
            (f"- {each.tool}({line(canonical(each.input), 200)})" for each in earlier),
            len(earlier),
            limit // 8,
        ),
        section(
            f"This is attempt {entry.attempt}. Why the earlier ones fell short",
            (clip(text, limit // 5) for text in refusals),
            len(refusals),
            limit // 4 + 100,
        ),
    )
    return Brief(
        goal=goal,
        subgoal=subgoal,
        attempt=entry.attempt,
        findings=findings,
        directory=directory,
        charter=goal_prompt(goal),
        assignment=assignment,
        memory=recalled.entries,
        changed=recalled.changed,
    )


def _lines(findings: Sequence[Accepted]) -> Iterator[str]:
    return (f"- {finding.id}: {line(stated(finding), 400)}" for finding in findings)


def _refusals(result: Result) -> Iterator[str]:
    # The end of a command's output is what says why it failed.
    why = result.why if len(result.why) < 2_000 else f"{result.why[:200]}…{result.why[-1_700:]}"
    yield f"- {result.failure}: {why}"
    for each in result.rejected:
        if each.kind != "subgoal_done":
            yield f'- {each.reason}: {line(each.why, 300)} ("{line(each.claim, 200)}")'
