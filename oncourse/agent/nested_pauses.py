"""Passes pauses between a run and one nested in it: limits go down, and questions come up."""

from contextlib import suppress
from itertools import count
from typing import Any

from oncourse.handoff.inheritance import inherited, with_outer
from oncourse.journal.attempt import Attempt
from oncourse.journal.journal import Parked, Stopped, pause_id
from oncourse.ledger.ledger import Ledger
from oncourse.models.batch_calls import wait_for_batch
from oncourse.records.errors import InputError
from oncourse.records.goal import Goal
from oncourse.records.pause import Pause, checked_answer
from oncourse.records.usage import Usage
from oncourse.runtime import pause_watch
from oncourse.runtime.limits import check_limits

_OUTER = "the outer run"
_HELD = {"message": "It waits for the outer run.", "subject": _OUTER}


class OuterRun:
    """The outer run, as the nested run of one `attempt` sees it. `name` is its executor's."""

    def __init__(self, attempt: Attempt, name: str) -> None:
        self._attempt, self._name = attempt, name
        self._edit = attempt.ledger.state.latest_edit
        plan = attempt.ledger.state.plan
        entry = plan.entries[str(attempt.subgoal)]
        self.files = with_outer(attempt.ledger, inherited(plan, entry))

    def latest_goal(self) -> Goal:
        """Its goal, even if its planner has yet to take it in. A later edit is a `hold`."""
        with self._attempt.ledger.store.lock:
            state = self._attempt.ledger.refresh()
            self._edit = state.latest_edit
            return state.latest_goal

    def hold(self) -> dict[str, Any] | None:
        try:
            self._attempt.proceed()
        except (Parked, Stopped):
            return _HELD  # The nested run stops in good order, and `raise_pauses` raises again.
        return _HELD if self._attempt.ledger.state.latest_edit != self._edit else None

    def shortfall(self, more: Usage) -> dict[str, Any] | None:
        if shortfall := self._attempt.meter.shortfall(more, closing=False):
            self._attempt.hold_run("budget", holds="calls", **shortfall)
            return _HELD
        if self._attempt.ledger.state.batches.calls and self.must_wait(more):
            wait_for_batch(self._attempt)
            return _HELD
        return None

    def must_wait(self, more: Usage) -> bool:
        return self._attempt.meter.must_wait(more, closing=False)

    def pass_answers(self, inner: Ledger) -> None:
        """End each of the nested run's pauses that has ended in the outer run."""
        answers = self._attempt.ledger.refresh().answers
        for pause in pause_watch.open_pauses(inner):
            if inner.state.raised[pause.id].subject == _OUTER:
                pause_watch.answer(inner, pause, "resume")
            elif answer := answers.get(pause_id(self._latest(inner, pause)[0])):
                value = checked_answer(pause, answer.value) if answer.by == "person" else None
                pause_watch.answer(inner, pause, answer.by, value)

    def raise_pauses(self, inner: Ledger) -> None:
        """Pause the outer attempt on each open pause. It returns only if there is none."""
        for pause in pause_watch.open_pauses(inner):
            if inner.state.raised[pause.id].subject != _OUTER:
                with suppress(Parked):
                    self._raise(pause, *self._latest(inner, pause))
        self._attempt.proceed()
        if self._attempt.awaited:
            raise Parked

    def _raise(self, pause: Pause, key: str, problem: str) -> None:
        if pause.kind == "budget":
            # As a question, since the answer to a budget pause would change the outer budget.
            message = f"The {self._name} agent has a budget of its own. {pause.message} {problem}"
            self._attempt.pause(key, "question", message.strip())
        else:
            details = pause.model_dump(include={"until", "tool", "arguments"})
            self._attempt.pause(key, pause.kind, pause.message, **details)

    def _latest(self, inner: Ledger, pause: Pause) -> tuple[str, str]:
        """The key of the outer pause that stands for this one, and why the last answer failed."""
        answers, problem = self._attempt.ledger.state.answers, ""
        for number in count():
            key = f"nested:{self._attempt.owner}:{pause.id}:{number}"
            if pause.kind != "budget" or not (answer := answers.get(pause_id(key))):
                break
            try:
                check_limits(inner.state, checked_answer(pause, answer.value))
                break
            except InputError as error:
                problem = str(error)
        return key, problem
