"""The small run that the crash campaign breaks, and the world outside it.

The model and the effects write to a plain file that oncourse knows nothing of. That file, not the
ledger, says what was asked and what was done.
"""

import asyncio
import hashlib
import json
import re
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from oncourse import Agent, Goal, InputError, Run, Source, Subgoal, Verdict, tool
from oncourse.testing import Request, ScriptedModel, call, finish

CONCURRENCY = 3
EFFECTS = {"alumina": "order", "zirconia": "post", "titania": "publish"}
_CYCLES = {"alumina": 410, "zirconia": 530, "titania": 275}
_GOAL = Goal(objective="Which coating lasts longest?", done_when=["Each coating's life is known."])
# Long enough for a kill to land after a thing is done and before it is recorded.
_LATENCY = 0.002


class World:
    """`tick` is called at each thing that happens outside."""

    def __init__(self, folder: Path, tick: Callable[[], None] = lambda: None) -> None:
        self.home = folder / "home"
        self._diary, self._tick = folder / "outside.jsonl", tick

    def note(self, what: str, detail: Any = None) -> None:
        with self._diary.open("ab", buffering=0) as file:
            file.write(json.dumps([what, detail]).encode() + b"\n")
        self._tick()

    def seen(self, what: str) -> list[Any]:
        lines = self._diary.read_text().splitlines() if self._diary.exists() else []
        return [detail for name, detail in map(json.loads, lines) if name == what]

    def times_done(self, effect: str) -> int:
        """The service behind `order` does one thing for each key; the others, one for each call."""
        calls = self.seen(effect)
        return len(set(calls)) if effect == "order" else len(calls)

    def see_it_through(self) -> Run:
        """Start or resume the run, and answer its pauses as a person who looks would."""
        agent = self._agent()
        try:
            agent.get("run")
        except InputError:
            run = agent.run(_GOAL, run_id="run")
        else:
            run = agent.resume("run")
        while pauses := run.pauses:
            for pause in pauses:
                self.note(pause.kind, pause.id)
                if pause.kind == "uncertain":
                    run.answer(pause.id, "done" if self.times_done(str(pause.tool)) else "retry")
                else:
                    run.answer(pause.id, True)
            run = agent.resume("run")
        return run

    def _agent(self) -> Agent:
        def act(effect: str, detail: str) -> str:
            time.sleep(_LATENCY)
            self.note(effect, detail)
            time.sleep(_LATENCY)
            return "Done."

        @tool
        def read(coating: str) -> Source:
            """Read the page about a coating."""
            return Source(uri=f"{coating}.txt", text=_fact(coating))

        @tool(effect=True)
        def order(coating: str, idempotency_key: str) -> str:
            """Order a sample."""
            return act("order", idempotency_key)

        @tool(effect=True)
        def post(coating: str) -> str:
            """Post a notice."""
            return act("post", coating)

        @tool(approval=True)
        def publish(coating: str) -> str:
            """Publish a result."""
            return act("publish", coating)

        model = _Watched(note=self.note, planner=_plan, executor=_work, judge=_rule, writer=_write)
        tools = [read, order, post, publish]
        return Agent(model, tools=tools, home=self.home, concurrency=CONCURRENCY)


class _Watched(ScriptedModel):
    """Notes each request under a name made from its text, and signs its reply with that name."""

    note: Any

    async def _agenerate(self, messages: Any, *args: Any, **options: Any) -> Any:
        name = hashlib.sha256("\0".join(each.text for each in messages).encode()).hexdigest()[:16]
        self.note("asked", name)
        await asyncio.sleep(_LATENCY)
        result = await super()._agenerate(messages, *args, **options)
        result.generations[0].message.additional_kwargs["reply_to"] = name
        return result


def _fact(coating: str) -> str:
    return f"The {coating} coating lasted {_CYCLES[coating]} cycles."


def _plan(request: Request) -> list[Subgoal]:
    if "none yet" not in request.text:
        return []
    return [Subgoal(id=coating, task=f"Study <{coating}>.") for coating in EFFECTS]


def _work(request: Request) -> Any:
    coating = re.findall(r"Study <(\w+)>", request.text)[0]
    if request.turn == 1:
        return [call("read", coating=coating), call(EFFECTS[coating], coating=coating)]
    cited = [number for number, text in request.passages.items() if _fact(coating) in text]
    # One first attempt is refused, so that its retry meets the receipt of its effect.
    strays = coating == "zirconia" and "This is attempt 2" not in request.text
    return finish(("It would win a lottery." if strays else _fact(coating), cited))


def _rule(request: Request) -> list[Verdict]:
    return [Verdict("lottery" not in case["text"]) for case in request.cases]


def _write(request: Request) -> dict[str, Any]:
    return {"sentences": [{"text": text, "findings": [n]} for n, text in request.passages.items()]}
