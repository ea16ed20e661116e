"""The outline, in which each finding has a place or is knowingly left out, and its review."""

from collections.abc import Iterator, Mapping, Sequence

from oncourse.ledger.plan_state import PlanState
from oncourse.models.shortlist import LINE_BYTES, batches
from oncourse.prompts import prompt
from oncourse.records.artifact import Accepted, Citation
from oncourse.records.draft import Outline, Section
from oncourse.report import background
from oncourse.report.material import claim_of
from oncourse.report.replies import OutlineDraft, OutlineReview
from oncourse.report.table import Table
from oncourse.report.writer import Writer
from oncourse.text.bounded import line, paragraphs, section, size

MOST_SECTIONS = 20
# A reply must list the number of each finding that it was shown.
_FINDINGS_AT_ONCE = 300
# So few findings, for a goal with one criterion, are a simple answer that needs no outline.
_SIMPLE = 3
_MOST_FOLLOW_UPS, _MOST_NOTES = 5, 10
# With this share of the budget spent, a review may call for no more research.
_REVIEW_SHARE = 0.6


async def outline(writer: Writer) -> Outline:
    plan = writer.plan
    findings = plan.findings_for()
    if "outline" not in plan.setup.calls:
        # A small model, or a script for the first release: one call for each criterion.
        return Outline(sections=list(_by_criterion(plan)) if len(plan.criteria) > 1 else [])
    is_simple = len(findings) <= _SIMPLE and len(plan.criteria) == 1 and not plan.goal.length
    wanted = findings and (not is_simple or plan.draft.rewrites)
    made = await _by_model(writer, findings) if wanted else None
    if not made:
        needs_sections = len(plan.criteria) > 1 or not writer.fits(findings)
        made = Outline(sections=list(_by_criterion(plan, writer)) if needs_sections else [])
    parts = [part for each in made.sections for part in _in_parts(writer, each)]
    return made.model_copy(update={"sections": parts})


async def review(writer: Writer) -> tuple[list[str], list[str]]:
    """Research that is worth doing before the report is written, and notes for the writer."""
    plan, outline = writer.plan, writer.plan.draft.outline

    async def has_budget() -> bool:
        return writer.journal.meter.share_spent() < _REVIEW_SHARE

    may_ask = await writer.journal.once("budget", has_budget)
    sections = outline.sections or [Section(heading="Answer", findings=list(plan.findings))]
    share = writer.room // len(sections)
    listed = (
        section(line(each.heading, 200), _lines(writer, each), len(each.findings), share)
        for each in sections[: writer.room // 1_000]
    )
    message = paragraphs(
        background.for_writer(plan, writer.room // 4),
        background.working_questions(plan, writer.room // 8),
        f"The depth asked for: {plan.goal.depth}."
        if may_ask
        else "No budget is left for more work.",
        *listed,
    )
    reply = await writer.ask("review", prompt("review"), message, OutlineReview) or OutlineReview()
    work = [line(text, 1_000) for text in reply.work if text.strip()] if may_ask else []
    notes = [line(text, 1_000) for text in reply.notes if text.strip()]
    return work[:_MOST_FOLLOW_UPS], notes[:_MOST_NOTES]


def _lines(writer: Writer, part: Section) -> Iterator[str]:
    return (
        f"- {_with_sources(writer.plan.findings[name], writer.plan.copies)}"
        for name in part.findings
    )


def _with_sources(finding: Accepted, copies: Mapping[str, str]) -> str:
    """A copy is named as its original, so that it does not count as a second source."""
    uris = (each.uri for each in finding.evidence if isinstance(each, Citation))
    names = dict.fromkeys(copies.get(uri, uri) for uri in uris)
    return f"{claim_of(finding, 2 * LINE_BYTES)} ({line(', '.join(names), 120) or 'derived'})"


async def _by_model(writer: Writer, findings: Sequence[Accepted]) -> Outline | None:
    """One call for each batch of findings, which adds to the outline so far."""
    plan, sections = writer.plan, dict[str, Section]()
    left_out: list[str] = []
    answer, opening_words = "", 0
    limit = writer.room, _FINDINGS_AT_ONCE
    for number, batch in enumerate(
        batches(findings, lambda f: size(_with_sources(f, plan.copies)) + 10, *limit)
    ):
        so_far = Outline(sections=list(sections.values()), answer=answer)
        message = paragraphs(
            background.for_writer(plan, writer.room // 4),
            background.working_questions(plan, writer.room // 8),
            "Code adds the goal's table after the sections." if plan.goal.columns else "",
            prompt("outline_more", shown=len(batch), total=len(findings))
            if len(batch) < len(findings)
            else "",
            background.outline_text(so_far, writer.room // 4),
            "## Findings\n"
            + "\n".join(f"[{n}] {_with_sources(f, plan.copies)}" for n, f in enumerate(batch, 1)),
        )
        if not (
            reply := await writer.ask(f"outline{number}", prompt("outline"), message, OutlineDraft)
        ):
            return None
        ids = {n: finding.id for n, finding in enumerate(batch, 1)}
        for draft in reply.sections:
            if (heading := line(draft.heading, 200)) and (
                heading in sections or len(sections) < MOST_SECTIONS
            ):
                about = draft.model_dump(include={"purpose", "limits"})
                new = Section(heading=heading, words=max(draft.words, 0), **about)
                sections.setdefault(heading, new).findings.extend(
                    ids[n] for n in dict.fromkeys(draft.findings) if n in ids
                )
        left_out += [ids[n] for n in reply.left_out if n in ids]
        answer = line(reply.answer, 1_500) or answer
        opening_words = opening_words or max(reply.opening_words, 0)
    if not sections and not writer.fits(findings):
        return None
    placed = {name for each in sections.values() for name in each.findings}
    left_out = [name for name in dict.fromkeys(left_out) if name not in placed]
    _place_the_rest(writer, list(sections.values()), placed.union(left_out))
    return Outline(
        sections=list(sections.values()),
        left_out=left_out,
        answer=answer,
        opening_words=opening_words,
        by_model=True,
    )


def _place_the_rest(writer: Writer, sections: Sequence[Section], settled: set[str]) -> None:
    """A finding that the model passed over goes with the others of its subgoal."""
    plan = writer.plan
    homes = {
        plan.findings[name].subgoal: each for each in reversed(sections) for name in each.findings
    }
    settled |= Table(plan).findings
    usual = next((each for each in sections if not each.limits), sections[0] if sections else None)
    for finding in plan.findings_for():
        if usual and finding.id not in settled:
            homes.get(finding.subgoal, usual).findings.append(finding.id)


def _by_criterion(plan: PlanState, writer: Writer | None = None) -> Iterator[Section]:
    """If one call of the `writer` cannot take a section, the table's findings are left to it."""
    in_table = Table(plan).findings
    for name, text in zip(plan.criteria, plan.goal.criteria, strict=True):
        findings = plan.findings_for(name)
        if writer and not writer.fits(findings):
            findings = [each for each in findings if each.id not in in_table]
        yield Section(heading=text, criterion=name, findings=[each.id for each in findings])


def _in_parts(writer: Writer, whole: Section) -> list[Section]:
    """A section that is too large for one call is split, never sampled."""
    findings = [writer.plan.findings[name] for name in whole.findings]

    def share(finding: Accepted) -> int:
        """Of a call's room, in millionths."""
        claim = (size(claim_of(finding, LINE_BYTES)) + 24) / max(writer.claim_room, 1)
        return int(max(claim, writer.quote_bytes(finding) / max(writer.room, 1)) * 10**6) + 1

    parts = [findings] if writer.fits(findings) else list(batches(findings, share, 10**6))
    words = whole.words and max(whole.words // len(parts), 50)
    return [
        whole.model_copy(
            update={
                "findings": [f.id for f in part],
                "part": n,
                "parts": len(parts),
                "words": words,
            }
        )
        for n, part in enumerate(parts, 1)
    ]
