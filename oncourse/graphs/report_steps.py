"""The steps that make the report: outline, review, write each section, then assemble it."""

import json
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from typing import Any

from oncourse.graphs.context import Decision, StepContext
from oncourse.journal.journal import StuckError
from oncourse.journal.role_calls import call_role
from oncourse.ledger.ledger import Ledger
from oncourse.ledger.plan_state import PlanState
from oncourse.planner.view import VIEW_BYTES, build_view, details_of
from oncourse.records import events as ev
from oncourse.records.artifact import Rejected
from oncourse.records.brief import View, with_details
from oncourse.records.draft import CheckedText, FilledOutput, Outline
from oncourse.report import outlining
from oncourse.report.citations import Citations
from oncourse.report.evidence_file import evidence_file
from oncourse.report.labels import Labels, report_language, translated
from oncourse.report.layout import Layout
from oncourse.report.material import Material
from oncourse.report.output.filling import OutputFiller
from oncourse.report.own_writer import checked_report
from oncourse.report.pinpoints import Pinpoints
from oncourse.report.text_checker import TextChecker
from oncourse.report.writer import Writer, written_so_far
from oncourse.system.secrets import as_stored
from oncourse.text.bounded import count

_FEW_QUOTES = 9


def _writer(step: StepContext) -> Writer | None:
    model = step.run.roles.writer
    return Writer(model, step.run.ledger, step.journal, step.plan, step.rule) if model else None


async def outline_report(step: StepContext) -> Decision:
    writer = _writer(step)
    outline = await outlining.outline(writer) if writer else Outline()
    said = f"outlined {count(len(outline.sections), 'section')}"
    if outline.left_out:
        said += f", leaving out {count(len(outline.left_out), 'finding')}"
    return Decision([ev.Outlined(outline=outline)], said)


async def review_outline(step: StepContext) -> Decision:
    writer = _writer(step)
    work, notes = await outlining.review(writer) if writer else ([], [])
    said = f"reviewed the outline, and asked for {count(len(work), 'follow-up')}"
    return Decision([ev.OutlineReviewed(work=work, notes=notes)], said)


async def write_section(step: StepContext) -> Decision:
    ledger, draft, writer = step.run.ledger, step.plan.draft, _writer(step)
    number = len(draft.written)
    text, rejected = await writer.section(number) if writer else (CheckedText(), [])
    output = ledger.put_json(text.model_dump_json(exclude_defaults=True))
    said = f"wrote section {number + 1} of {len(draft.outline.sections)}"
    if rejected:
        said += f", and left out {count(len(rejected), 'statement')}"
    return Decision([ev.SectionWritten(output=output, rejected=rejected)], said)


async def report(step: StepContext) -> Decision:
    plan, ledger, writer = step.plan, step.run.ledger, _writer(step)
    opening, sections, rejected = await _text(step, writer)
    filled, refused_values = await _output(step, writer)
    review = await step.run.memory.review(step.journal)
    # As of the step's start, so that a receipt that comes late does not change a replay.
    uncertain = ledger.uncertain_effects(step.pending.position)
    lay_out = partial(
        Layout,
        plan,
        opening=opening,
        sections=sections,
        review=review,
        uncertain=uncertain,
        unfilled=filled.missing if filled else (),
    )
    style = Pinpoints if _is_long(plan, opening, sections) else Citations
    layout = lay_out(
        Labels(report_language(plan, opening.language if opening else "")), style=style
    )
    if writer and opening and (labels := await translated(writer, opening.language, layout.labels)):
        layout = lay_out(labels, style=style)
    # On the HTML page each citation opens its quote, so that version numbers every quote.
    numbered = layout if style is Citations else lay_out(layout.labels)
    quotes = [each.model_dump(mode="json", exclude_defaults=True) for each in numbered.quotes]
    tagged = lay_out(layout.labels, style=style, tags=True).tagged() if opening else None
    ended = ev.Ended(
        status="completed" if layout.complete else "incomplete",
        output=_put(ledger, layout.pieces),
        numbered=None if numbered is layout else _put(ledger, numbered.pieces),
        evidence=_put(ledger, evidence_file(layout)),
        quotes=ledger.put_json(json.dumps(quotes)),
        result=ledger.put_json(filled.model_dump_json()) if filled else None,
        rejected=[*rejected, *refused_values],
        tagged=ledger.put_json(tagged.model_dump_json(exclude_defaults=True)) if tagged else None,
    )
    return Decision([ended], f"ended {ended.status}", review)


async def _text(
    step: StepContext, writer: Writer | None
) -> tuple[CheckedText | None, list[CheckedText], list[Rejected]]:
    """The opening, the sections, and what this step left out of them."""
    plan, ledger = step.plan, step.run.ledger
    if function := step.run.roles.own_writer:
        markdown = await _own_markdown(step, function)
        material = Material(plan, plan.findings_for(), ledger.text)
        return await checked_report(markdown, TextChecker(plan, step.journal, step.rule, material))
    if not writer:
        return None, [], []
    opening, rejected = await writer.opening()
    return opening, written_so_far(ledger, plan), rejected


async def _own_markdown(step: StepContext, function: Callable[[View], Any]) -> str:
    """What the user's writer returns. It is recorded, but a fork may have another writer."""
    ledger, journal = step.run.ledger, step.journal

    async def write() -> str:
        view = with_details(build_view(step.plan, [], VIEW_BYTES), details_of(ledger))
        if not isinstance(markdown := await call_role(journal, function, view), str):
            raise StuckError(f"it returned {type(markdown).__name__}, not Markdown as text")
        return markdown

    name = f"markdown.{ledger.state.fork.id if ledger.state.fork else 0}.{step.plan.revision}"
    return str(await journal.pause_on_failure("writer", name, lambda _: journal.once(name, write)))


async def _output(
    step: StepContext, writer: Writer | None
) -> tuple[FilledOutput | None, list[Rejected]]:
    model = step.run.roles.output
    return await OutputFiller(writer, model).fill() if writer and model else (None, [])


def _is_long(plan: PlanState, opening: CheckedText | None, sections: Sequence[CheckedText]) -> bool:
    """Whether a model wrote a document with too many quotes to give each a number."""
    sentences = (each for text in (opening, *sections) if text for each in text.sentences)
    quotes = {mark.quote for each in sentences for mark in each.marks}
    return plan.draft.outline.by_model and len(quotes) > _FEW_QUOTES


def _put(ledger: Ledger, pieces: Iterable[str]) -> str:
    """Store text, encoded piece by piece: one emoji would make a joined string 4 times larger."""
    return ledger.put(b"".join(map(as_stored, pieces)))
