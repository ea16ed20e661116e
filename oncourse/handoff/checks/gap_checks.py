"""The gate's check on gaps: what an attempt says that it looked for, and did not find."""

from collections import Counter
from collections.abc import Sequence

from oncourse.handoff.checks.gate_state import GateState
from oncourse.handoff.judges.lexical_judge import is_bare
from oncourse.records.case import Case, Verdict, gap_case
from oncourse.records.events import ToolCalled
from oncourse.records.record import canonical
from oncourse.text.bounded import count, line

_CALL_BYTES = 200
_CALLS_BYTES = 2_000
_NAMES_BYTES = 1_000


def found_nothing(state: GateState) -> bool:
    """Whether the attempt delivered no work. Findings count as work even if all are refused."""
    delivery = state.delivery
    work = state.accepted or delivery.changes or delivery.files or delivery.verified
    return not (work or delivery.artifact.findings)


def gap_cases(state: GateState) -> list[Case]:
    """A case for each new gap that code does not refuse."""
    artifact = state.delivery.artifact
    texts = [text.strip() for text in artifact.gaps if text.strip()]
    # The first release ignored `nothing_found` beside other work, so scripted verdict lists have no
    # entry for it.
    is_dropped = state.journal.ledger.state.plan.setup.listed_judge
    # A model may write "None" in `nothing_found`, only to fill the field.
    if not (found_nothing(state) or is_dropped or is_bare(nothing := artifact.nothing_found or "")):
        texts.append(nothing.strip())
    texts = [text for text in dict.fromkeys(texts) if text not in state.earlier_gaps]
    search, cases = search_made(state) if texts else "", []
    for text in texts:
        if not search:
            state.refuse("gap", text, Verdict(False, "no_evidence", "this attempt made no search"))
        elif is_bare(text):
            state.refuse("gap", text, Verdict(False, "off_goal", "it does not name its subject"))
        else:
            cases.append(gap_case(state.goal, state.subgoal, text, search))
    return cases


def record_gaps(state: GateState, cases: Sequence[Case], verdicts: Sequence[Verdict]) -> None:
    for case, verdict in zip(cases, verdicts, strict=True):
        if verdict.ok:
            state.result.gaps.append(case.text)
        else:
            state.refuse("gap", case.text, verdict)


def search_made(state: GateState) -> str:
    """What the attempt searched for and read, as the ledger has it, or "" if it called no tool."""
    calls = state.journal.ledger.under(f"tool:{state.journal.name}:", ToolCalled)
    if not calls:
        return ""
    results = Counter(reading.call.key for reading in state.readings if not reading.plain)
    made = dict.fromkeys(_call_with_outcome(call, results[call.key]) for call in calls)
    names = dict.fromkeys(reading.source.uri for reading in state.readings)
    return (
        f"It made {count(len(calls), 'tool call')} and read: "
        f"{line(', '.join(names), _NAMES_BYTES) or 'nothing'}. "
        f"The calls: {line('; '.join(made), _CALLS_BYTES)}"
    )


def _call_with_outcome(call: ToolCalled, results: int) -> str:
    said = f"{call.tool}({line(canonical(call.input), _CALL_BYTES)})"
    if call.status != "ok":
        return f"{said} failed"
    return f"{said} gave {count(results, 'text')}" if results else said
