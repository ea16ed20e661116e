"""Ends pauses that are due, and notifies the user of new ones."""

import asyncio
from collections.abc import Callable
from typing import Any

from oncourse.ledger.batch_state import NEXT_CHECK
from oncourse.ledger.ledger import Ledger
from oncourse.records.awake import awake_timeout
from oncourse.records.errors import describe
from oncourse.records.events import Answered, Answerer, Notified
from oncourse.records.pause import Pause
from oncourse.system.commands import run_shell
from oncourse.system.threads import call_user
from oncourse.text.bounded import line

OnPause = str | Callable[[Pause], Any]

_TELL_SECONDS = 60


def answer(ledger: Ledger, pause: Pause, by: Answerer, value: Any = None) -> None:
    """End a pause. The event's key makes this happen only once, even across processes."""
    key = f"answer:{pause.id}"
    ledger.append(Answered(key=key, subgoal=pause.subgoal, pause=pause.id, value=value, by=by))


def open_pauses(ledger: Ledger) -> list[Pause]:
    with ledger.store.lock:
        state = ledger.refresh()
        return [] if state.ending else [paused.pause for paused in state.pauses.values()]


def can_go_on(ledger: Ledger) -> bool:
    """Whether resuming the run would make progress, without overriding a user's pause."""
    with ledger.store.lock:
        state, now = ledger.refresh(), ledger.clock.now()
        if state.ending or any(paused.holds == "run" for paused in state.holds()):
            return False
        timers = (paused.pause.until for paused in state.pauses.values())
        return not state.idle or state.has_new_input or any(t and t <= now for t in timers)


def can_be_served(ledger: Ledger) -> bool:
    """Whether a server or a worker should go on with it. Only its caller has a run's context."""
    return can_go_on(ledger) and not ledger.state.plan.setup.needs_context


def end_due_pauses(ledger: Ledger) -> None:
    """End the timers that have run out, and a budget pause whose budget has been changed."""
    now = ledger.clock.now()
    for pause in open_pauses(ledger):
        if pause.until and pause.until <= now:
            answer(ledger, pause, "clock")
        elif pause.budget and pause.budget != ledger.state.budget:
            answer(ledger, pause, "budget")


class PauseNotifier:
    """Runs the `on_pause` command or function once for each pause."""

    def __init__(self, ledger: Ledger, on_pause: OnPause | None) -> None:
        self._ledger, self._on_pause = ledger, on_pause
        self._telling = asyncio.Lock()

    async def tell(self) -> None:
        if self._on_pause is None:
            return
        async with self._telling:
            state = self._ledger.state
            for pause in open_pauses(self._ledger):
                # One may be answered while the notifications before it are being sent.
                is_new = pause.id in state.pauses and pause.id not in state.notified
                if is_new and state.raised[pause.id].subject != NEXT_CHECK:
                    self._ledger.check_lease()
                    error = await self._tell(self._on_pause, pause)
                    self._ledger.append(Notified(pause=pause.id, error=error))

    async def _tell(self, on_pause: OnPause, pause: Pause) -> str | None:
        """Run the hook, and return any error. That is recorded, and must not stop the run."""
        try:
            async with awake_timeout(_TELL_SECONDS):
                if not isinstance(on_pause, str):
                    await call_user(on_pause, pause)
                    return None
                # In the environment and on standard input, so that no text becomes a command.
                home = self._ledger.store.address
                about = {
                    "ONCOURSE_HOME": str(home),
                    "ONCOURSE_RUN": self._ledger.run_id,
                    "ONCOURSE_PAUSE": pause.id,
                    "ONCOURSE_PAUSE_KIND": pause.kind,
                    "ONCOURSE_PAUSE_MESSAGE": line(pause.message.replace("\0", ""), 4_000),
                }
                if password := home.secrets.get("password"):
                    about["PGPASSWORD"] = password
                status, output = await run_shell(on_pause, stdin=pause.model_dump_json(), env=about)
        except Exception as error:
            return describe(error)
        return f"exit status {status}: {line(output, 300)}" if status else None
