"""Exports a run's work in each format. An unfinished run exports what it has."""

import json
from collections.abc import Callable, Iterator

from oncourse.ledger.ledger import Ledger
from oncourse.ledger.plan_state import PlanState
from oncourse.records.errors import InputError
from oncourse.report.citations import place
from oncourse.report.spreadsheet import BOM, as_csv
from oncourse.report.table import table_csv
from oncourse.views.bibliography import bibliography
from oncourse.views.report_notes import report_with_notes
from oncourse.views.report_page import report_page
from oncourse.views.report_word import word_file


def exported(ledger: Ledger, form: str) -> bytes:
    """The run as a file: "md", "html", "docx", "bib", "csv", "jsonl" or "table"."""
    if form == "docx":
        return word_file(ledger)  # It holds the lock only while it reads.
    with ledger.store.lock:
        ledger.refresh()
        return _FORMS[form](ledger).encode(errors="replace")


def _table(ledger: Ledger) -> str:
    if not ledger.state.plan.goal.columns:
        raise InputError(
            f"Run {ledger.run_id} has no table, since its goal has no `columns`. "
            "Use --format csv for its findings."
        )
    return table_csv(ledger.state.plan)


def _jsonl(ledger: Ledger) -> str:
    plan = ledger.state.plan
    records = (
        {
            "id": finding.id,
            "subgoal": finding.subgoal,
            "item": plan.entries[finding.subgoal].spec.item,
            "claim": finding.claim,
            "fields": finding.fields,
            "cites": [item for item in finding.evidence if isinstance(item, str)],
            "evidence": [
                quote.model_dump(mode="json", exclude={"stored", "start", "link"})
                for quote in plan.quotes_under(finding.evidence)
            ],
        }
        for finding in plan.findings_for()
    )
    # As ASCII, since many readers also end a line at U+2028.
    return "".join(json.dumps(record) + "\n" for record in records)


def _csv(ledger: Ledger) -> str:
    return BOM + as_csv(_rows(ledger.state.plan))


def _rows(plan: PlanState) -> Iterator[list[str]]:
    yield ["id", "subgoal", "item", "claim", "cells", "cites", "sources", "quotes"]
    for finding in plan.findings_for():
        quotes = [item for item in finding.evidence if not isinstance(item, str)]
        yield [
            finding.id,
            finding.subgoal,
            plan.entries[finding.subgoal].spec.item or "",
            finding.claim,
            "\n".join(f"{name}: {value}" for name, value in finding.fields.items()),
            "\n".join(item for item in finding.evidence if isinstance(item, str)),
            "\n".join(quote.uri + place(quote) for quote in quotes),
            "\n".join(" ".join(quote.text.split()) for quote in quotes),
        ]


_FORMS: dict[str, Callable[[Ledger], str]] = {
    "md": report_with_notes,
    "html": report_page,
    "bib": bibliography,
    "csv": _csv,
    "jsonl": _jsonl,
    "table": _table,
}
