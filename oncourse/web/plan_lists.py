"""Lists a run's subgoals, attempts, checkpoints, notes and the versions of its goal."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import asdict, replace
from difflib import SequenceMatcher

from oncourse.ledger.ledger import Ledger
from oncourse.ledger.state import RunState
from oncourse.ledger.subgoal_record import SubgoalRecord
from oncourse.planner.states import subgoal_state
from oncourse.records import events as ev
from oncourse.records.errors import InputError
from oncourse.records.goal import Goal
from oncourse.records.record import Json
from oncourse.text.bounded import line
from oncourse.web.timeline import Cut, Leg, Timeline
from oncourse.web.window import Window

_EDGES = 200


def subgoals(ledger: Ledger, window: Window) -> Json:
    """The plan's own subgoals; or one, or its items; or those of any depth that a filter finds."""
    state = ledger.state
    entries: Iterable[SubgoalRecord] = state.plan.entries.values()
    if window.id is not None:
        entries = [entry_of(state, window.id)]
    elif window.subgoal is not None:
        entries = entry_of(state, window.subgoal).children
    elif not (window.status or window.search):
        entries = (entry for entry in entries if not entry.parent)
    if window.status:
        entries = (entry for entry in entries if _status(state, entry) == window.status)
    if window.search:
        entries = (entry for entry in entries if window.finds(entry.id, entry.spec.task))
    return window.of(list(entries), lambda entry: _subgoal(state, entry, window))


def entry_of(state: RunState, name: str) -> SubgoalRecord:
    if name not in state.plan.entries:
        raise InputError(f"This run has no subgoal {name[:200]!r}.")
    return state.plan.entries[name]


def _status(state: RunState, entry: SubgoalRecord) -> str:
    return "cancelled" if state.closed and entry.id in state.plan.unfinished else entry.status


def _subgoal(state: RunState, entry: SubgoalRecord, window: Window) -> Json:
    shown = subgoal_state(state, entry)
    names = ("id", "status", "serves", "executor", "attempts", "failure", "next")
    return {name: getattr(shown, name) for name in names} | {
        "task": window.text(shown.task),
        "done_when": window.text(shown.done_when),
        "item": shown.item and window.text(shown.item),
        "after": shown.after[:_EDGES] if window.id is None else shown.after,
        "parent": entry.parent and entry.parent.id,
        "items": dict(Counter(_status(state, child) for child in entry.children)),
        "findings": len(state.plan.findings_of(entry)),
    }


def attempts(ledger: Ledger, window: Window) -> Json:
    """Every leg; or one subgoal's attempts, each whole however often it paused."""
    legs = Timeline.of(ledger).legs
    if window.subgoal is None:
        return window.of(legs, asdict)
    whole: dict[int, Leg] = {}
    for leg in legs:
        if leg.subgoal == window.subgoal:
            whole[leg.attempt] = replace(leg, start=whole.get(leg.attempt, leg).start)
    return window.of(list(whole.values()), asdict)


def checkpoints(ledger: Ledger, window: Window) -> Json:
    """Each with the goal that a fork from it would get."""

    def shown(cut: Cut) -> Json:
        goal = cut.goal or ledger.state.plan.goals[0]
        return {
            "id": str(cut.step),
            "at": cut.at,
            "summary": window.text(cut.summary),
            "objective": line(goal.objective, 300),
            "has_latest_goal": goal == ledger.state.latest_goal,
        }

    cuts = Timeline.of(ledger).checkpoints
    if window.id is not None:
        cuts = [cut for cut in cuts if str(cut.step) == window.id]
    return window.of(cuts, shown)


def notes(ledger: Ledger, window: Window) -> Json:
    """A person's notes, oldest first. The last may still wait for the planner."""
    state = ledger.state
    waiting = [(each.text, True) for each in state.steering if isinstance(each, ev.Noted)]
    taken = [(text, False) for text in state.plan.notes]
    return window.of([*taken, *waiting], lambda each: {"text": each[0], "waits": each[1]})


def goals(ledger: Ledger, window: Window) -> Json:
    """Each version of the goal, as the lines that it keeps, drops and adds."""
    state = ledger.state
    made = {e.version: e for e in state.changes if isinstance(e, ev.GoalVersioned)}

    def version(index: int) -> Json:
        event = made.get(index + 1)
        lines = _difference(_version(state, max(index - 1, 0)), _version(state, index))
        at, why = (event.at, window.text(event.why)) if event else (state.started, "")
        return {"version": index + 1, "at": at, "why": why, "lines": lines}

    return window.of(range(state.plan.version), version)


def waiting_edit(state: RunState) -> Json | None:
    """What the edits that the planner has yet to take in will change."""
    edits = [each for each in state.steering if isinstance(each, ev.GoalEdited)]
    if state.ending or not edits:
        return None
    lines = _difference(_version(state, -1), state.editable_goal)
    return {"at": edits[-1].at, "why": line(edits[-1].why, 300), "lines": lines}


def _version(state: RunState, index: int) -> Goal:
    limits = {"budget": state.version_limits[index] or None}
    return state.plan.goals[index].model_copy(update=limits)


def _difference(before: Goal, after: Goal) -> list[list[str]]:
    old, new = before.markdown.splitlines(), after.markdown.splitlines()
    lines = []
    for what, a, b, c, d in SequenceMatcher(None, old, new).get_opcodes():
        lines += [["removed", text] for text in old[a:b] if what != "equal"]
        lines += [["same" if what == "equal" else "added", text] for text in new[c:d]]
    return lines
