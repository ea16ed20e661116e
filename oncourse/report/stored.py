"""Reading a stored report, with the quote that each of its marks stands for."""

import json
import re

from oncourse.ledger.ledger import Ledger
from oncourse.ledger.plan_state import PlanState
from oncourse.records.artifact import Citation
from oncourse.records.draft import CheckedText
from oncourse.report.citations import quoted
from oncourse.report.labels import Labels
from oncourse.report.layout import Layout
from oncourse.report.tagging import TaggedMark, TaggedText, without_references

_ENTRY = re.compile(r"^\[(\d+)\] (.*\n> .*)$", re.MULTILINE)


def report_so_far(ledger: Ledger) -> str:
    """The run's report, or until it has one, its accepted work laid out as one."""
    plan = ledger.state.plan
    return (
        ledger.text(plan.ending.output)
        if plan.ending
        else "".join(Layout(plan, Labels(), final=False).pieces)
    )


def body_and_quotes(ledger: Ledger) -> tuple[str, dict[int, Citation]]:
    """The same without its references, and the quote that each number stands for."""
    plan = ledger.state.plan
    if not plan.ending:
        layout = Layout(plan, Labels(), final=False)
        report, quotes = "".join(layout.pieces), layout.quotes
    elif plan.ending.quotes:
        report = ledger.text(plan.ending.numbered or plan.ending.output)
        quotes = [Citation(**each) for each in json.loads(ledger.text(plan.ending.quotes))]
    else:
        return _of_format_1(plan, ledger.text(plan.ending.output))
    return without_references(report) if quotes else report, dict(enumerate(quotes, 1))


def tagged_report(ledger: Ledger) -> TaggedText:
    """The same for the page. Until there is a report, it has the sections that are written."""
    plan = ledger.state.plan
    if not plan.ending:
        names = plan.draft.written if plan.draft.revision == plan.revision else []
        sections = [CheckedText.model_validate_json(ledger.text(name)) for name in names]
        return Layout(plan, Labels(), sections=sections, final=False, tags=True).tagged()
    if plan.ending.tagged:
        return TaggedText.model_validate_json(ledger.text(plan.ending.tagged))
    body, quotes = body_and_quotes(ledger)
    marks = [TaggedMark(label=str(number), quotes=(quote,)) for number, quote in quotes.items()]
    return TaggedText(markdown=body, marks=marks)


def _of_format_1(plan: PlanState, report: str) -> tuple[str, dict[int, Citation]]:
    """It ends with a list of its quotes, each of which is a whole quote of a finding."""
    body, _, listed = report.partition("\n## Sources\n")
    known = {quoted(quote, by_line=True): quote for quote in plan.quotes_under(plan.findings)}
    entries = _ENTRY.findall(listed)
    if not all(entry in known for _, entry in entries):
        return report, {}
    return body, {int(number): known[entry] for number, entry in entries}
