"""Derives lessons from a run's events, with no model: which tools failed, and what worked."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from oncourse.ledger.ledger import Ledger
from oncourse.ledger.plan_state import PlanState
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.records.artifact import Citation
from oncourse.records.case import Case, CaseKind
from oncourse.records.events import ToolCalled
from oncourse.records.record import canonical
from oncourse.text.bounded import line

# One batch for a model judge.
_MOST = 12
_NAMED = 3
NOTE = "This is a lesson about work that is over, to be shown to later runs."

# The tools that succeeded, by subgoal and attempt.
_Used = dict[tuple[str | None, int | None], set[str]]


class Lesson(NamedTuple):
    """A lesson not yet judged, with its `case`. A later one with the same key replaces it."""

    key: str
    claim: str
    detail: str
    case: Case


def draw(ledger: Ledger) -> tuple[list[Lesson], list[str]]:
    """A run's lessons, and the keys of the tool lessons that it disproves by having no failure."""
    plan = ledger.state.plan
    calls: dict[str, list[ToolCalled]] = defaultdict(list)
    used: _Used = defaultdict(set)
    for call in ledger.store.events(ledger.run_id, kinds=["tool_call"]):
        assert isinstance(call, ToolCalled)
        if not call.subgoal:
            continue  # Lessons are for executors, and a user's step made this call.
        # Skip refused actions, whose text must not be kept, and cancelled work, which is unwanted.
        if call.status != "refused" and plan.entries[call.subgoal].status != "cancelled":
            calls[call.tool].append(call)
        if call.status == "ok":
            used[call.subgoal, call.attempt].add(call.tool)
    broken = {tool: each for tool, each in calls.items() if any(c.status != "ok" for c in each)}
    tops = [entry for entry in plan.entries.values() if not entry.parent]
    kinds = (
        (_of_tool(plan, broken[tool]) for tool in sorted(broken)),
        (_of_failure(plan, entry) for entry in tops if entry.status == "failed"),
        _of_successes(plan, tops, used),
    )
    drafts = islice(filter(None, chain.from_iterable(zip_longest(*kinds))), _MOST)
    return list(drafts), [f"tool:{tool}" for tool in calls if tool not in broken]


def _of_tool(plan: PlanState, calls: Sequence[ToolCalled]) -> Lesson:
    failed = [call for call in calls if call.status == "failed"]
    ((kind, _),) = Counter(call.error_type for call in failed).most_common(1)
    call = next(call for call in failed if call.error_type == kind)
    entry = plan.entries[call.subgoal or ""]
    often = "every call" if len(failed) == len(calls) else "some calls"
    error = line((kind or "an error").rpartition(":")[2].rpartition(".")[2], 60)
    claim = f"The tool {call.tool} failed on {often}, with {error}, in work on: {_task(entry)}"
    detail = f"{call.tool}({line(canonical(call.input), 120)}): {line(call.failure or '', 200)}"
    return _draft(plan, entry, "blocker", f"tool:{call.tool}", claim, detail)


def _of_failure(plan: PlanState, entry: SubgoalRecord) -> Lesson:
    why = line(next(filter(None, (e.failure for e in entry.children or [entry])), "failed"), 200)
    claim = f"This failed ({why}): {_task(entry)}"
    return _draft(plan, entry, "blocker", f"task:{_task(entry)}", claim)


def _of_successes(plan: PlanState, tops: Sequence[SubgoalRecord], used: _Used) -> Iterator[Lesson]:
    for entry in sorted(tops, key=lambda entry: -len(plan.findings_of(entry))):
        if entry.status != "done" or not (findings := plan.findings_of(entry)):
            continue
        parts = [each for each in entry.children or [entry] if each.status == "done"]
        tools = sorted({tool for each in parts for tool in used[each.id, each.attempt]})
        quotes = (q for each in findings for q in each.evidence if isinstance(q, Citation))
        best = sorted(uri for uri, _ in Counter(q.uri for q in quotes).most_common(_NAMED))
        how = f" with {', '.join(tools[: 2 * _NAMED])}" if tools else ""
        where = f", from {line(', '.join(best), 200)}" if best and not entry.children else ""
        claim = f"This worked{how}{where}: {_task(entry)}"
        yield _draft(plan, entry, "proposal", f"task:{_task(entry)}", claim)


def _draft(
    plan: PlanState, entry: SubgoalRecord, kind: CaseKind, key: str, claim: str, detail: str = ""
) -> Lesson:
    text = f"{claim}\n{detail}".strip()
    case = Case(kind=kind, goal=plan.goal, subgoal=plan.subgoal(entry), text=text, note=NOTE)
    return Lesson(key, claim, detail, case)


def _task(entry: SubgoalRecord) -> str:
    return line(entry.spec.task, 200)
