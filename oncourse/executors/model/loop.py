"""The model loop: ask the model, run its tools, page the results, until it calls `finish`."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.messages import HumanMessage

from oncourse.executors.executor import Executor, GoalChanged
from oncourse.executors.model import builtin_tools
from oncourse.executors.model.notes import take_notes
from oncourse.executors.model.pager import PassagePager, as_data
from oncourse.executors.model.protocols import (
    Call,
    Calling,
    NativeCalls,
    Outcome,
    SchemaActions,
    as_action,
)
from oncourse.journal import outputs
from oncourse.journal.attempt import Attempt
from oncourse.journal.journal import StuckError
from oncourse.journal.tool import Tool
from oncourse.journal.tool_calls import ToolOutcome, call_tool
from oncourse.models.chat_model import TRIES, Model
from oncourse.models.conversation import Conversation
from oncourse.models.model_reply import UNUSABLE, DeclinedError, correction, problem_with
from oncourse.models.profiles import Profile
from oncourse.prompts import prompt
from oncourse.records.artifact import Artifact, Source
from oncourse.records.brief import Brief
from oncourse.records.record import Json, canonical, digest
from oncourse.system.threads import in_thread
from oncourse.text.bounded import line, paragraphs, size

_SMALLEST_PAGE = 500
_REMINDER_BYTES = 400
_CATALOGUE_BYTES = 5_000
_SURVEY_TOOLS = {"search", "read", "grep", "outline", "query"}
_LAST_TURN = "This is your last turn. Call `finish` now with what you have."

# A call's result: a tool's outcome, an error, or None if the loop itself answers the call.
_Used = ToolOutcome | Outcome | None


@dataclass
class ModelLoop(Executor):
    """A model with tools. `tools` of None means those that the attempt is equipped with."""

    model: Model
    tools: Sequence[Tool[..., Any]] | None
    instructions: str
    max_turns: int
    description: str = ""

    @property
    def brief_bytes(self) -> int:
        return self.model.room // 5

    async def run(self, brief: Brief, attempt: Attempt) -> Artifact:
        box, profile = attempt.need(Toolbox), self.model.profile
        tools = box.offer(profile) if self.tools is None else self.tools
        catalogue = ""
        # A subgoal for one item of many does not need the catalogue of sources.
        if profile.surveys and brief.goal.sources and not brief.subgoal.item:
            make = partial(box.catalogue, tools, min(self.model.room // 30, _CATALOGUE_BYTES))
            name = f"catalogue.{digest(canonical(brief.goal.sources))}"
            catalogue = await attempt.once(name, partial(in_thread, make))
        return await _Work(self, brief, attempt, tools, catalogue).run()


@dataclass(frozen=True)
class Toolbox:
    """The agent's tools, with those that the goal calls for. Not all models get `spare` ones.

    `catalogue` says what some tools have to work on, within a number of bytes.
    """

    needed: Sequence[Tool[..., Any]]
    spare: Sequence[Tool[..., Any]]
    catalogue: Callable[[Sequence[Tool[..., Any]], int], str]

    def offer(self, profile: Profile) -> list[Tool[..., Any]]:
        taken = {tool.name for tool in self.needed}
        spare = self.spare if profile.spare_tools else ()
        return [*self.needed, *(tool for tool in spare if tool.name not in taken)]


class _Work:
    """One pass of the loop. It keeps no state that the journal cannot rebuild."""

    def __init__(
        self,
        loop: ModelLoop,
        brief: Brief,
        attempt: Attempt,
        tools: Sequence[Tool[..., Any]],
        catalogue: str,
    ) -> None:
        self.loop, self.model, self.brief, self.attempt = loop, loop.model, brief, attempt
        self.profile = profile = self.model.profile
        self.calling: Calling = NativeCalls() if profile.native_tools else SchemaActions()
        self.catalogue = catalogue and f"## The sources\n<result>\n{as_data(catalogue)}\n</result>"
        self.tools = {tool.name: tool for tool in tools}
        self.made: set[str] = set()
        self.specs = [tool.spec(with_extras=profile.spare_tools) for tool in tools]
        self.specs += builtin_tools.specs(brief, profile, writes_files="write_file" in self.tools)
        self.pager = PassagePager(detailed=profile.surveys)
        self.room = self.model.room
        self.conversations = self.pages = 0
        self.conversation = self._open("")
        self.fixed = self.conversation.size

    async def run(self) -> Artifact:
        if self.profile.preload_item and self.brief.goal.sources and self.brief.subgoal.item:
            await self._read_item(self.brief.subgoal.item)
        unusable, circling = 0, False
        for turn in range(1, self.loop.max_turns + 1):
            if self.attempt.ledger.state.plan.goal.text != self.brief.goal.text:
                raise GoalChanged
            if self.free < 6 * _SMALLEST_PAGE:
                raise StuckError(
                    f"The goal, the subgoal and the tools leave {self.model.name} no room to read. "
                    "Shorten them, or use a model with a larger context."
                )
            if last := turn == self.loop.max_turns or circling:
                self.conversation.add(HumanMessage(_LAST_TURN))
            self.calling.allow(self.conversation, self._useful(last))
            reply = await self.model.call(self.attempt, self.conversation)
            reply.raise_if_refused(self.model.name)
            if reply.status == "overflow":
                self.room = min(self.room, self.conversation.size) * 3 // 4
                self.pager.forget()
                await self._reanchor("")
                continue
            if reply.status == "paused":
                self.conversation.add(reply.message)
                continue
            try:
                # A reply that was cut off or filtered is dropped whole, so none of its tools run.
                if reply.status != "ok":
                    raise ValueError(UNUSABLE[reply.status])
                message, calls = self.calling.calls(reply)
            except ValueError as error:
                unusable, problem = unusable + 1, problem_with(error)
                if unusable == TRIES:
                    why = f"{TRIES} replies in a row were unusable (the last: {problem})"
                    failure = DeclinedError if reply.status == "filtered" else StuckError
                    raise failure(why) from error
                self.conversation.add(HumanMessage(correction(problem)))
                continue
            unusable = 0
            self.conversation.add(message)
            used: list[_Used] = await self._use_all(calls)
            if [call.name for call in calls] == ["finish"]:
                try:
                    finish = builtin_tools.Finish.model_validate(calls[0].arguments)
                    return finish.artifact(self.pager)
                except ValueError as error:
                    used = [_failed(problem_with(error))]
            self.pages += sum(call.name == "page" for call in calls)
            seen = len(self.pager.seen)
            outcomes = self._outcomes(calls, used)
            if self.profile.finish_on_repeat:
                circling = self._repeats(calls[0]) and len(self.pager.seen) == seen
            await self._show(calls, used, outcomes)
        raise StuckError(f"It did not finish within its {self.loop.max_turns} turns.")

    async def _read_item(self, item: str) -> None:
        """Open the subgoal's document, as if the model had asked for it."""
        call = Call("", "read", {"uri": item})
        used = await self._use_all([call])
        outcomes = self._outcomes([call], used)
        # The item may be no document.
        if not outcomes[0].failed:
            self.conversation.add(as_action(call))
            self._repeats(call)
            await self._show([call], used, outcomes)

    @property
    def free(self) -> int:
        """The bytes available for turns, less a reserve for correction messages."""
        return self.room - self.fixed - 1_000

    @property
    def most_calls(self) -> int:
        """How many results of one turn there is room for."""
        return self.free // 3 // _SMALLEST_PAGE

    def _useful(self, last: bool) -> list[Json]:
        """The tools that are useful in this turn."""
        may_page = self.profile.most_pages is None or self.pages < self.profile.most_pages
        idle = () if self.pager.has_more and may_page else ("page",)
        return [s for s in self.specs if s["name"] == "finish" or not (last or s["name"] in idle)]

    def _repeats(self, call: Call) -> bool:
        name = canonical([call.name, call.arguments])
        before = name in self.made or call.name == "page"
        self.made.add(name)
        return before

    def _open(self, carried: str) -> Conversation:
        self.conversations += 1
        system = paragraphs(self._orders(), self.brief.charter)
        opening = paragraphs(self.brief.assignment, self.catalogue, carried)
        return self.calling.open(f"work{self.conversations}", system, opening, self.specs)

    def _orders(self) -> str:
        instructions = self.loop.instructions
        if not self.profile.surveys:
            return prompt("executor_small", instructions=instructions)
        advice = []
        if self.catalogue and self.tools.keys() >= _SURVEY_TOOLS:
            advice.append(prompt("executor_sources"))
        if self.profile.native_tools:
            advice.append(prompt("executor_turns"))
        advice.append(prompt(f"executor_{self.brief.goal.depth}"))
        return prompt("executor", advice="\n".join(advice), instructions=instructions)

    async def _use_all(self, calls: list[Call]) -> list[_Used]:
        """Run a turn's calls in parallel. Each gets an outcome, even if others fail."""
        most = self.most_calls
        # A pause in one call waits for the rest, so that their results are recorded.
        done = await asyncio.gather(*map(self._use, calls[:most]), return_exceptions=True)
        used: list[_Used] = []
        for each in done:
            if isinstance(each, BaseException):
                raise each
            used.append(each)
        return used + [_failed("too many calls at once")] * len(calls[most:])

    async def _use(self, call: Call) -> _Used:
        if (tool := self.tools.get(call.name)) is None:
            return None
        try:
            arguments = tool.checked(call.arguments)
        except ValueError as error:
            return _failed(problem_with(error))
        return await call_tool(self.attempt, tool, arguments)

    def _outcomes(self, calls: list[Call], used: list[_Used]) -> list[Outcome]:
        """What the model is shown of each call. The pager counts those passages as shown."""
        limit = min(self.free // 3 // min(len(calls), self.most_calls), self.profile.page_bytes)
        outcomes = []
        for call, each in zip(calls, used, strict=True):
            try:
                outcomes.append(self._outcome(call, each, limit))
            except ValueError as error:
                outcomes.append(_failed(problem_with(error)))
        if not self.profile.restate_subgoal:
            return outcomes
        again = f"Your subgoal: {line(self.brief.subgoal.task, _REMINDER_BYTES)}"
        # A model that is urged to finish would skip an action that its subgoal asks for.
        if not any(tool.effect for tool in self.tools.values()):
            again += f"\n{prompt('remind')}"
        elif any(isinstance(each, ToolOutcome) and each.call.status == "refused" for each in used):
            again += f"\n{prompt('refused')}"
        return [Outcome(paragraphs(each.text, again), each.failed) for each in outcomes]

    def _outcome(self, call: Call, used: _Used, limit: int) -> Outcome:
        if isinstance(used, Outcome):
            return used
        if used is None:
            return Outcome(self._builtin(call, limit))
        if used.call.status != "ok":
            mark = "Refused" if used.call.status == "refused" else "Error"
            # Leave room for errors that list the available tables or headings.
            longest = max(400, limit // 6)
            return Outcome(f"{mark}: {line(used.call.failure or '', longest)}", failed=True)
        value, readings = outputs.load(self.attempt.ledger, used.call)
        sources = [reading.source for reading in readings] or [
            Source(
                uri=f"tool:{call.name}",
                text="Done." if value is None else outputs.as_text(value),
            )
        ]
        return Outcome(self.pager.add(f"{call.name}:{used.call.output}", sources, limit))

    def _builtin(self, call: Call, limit: int) -> str:
        if call.name == "page":
            page = builtin_tools.Page.model_validate(call.arguments)
            return self.pager.page(page.start, page.find, limit)
        if call.name == "findings":
            start = builtin_tools.Findings.model_validate(call.arguments).start
            return builtin_tools.list_findings(self.brief.findings, start, limit)
        if call.name == "finish":
            raise ValueError("call `finish` alone, after reading these results")
        raise ValueError(f"there is no such tool. Use {', '.join(s['name'] for s in self.specs)}")

    async def _show(self, calls: list[Call], used: list[_Used], outcomes: list[Outcome]) -> None:
        added = sum(size(outcome.text) + 24 for outcome in outcomes)
        if self.conversation.size + added <= self.fixed + self.free:
            for message in self.calling.results(calls, outcomes):
                self.conversation.add(message)
            return
        # These results may point to earlier passages, which the next conversation will not have.
        self.pager.forget()
        outcomes = self._outcomes(calls, used)
        latest = [
            f"{call.name}({line(canonical(call.arguments), 100)}) gave:\n{outcome.text}"
            for call, outcome in zip(calls, outcomes, strict=True)
        ]
        await self._reanchor(paragraphs(*latest[: self.most_calls]))

    async def _reanchor(self, latest: str) -> None:
        """Start a fresh conversation from the brief, the model's notes and the latest results."""
        notes = await take_notes(
            self.model, self.attempt, self.brief, self.conversation, self.room, self.free // 4
        )
        self.conversation = self._open(paragraphs(notes, latest))


def _failed(problem: str) -> Outcome:
    return Outcome(f"Error: {line(problem, 400)}", failed=True)
