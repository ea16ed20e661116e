"""Paginated lists of a run's contents. Call these with the store's lock held."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict
from difflib import SequenceMatcher
from itertools import islice
from typing import Any, TypeVar

from pydantic import Field

from oncourse.ledger.ledger import Ledger
from oncourse.ledger.state import RunState
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.planner.states import subgoal_state
from oncourse.records import events as ev
from oncourse.records.artifact import Accepted, Quote, Rejected, stated
from oncourse.records.errors import InputError
from oncourse.records.record import Json
from oncourse.text.bounded import clip
from oncourse.views.transcript import headline
from oncourse.web.actions import Sent
from oncourse.web.timeline import Timeline

T = TypeVar("T")

_TEXT = 2_000
_EVIDENCE = 10
_EDGES = 200


class Window(Sent, extra="ignore"):
    """Which items of a list. With no `offset`, the first; with a negative one, the last."""

    offset: int = Field(default=0, ge=-(10**9), le=10**9)
    limit: int = Field(default=50, ge=1, le=200)
    id: str | None = None
    subgoal: str | None = None
    attempt: int | None = None
    status: str | None = None
    search: str = Field(default="", max_length=200)

    def of(self, items: Sequence[T], shown: Callable[[T], Any]) -> Json:
        start = max(len(items) + self.offset, 0) if self.offset < 0 else self.offset
        chosen = [shown(item) for item in items[start : start + self.limit]]
        return {"items": chosen, "offset": start, "total": len(items)}

    def finds(self, *texts: str) -> bool:
        return not self.search or any(self.search.casefold() in text.casefold() for text in texts)


def subgoals(ledger: Ledger, window: Window) -> Json:
    """The plan's own subgoals; or one, or its items; or those of any depth that a filter finds."""
    state = ledger.state
    entries: Iterable[SubgoalRecord] = state.plan.entries.values()
    if window.id is not None:
        entries = [_entry(state, window.id)]
    elif window.subgoal is not None:
        entries = _entry(state, window.subgoal).children
    elif not (window.status or window.search):
        entries = (entry for entry in entries if not entry.parent)
    if window.status:
        entries = (entry for entry in entries if _status(state, entry) == window.status)
    if window.search:
        entries = (entry for entry in entries if window.finds(entry.id, entry.spec.task))
    return window.of(list(entries), lambda entry: _subgoal(state, entry))


def _entry(state: RunState, name: str) -> SubgoalRecord:
    if name not in state.plan.entries:
        raise InputError(f"This run has no subgoal {name[:200]!r}.")
    return state.plan.entries[name]


def _status(state: RunState, entry: SubgoalRecord) -> str:
    return "cancelled" if state.closed and entry.id in state.plan.unfinished else entry.status


def _subgoal(state: RunState, entry: SubgoalRecord) -> Json:
    shown = subgoal_state(state, entry)
    names = ("id", "status", "serves", "executor", "attempts", "failure", "next")
    return {name: getattr(shown, name) for name in names} | {
        "task": clip(shown.task, _TEXT),
        "done_when": clip(shown.done_when, _TEXT),
        "item": shown.item and clip(shown.item, _TEXT),
        "after": shown.after[:_EDGES],
        "parent": entry.parent and entry.parent.id,
        "items": dict(Counter(_status(state, child) for child in entry.children)),
        "findings": len(state.plan.findings_of(entry)),
    }


def attempts(ledger: Ledger, window: Window) -> Json:
    legs = Timeline.of(ledger).legs
    if window.subgoal is not None:
        legs = [leg for leg in legs if leg.subgoal == window.subgoal]
    return window.of(legs, asdict)


def checkpoints(ledger: Ledger, window: Window) -> Json:
    return window.of(
        Timeline.of(ledger).checkpoints,
        lambda each: {"id": str(each[0]), "at": each[1], "summary": clip(each[2], _TEXT)},
    )


def findings(ledger: Ledger, window: Window) -> Json:
    plan = ledger.state.plan
    found: Iterable[Accepted] = plan.findings.values()
    if window.subgoal is not None:
        found = plan.findings_of(_entry(ledger.state, window.subgoal))
    if window.id is not None:
        found = [plan.findings[window.id]] if window.id in plan.findings else []
    if window.search:
        found = (each for each in found if window.finds(each.id, stated(each)))
    return window.of(list(found), _claim)


def rejected(ledger: Ledger, window: Window) -> Json:
    found: Iterable[Rejected] = ledger.state.plan.rejected
    if window.subgoal is not None:
        entry = _entry(ledger.state, window.subgoal)
        names = {each.id for each in (entry, *entry.children)}
        found = (each for each in found if each.subgoal in names)
    return window.of([e for e in found if window.finds(e.claim, e.reason, e.why)], _claim)


def _claim(claim: Accepted | Rejected) -> Json:
    shown = claim.model_dump(mode="json", exclude={"evidence"})
    for texts in (shown, shown.get("fields", {})):
        texts |= {name: clip(t, _TEXT) for name, t in texts.items() if isinstance(t, str)}
    evidence = [e if isinstance(e, str) else quoted(e) for e in claim.evidence[:_EVIDENCE]]
    return shown | {"evidence": evidence, "more_evidence": len(claim.evidence[_EVIDENCE:])}


def quoted(quote: Quote) -> Json:
    """With its `length` in the source, since its text may be cut."""
    texts = {k: clip(v, _TEXT) for k, v in vars(quote).items() if isinstance(v, str)}
    return vars(quote) | texts | {"length": len(quote.text)}


def events(ledger: Ledger, window: Window) -> Json:
    store, run = ledger.store, ledger.run_id
    if window.subgoal is not None:
        # A reservation says nothing that its model call does not.
        found = (e for e in store.events(run, subgoal=window.subgoal) if e.kind != "reserved")
        return window.of([e for e in found if window.attempt in (None, e.attempt)], event_line)
    # Ids count from 1 with no gap, so the window is found without reading what is before it.
    page = window.of(range(ledger.state.position), int)
    chosen = islice(store.events(run, after=page["offset"]), len(page["items"]))
    return page | {"items": list(map(event_line, chosen))}


def event_line(event: ev.Event) -> Json:
    names = ("id", "at", "kind", "subgoal", "attempt")
    return {name: getattr(event, name) for name in names} | {
        "headline": headline(event),
        "checkpoint": str(event.step) if isinstance(event, ev.Stepped) else None,
    }


def goals(ledger: Ledger, window: Window) -> Json:
    """Each version of the goal, as the lines that it keeps, drops and adds."""
    state = ledger.state
    made = {e.version: e for e in state.changes if isinstance(e, ev.GoalVersioned)}

    def document(index: int) -> list[str]:
        limits = {"budget": state.version_limits[index] or None}
        return state.plan.goals[index].model_copy(update=limits).markdown.splitlines()

    def version(index: int) -> Json:
        event = made.get(index + 1)
        old, new = document(max(index - 1, 0)), document(index)
        lines = []
        for what, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes():
            lines += [["removed", text] for text in old[a:b] if what != "equal"]
            lines += [["same" if what == "equal" else "added", text] for text in new[c:d]]
        at, why = (event.at, clip(event.why, _TEXT)) if event else (state.started, "")
        return {"version": index + 1, "at": at, "why": why, "lines": lines}

    return window.of(range(state.plan.version), version)


LISTS = {
    each.__name__: each
    for each in (subgoals, attempts, findings, rejected, events, checkpoints, goals)
}
