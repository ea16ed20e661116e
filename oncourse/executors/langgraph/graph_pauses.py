"""Converts a graph's interrupts to pauses, and their answers to resume values."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from langgraph.types import Interrupt, StateSnapshot

from oncourse.journal.attempt import Attempt
from oncourse.journal.journal import Parked, pause_id
from oncourse.journal.outputs import as_text, jsonable
from oncourse.records.artifact import MAX_TEXT
from oncourse.records.errors import ActionRefusedError
from oncourse.records.events import Recorded
from oncourse.records.pause import PauseKind
from oncourse.records.record import canonical, digest
from oncourse.text.bounded import clip

_Pause = tuple[str, PauseKind, str, dict[str, Any]]


class _UnansweredError(Exception):
    """An interrupt waits on these pauses."""

    def __init__(self, *pauses: _Pause) -> None:
        self.pauses = pauses


@dataclass
class Interrupts:
    """The interrupts of one start of a graph, in one pass. `stops` is its `interrupt_before`."""

    attempt: Attempt
    start: str
    stops: Sequence[str]
    _has_run: bool = False

    async def answers(self, state: StateSnapshot) -> dict[str, Any]:
        """The values to resume the graph with, by interrupt id. Raises `Parked` if it must wait."""
        answers: dict[str, Any] = {}
        waiting: list[_Pause] = []
        pending = [each for task in state.tasks if task.result is None for each in task.interrupts]
        for each in pending:
            try:
                answers[each.id] = await self._answer(each)
            except _UnansweredError as unanswered:
                waiting += unanswered.pauses
        if self.attempt.awaited or (self._has_run and waiting and not answers):
            self._park(waiting)
        self._pass_stop(state)
        has_run, self._has_run = self._has_run, True
        if not has_run and any(self.attempt.ledger.get(self._key(n), Recorded) for n in answers):
            # The last pass may have sent these. Sent twice, one would answer its node's next
            # interrupt, so first run the graph with no answers to see what it still asks.
            return {}
        for name, answer in answers.items():
            self.attempt.record_text(Recorded, json.dumps(answer), key=self._key(name))
        return answers

    def _key(self, name: str) -> str:
        return f"interrupt:{self.attempt.name}:{self.start}:{name}"

    def _park(self, pauses: Sequence[_Pause]) -> None:
        for key, kind, message, details in pauses:
            with suppress(Parked):
                self.attempt.pause(key, kind, message, **details)
        if self.attempt.awaited:
            raise Parked

    def _given(self, *pauses: _Pause) -> list[Any]:
        """The answers to these pauses. It never parks, since the rest of the graph may continue."""
        answers = self.attempt.ledger.refresh().answers
        if missing := [pause for pause in pauses if pause_id(pause[0]) not in answers]:
            raise _UnansweredError(*missing)
        return [answers[pause_id(pause[0])].value for pause in pauses]

    async def _answer(self, interrupt: Interrupt[Any]) -> Any:
        match interrupt.value:
            case {"type": "tool_approval", "name": _, "args": _} if _approvable(interrupt):
                return (await self._decisions(interrupt, [interrupt.value]))[0]
            case {"action_requests": actions, "review_configs": _} if _approvable(interrupt):
                return {"decisions": await self._decisions(interrupt, actions)}
        message = clip(as_text(interrupt.value), MAX_TEXT)
        return self._given((self._key(interrupt.id), "question", message, {}))[0]

    async def _decisions(self, interrupt: Interrupt[Any], actions: list[Any]) -> list[Any]:
        """Treat HumanInTheLoopMiddleware's actions as effects: judge each, then ask approval."""
        decisions: dict[int, Any] = {}
        pauses: dict[int, _Pause] = {}
        for n, action in enumerate(actions):
            tool, arguments = action["name"], jsonable(action["args"])
            text = f"{tool}({canonical(arguments)})"
            key = self._key(f"{interrupt.id}:{n}:{digest(text)}")
            verdict = await self.attempt.check(self.attempt, f"action.{digest(key)[:16]}", text)
            if verdict.ok:
                shown = {"tool": tool, "arguments": arguments}
                pauses[n] = key, "approval", f"May it call {tool}?", shown
            else:
                decisions[n] = {"type": "reject", "message": f"{verdict.reason}: {verdict.why}"}
        for n, approved in zip(pauses, self._given(*pauses.values()), strict=True):
            decisions[n] = {"type": "approve" if approved else "reject"}
        return [decisions[n] for n in range(len(actions))]

    def _pass_stop(self, state: StateSnapshot) -> None:
        stopped = [name for name in state.next if self.stops == "*" or name in self.stops]
        if stopped and (names := ", ".join(dict.fromkeys(stopped))):
            key = self._key(state.config["configurable"]["checkpoint_id"])
            last = state.values.get("messages", [None])[-1]
            calls = [[c["name"], jsonable(c["args"])] for c in getattr(last, "tool_calls", ())]
            shown: dict[str, Any] = {"tool": names, "arguments": {"tool_calls": calls}}
            if not self.attempt.pause(key, "approval", f"May it go on to {names}?", **shown).value:
                raise ActionRefusedError(f"A person did not let the graph go on to {names}.")


def _approvable(interrupt: Interrupt[Any]) -> bool:
    """Whether it allows both "approve" and "reject". If not, the user gives the raw decision."""
    offered = [each["allowed_decisions"] for each in interrupt.value.get("review_configs", ())]
    schema = json.dumps(jsonable(interrupt.response_schema))
    offered = offered or [[name for name in ("approve", "reject") if f'"{name}"' in schema]]
    return all({"approve", "reject"} <= set(each) for each in offered)
