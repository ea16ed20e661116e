"""What the writer's prompts say of the run, besides its findings."""

from collections.abc import Sequence
from datetime import date

from oncourse.ledger.plan_state import PlanState
from oncourse.records.draft import Outline, Section
from oncourse.text.bounded import count, line, paragraphs, section, size

_ITEM_BYTES = 1_200


def unmet_criteria(plan: PlanState) -> list[str]:
    unmet = {each.criterion for each in plan.assessment if not each.met}
    return [
        text for name, text in zip(plan.criteria, plan.goal.criteria, strict=True) if name in unmet
    ]


def for_writer(plan: PlanState, limit: int) -> str:
    """The person's wishes, the gaps and the review's notes, in about `limit` bytes."""
    goal, share = plan.goal, limit // 8
    wishes = [*reversed(plan.draft.rewrites), *reversed(plan.notes)]
    return paragraphs(
        f"Write in this language: {goal.language}." if goal.language else "",
        f"The whole report is to have about {goal.length:,} words." if goal.length else "",
        f"The sources have {count(plan.documents, 'document')}." if plan.documents else "",
        plan.asked and f"Before the research, the person was asked: {line(plan.asked, share)}",
        _listed("What the person has asked for since, latest first", wishes, 2 * share),
        _listed("Gaps: what was looked for and not found", list(plan.gaps), 3 * share),
        _listed(
            "Parts of the goal that the findings do not fully meet", unmet_criteria(plan), share
        ),
        _listed("A reviewer's notes on the findings", plan.draft.notes, 2 * share),
    )


def working_questions(plan: PlanState, limit: int) -> str:
    return _listed("The working questions, which guided the research", plan.questions, limit)


def for_judge(plan: PlanState, today: date) -> str:
    """What an uncited statement may rest on, besides the report's facts."""
    lines = [f"Today is {today}.", f"The run has {count(len(plan.findings), 'finding')}."]
    if plan.documents:
        lines.append(f"The sources have {count(plan.documents, 'document')}.")
    lines += [f"Not fully met: {line(text, _ITEM_BYTES)}" for text in unmet_criteria(plan)]
    lines += [f"Gap: {line(text, _ITEM_BYTES)}" for text in plan.gaps]
    return "\n".join(lines)


def outline_text(outline: Outline, limit: int) -> str:
    sections = [each for each in outline.sections if each.part == 1]
    lines = (
        f"- {line(each.heading, 200)}: {line(each.purpose, 400)}".rstrip(": ") for each in sections
    )
    answer = outline.answer and f"## What the opening will say\n{line(outline.answer, limit // 4)}"
    title = "The outline, after the opening answer"
    return paragraphs(answer, section(title, lines, len(sections), limit - size(answer)))


def assignment(part: Section) -> str:
    said = f"## Your section\n{line(part.heading, 600)}"
    if part.purpose:
        said += f"\nIts job: {line(part.purpose, 1_000)}"
    if part.parts > 1:
        said += (
            f"\nThis is part {part.part} of {part.parts}, and you see only this part's findings."
        )
    return f"{said}\nLength: about {part.words} words." if part.words else said


def opening_assignment(outline: Outline, shown: int, total: int, alone: bool) -> str:
    said = "## Your part\nThe opening answer."
    if alone:
        said += " The report has no sections, so this is the whole of it."
    if shown < total:
        said += f" You see {shown:,} of {total:,} findings, so do not count them."
    return (
        f"{said}\nLength: about {outline.opening_words} words." if outline.opening_words else said
    )


def _listed(title: str, texts: Sequence[str], limit: int) -> str:
    return section(title, (f"- {line(text, _ITEM_BYTES)}" for text in texts), len(texts), limit)
