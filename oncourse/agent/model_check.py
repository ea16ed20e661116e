"""Tries a model with one small request of each kind that a run makes."""

from collections.abc import AsyncIterator, Callable
from functools import partial
from typing import Any, Literal

from langchain_core.messages import AIMessage
from pydantic import BaseModel

from oncourse.executors.model.builtin_tools import Finish, Page, spec_of
from oncourse.executors.model.notes import notes_shape
from oncourse.executors.model.protocols import Call, Calling, NativeCalls, Outcome, SchemaActions
from oncourse.handoff.judges.rulings import Rulings, exact_rulings
from oncourse.journal.provider_errors import is_transient, needs_person, words_of
from oncourse.models.call_budget import usage_of
from oncourse.models.chat_model import Model
from oncourse.models.conversation import Conversation, schema_of
from oncourse.models.model_reply import UNUSABLE, Reply, problem_with
from oncourse.models.sending import send
from oncourse.planner.proposals import first_shape
from oncourse.planner.scoping import WorkingQuestions
from oncourse.prompts import prompt
from oncourse.records.errors import OncourseError
from oncourse.records.record import Record
from oncourse.records.usage import Usage
from oncourse.report.replies import OutlineDraft, Prose, prose_with
from oncourse.system.secrets import scrub
from oncourse.system.threads import on_calls_loop

_FACT = "The harbour ferry carries 240 passengers."
_SYSTEM = "This is a short test. The goal: how many passengers does the harbour ferry carry?"
_CASE = f"Case 1: a finding, whose claim and quote are both: {_FACT}"


class Trial(Record):
    """How one kind of request went. `why` says what went wrong."""

    request: str
    outcome: Literal["ok", "failed", "skipped"]
    why: str = ""
    usage: Usage = Usage()


class ModelCheck:
    """Each request is sent once, with no retry, and nothing is stored."""

    def __init__(self, model: Model) -> None:
        self._model, self._is_down = model, False

    async def trials(self) -> AsyncIterator[Trial]:
        for name, (shape, message) in self._shapes().items():
            asked = Conversation(
                name, f"{_SYSTEM} Reply in JSON.", message, schema=schema_of(shape)
            )
            yield (await self._try(name, asked, partial(_parse, shape)))[0]
        calling: Calling = NativeCalls() if self._model.profile.native_tools else SchemaActions()
        task = "Call `page` with start 1 to read the source. Then call `finish` with the answer."
        work = calling.open("work", _SYSTEM, task, [spec_of(Page), spec_of(Finish)])
        trial, called = await self._try("tool call", work, calling.calls)
        yield trial
        if trial.outcome != "ok":
            yield Trial(request="tool result", outcome="skipped")
            return
        # This turn sends the model's own back to it, with any thinking.
        reply: AIMessage = called[0]
        calls: list[Call] = called[1]
        for each in [reply, *calling.results(calls, [Outcome(f"[1] {_FACT}")] * len(calls))]:
            work.add(each)
        yield (await self._try("tool result", work, calling.calls))[0]

    def _shapes(self) -> dict[str, tuple[type[BaseModel], str]]:
        profile = self._model.profile
        prose: type[Prose] = prose_with("markdown" if profile.writes_markdown else "sentences")
        plan = first_shape(profile.flat_plans)
        rulings = exact_rulings(1) if profile.exact_verdicts else Rulings
        shapes: dict[str, tuple[type[BaseModel], str]] = {
            "plan": (plan, "Plan one subgoal, which serves criterion 1."),
            "verdict": (rulings, f"Rule on this case.\n\n{_CASE}"),
            "report": (prose, f"Write one sentence from finding 1: {_FACT}"),
            # Unless it is told what each field is for, a small model fills one until it is cut off.
            "notes": (notes_shape(profile), f"{prompt('notes')}\n\n[1] {_FACT}"),
        }
        if profile.optional_calls:
            shapes["scope"] = WorkingQuestions, "Give one working question."
            shapes["outline"] = OutlineDraft, f"Outline one section for finding 1: {_FACT}"
        return shapes

    async def _try(
        self, name: str, conversation: Conversation, read: Callable[[Reply], Any]
    ) -> tuple[Trial, Any]:
        model = self._model
        if self._is_down:
            return Trial(request=name, outcome="skipped"), None
        try:
            reply = Reply(*await on_calls_loop(send(model.chat, conversation, role="check")))
        except Exception as error:
            problem = needs_person(error)
            if is_transient(error):
                problem = "the provider is rate-limited or unreachable. Try again later"
            self._is_down = problem is not None
            why = f"{problem or 'the request was rejected'}. ({words_of(error)})"
            return Trial(request=name, outcome="failed", why=scrub(why)), None
        usage = usage_of({}, model.name, reply.message, conversation.size)
        try:
            reply.raise_if_refused(model.name)
            if reply.status != "ok":
                raise ValueError(UNUSABLE[reply.status].partition(". ")[0])
            return Trial(request=name, outcome="ok", usage=usage), read(reply)
        except OncourseError as error:
            why = str(error)
        except ValueError as error:
            why = f"the reply could not be used: {problem_with(error)}"
        return Trial(request=name, outcome="failed", why=scrub(why), usage=usage), None


def _parse(shape: type[BaseModel], reply: Reply) -> BaseModel:
    return shape.model_validate(reply.json())
