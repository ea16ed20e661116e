"""Writes an executor's brief: the goal, one subgoal, and the accepted work that it builds on."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from oncourse.handoff.history import AttemptStart, earlier_reading, refused_actions
from oncourse.handoff.upstream import upstream
from oncourse.journal.attempt import Attempt
from oncourse.journal.caller import current_caller
from oncourse.journal.effects import receipts
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.prompts.goal_prompt import goal_prompt
from oncourse.prompts.memory_prompt import memory_prompt
from oncourse.records.artifact import Accepted, stated
from oncourse.records.brief import Brief
from oncourse.records.memory import Recalled
from oncourse.records.record import canonical
from oncourse.records.result import Result
from oncourse.text.bounded import clip, line, paragraphs, section, size


def write_brief(
    attempt: Attempt,
    entry: SubgoalRecord,
    start: AttemptStart,
    directory: Path,
    limit: int,
    recalled: Recalled | None = None,
) -> Brief:
    """The brief for a subgoal's current attempt. `limit` caps all but the goal and the subgoal."""
    plan = attempt.ledger.state.plan
    goal, subgoal = plan.goal, plan.subgoal(entry)
    recalled = recalled or Recalled()
    remembered = memory_prompt(recalled, limit // 3, planning=False)
    limit -= size(remembered)
    findings = upstream(plan, entry).findings
    own = plan.findings_of(entry)
    # This attempt's receipts come from `start`, so that the brief is the same on each pass.
    earlier = (each for each in receipts(attempt) if each.attempt != entry.attempt)
    done = [
        *start.effects.values(),
        *(f"- {each.tool}({line(canonical(each.input), 200)})" for each in earlier),
    ]
    # A new version of the goal may have withdrawn some.
    gaps = [f"- {plan.gaps[gap]}: {line(gap, 400)}" for gap in start.gaps if gap in plan.gaps]
    all_gaps = start.all_gaps - len(start.gaps) + len(gaps)
    read = earlier_reading(attempt.ledger, entry)
    refusals = [text for result in reversed(entry.results) for text in _refusals(result)]
    refusals += refused_actions(attempt, entry)
    serves = ", ".join(map(str, subgoal.serves or range(1, len(goal.criteria) + 1)))
    assignment = paragraphs(
        f"## Your subgoal\n{subgoal.task}",
        subgoal.done_when and f"It is done when: {subgoal.done_when}",
        f"It is done only if this command passes: {subgoal.verify}" if subgoal.verify else "",
        f'It serves these "Done when" items of the goal: {serves}.' if goal.done_when else "",
        f"The table's columns: {', '.join(goal.columns)}." if goal.columns else "",
        remembered,
    )
    # Each part in turn may take its share of what is left, so that together they keep to `limit`.
    parts = [
        ("Already done, and not to be done again", done, len(done), 4),
        ("Answers that you already have", start.answers, len(start.answers), 6),
        (
            f"This is attempt {entry.attempt}. Why the earlier ones fell short",
            [clip(text, limit // 5) for text in refusals],
            len(refusals),
            3,
        ),
        ("Already accepted from this subgoal", _lines(own), len(own), 4),
        ("Read by earlier attempts. Read again what you need to cite", read, len(read), 5),
        ("Already looked for, and not found", gaps, all_gaps, 5),
        ("Accepted findings to build on", _lines(findings), len(findings), 2),
    ]
    sections = []
    for title, lines, total, divisor in parts:
        sections.append(section(title, lines, total, limit // divisor))
        limit -= size(sections[-1])
    return Brief(
        goal=goal,
        subgoal=subgoal,
        attempt=entry.attempt,
        findings=findings,
        directory=directory,
        charter=goal_prompt(goal, attempt.today()),
        assignment=paragraphs(assignment, *reversed(sections)),
        memory=recalled.entries,
        changed=recalled.changed,
        run_id=attempt.ledger.run_id,
        context=current_caller().context,
    )


def _lines(findings: Sequence[Accepted]) -> Iterator[str]:
    return (f"- {finding.id}: {line(stated(finding), 800)}" for finding in findings)


def _refusals(result: Result) -> Iterator[str]:
    # The end of a command's output is what says why it failed.
    why = result.why if len(result.why) < 2_000 else f"{result.why[:200]}…{result.why[-1_700:]}"
    yield f"- {result.failure}: {why}"
    for each in result.rejected:
        if each.kind != "subgoal_done":
            yield f'- {each.reason}: {line(each.why, 300)} ("{line(each.claim, 200)}")'
