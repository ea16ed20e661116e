"""`evidence.md`: a report's quotes, every finding with its place, and what did not get in."""

from collections.abc import Iterable, Iterator

from oncourse.ledger.plan_state import PlanState
from oncourse.records.artifact import Accepted, stated
from oncourse.report.citations import place, quoted
from oncourse.report.drift_summary import drift_lines
from oncourse.report.layout import Layout
from oncourse.text.bounded import count, line
from oncourse.text.markdown import code_span, inline

_PLACES_NAMED = 10


def evidence_file(layout: Layout) -> Iterator[str]:
    """The file in Markdown, a paragraph at a time."""
    plan = layout.plan
    yield f"# Evidence: {layout.title}\n"
    if layout.quotes:
        yield "\n## Quotes\n"
    for mark, quote in layout.citations.labelled():
        yield f"\n{mark} {quoted(quote)}\n"
    cited = layout.citations.findings
    left_out = set(plan.draft.outline.left_out) - cited
    findings = plan.findings_for()
    parts: dict[str, Iterable[str]] = {
        "Findings that the report cites": (_told(each) for each in findings if each.id in cited),
        "Findings that the outline left out": (
            _told(each) for each in findings if each.id in left_out
        ),
        "Findings that the writer did not use": (
            _told(each) for each in findings if each.id not in cited and each.id not in left_out
        ),
        "Gaps": map(inline, plan.gaps),
        "What fell short": _shortfalls(plan),
        "Empty cells": layout.listing.empty_rows(),
        "Skipped sources": (inline(f"{uri}: {why}") for uri, why in plan.skipped.items()),
        "Partly read sources": (
            inline(f"{uri}: {'; '.join(parts)}") for uri, parts in plan.unread.items()
        ),
        "Assumed encodings": (inline(f"{uri}: {name}") for uri, name in plan.encodings.items()),
        "Identical copies": (inline(f"{uri}: of {first}") for uri, first in plan.copies.items()),
        "Drift": map(inline, drift_lines(plan)),
    }
    for heading, lines in parts.items():
        for number, text in enumerate(lines):
            yield f"- {text}\n" if number else f"\n## {heading}\n\n- {text}\n"


def _told(finding: Accepted) -> str:
    places = dict.fromkeys(
        inline(item)
        if isinstance(item, str)
        else code_span(item.call) or inline(item.uri) + place(item)
        for item in finding.evidence
    )
    named = list(places)[:_PLACES_NAMED]
    more = f"; and {len(places) - len(named):,} more" if len(places) > len(named) else ""
    return f"**{inline(finding.id)}** {inline(stated(finding))} ({'; '.join(named)}{more})"


def _shortfalls(plan: PlanState) -> Iterator[str]:
    lost: dict[str, None] = {}
    for number, (state, text) in enumerate(
        zip(plan.assessment, plan.goal.criteria, strict=False), 1
    ):
        if not state.met:
            lost |= dict.fromkeys(state.gaps)
            why = inline(line(state.why, 300).rstrip("."))
            yield f"Evidence is missing for criterion {number}, “{inline(text)}”: {why}."
    for entry in map(plan.entries.__getitem__, lost):
        if entry.status == "failed":
            how = f"failed after {count(entry.attempt, 'attempt')} ({inline(entry.failure)})"
        else:
            how = f"never ran, because {inline(entry.why)}"
        yield f"Subgoal {inline(entry.id)} {how}: {inline(line(entry.spec.task, 200))}"
