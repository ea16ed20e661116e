"""A run's pauses for the page: those that are open, and what became of one that is not."""

from oncourse.ledger.ledger import Ledger
from oncourse.ledger.state import RunState
from oncourse.records import events as ev
from oncourse.records.budget import changed
from oncourse.records.record import Json, canonical
from oncourse.text.bounded import clip, line, size
from oncourse.views.next_command import PAUSE_SHOWN, advice
from oncourse.web.window import Window


def open_in_order(state: RunState) -> list[ev.Paused]:
    """Pauses that need a person come before timers, of which there may be thousands."""
    waiting = [] if state.ending else state.pauses.values()
    return sorted(waiting, key=lambda paused: paused.pause.until is not None)


def pauses(ledger: Ledger, window: Window) -> Json:
    """The open pauses; or one by its id, open or not."""
    state = ledger.state
    if window.id is None:
        found = open_in_order(state)
    else:
        found = [state.raised[window.id]] if window.id in state.raised else []
    return window.of(found, lambda paused: _pause(ledger, paused))


def _pause(ledger: Ledger, paused: ev.Paused) -> Json:
    """A pause for the page. Approval covers what is shown, so over-long arguments are omitted."""
    state, pause = ledger.state, paused.pause.model_dump(mode="json")
    cut = size(canonical(pause["arguments"])) > PAUSE_SHOWN
    arguments, message = None if cut else pause["arguments"], clip(pause["message"], PAUSE_SHOWN)
    answer = state.answers.get(paused.pause.id)
    return pause | {
        "message": message,
        "arguments": arguments,
        # As text too, since JavaScript would round a long number.
        "call": [(name, _as_text(value)) for name, value in (arguments or {}).items()],
        "cut": cut or message != pause["message"],
        "advice": advice(ledger, paused.pause),
        "event": paused.id,
        "at": paused.at,
        "open": paused.pause.id in state.pauses and not state.ending,
        "answer": answer and {"by": answer.by, "text": _said(paused, answer)},
    }


def _said(paused: ev.Paused, answer: ev.Answered) -> str:
    if paused.pause.kind == "budget" and answer.by == "person":
        return str(changed(None, answer.value) or "unlimited")
    return line(_as_text(answer.value), 300)


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else canonical(value)
