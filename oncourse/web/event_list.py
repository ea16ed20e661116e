"""Lists a run's events: all of them, one attempt's, or those that a filter finds."""

from collections.abc import Callable
from itertools import islice
from typing import NamedTuple
from weakref import WeakKeyDictionary

from oncourse.ledger.ledger import Ledger
from oncourse.records import events as ev
from oncourse.records.errors import InputError
from oncourse.records.record import Json
from oncourse.views.transcript import headline
from oncourse.web.window import Window


def _is_error(event: ev.Event) -> bool:
    match event:
        case ev.ModelCalled() | ev.ToolCalled():
            return event.status not in ("ok", "paused")
        case ev.AttemptEnded():
            return event.status != "done"
        case ev.Notified():
            return event.error is not None
        case ev.Paused():
            # The run pauses for a person when its planner, judge or writer fails.
            return event.pause.kind == "user" and event.holds != "run"
    return isinstance(event, ev.ModelFailed | ev.GoalFileRefused)


_KINDS: dict[str, Callable[[ev.Event], bool]] = {
    "errors": _is_error,
    "models": lambda event: isinstance(event, ev.ModelCalled | ev.ModelFailed),
    "tools": lambda event: isinstance(event, ev.ToolCalled | ev.Intended),
    "people": lambda event: isinstance(event, ev.Paused | ev.Answered | ev.Noted | ev.GoalEdited),
}


class _Line(NamedTuple):
    """What the filters need of an event. `words` are those of its line in the log."""

    id: int
    kinds: tuple[str, ...]
    words: str


# Kept once a run is filtered, since each key that is typed makes another search.
_lines: "WeakKeyDictionary[Ledger, list[_Line]]" = WeakKeyDictionary()


def events(ledger: Ledger, window: Window) -> Json:
    store, run = ledger.store, ledger.run_id
    if window.subgoal is not None:
        # A reservation says nothing that its model call does not.
        found = (e for e in store.events(run, subgoal=window.subgoal) if e.kind != "reserved")
        return window.of([e for e in found if window.attempt in (None, e.attempt)], event_line)
    if window.kind is not None or window.search:
        page = window.of(_matching(ledger, window), lambda number: store.event(run, number))
        return page | {"items": list(map(event_line, page["items"]))}
    # Ids count from 1 with no gap, so the window is found without reading what is before it.
    page = window.of(range(ledger.state.position), int)
    chosen = islice(store.events(run, after=page["offset"]), len(page["items"]))
    return page | {"items": list(map(event_line, chosen))}


def _matching(ledger: Ledger, window: Window) -> list[int]:
    if window.kind not in (None, *_KINDS):
        raise InputError(f"`kind` is one of {', '.join(_KINDS)}.")
    lines = _lines.setdefault(ledger, [])
    lines += map(_line, ledger.store.events(ledger.run_id, after=len(lines)))
    of_kind = (each for each in lines if window.kind is None or window.kind in each.kinds)
    return [each.id for each in of_kind if window.finds(each.words)]


def _line(event: ev.Event) -> _Line:
    kinds = tuple(name for name, covers in _KINDS.items() if covers(event))
    words = f"{event.kind.replace('_', ' ')} {event.subgoal or ''} {headline(event)}"
    return _Line(event.id, kinds, words)


def event_line(event: ev.Event) -> Json:
    names = ("id", "at", "kind", "subgoal", "attempt")
    return {name: getattr(event, name) for name in names} | {
        "headline": headline(event),
        "is_error": _is_error(event),
        "checkpoint": str(event.step) if isinstance(event, ev.Stepped) else None,
    }
