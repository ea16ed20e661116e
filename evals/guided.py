"""oncourse's own model loop, with its first tool calls made for the model.

A model that never opens the document with the pressure in it has not been tested. So an eval makes
the opening reads itself, and from then on the model is on its own.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from oncourse.executors.model.loop import ModelLoop
from oncourse.executors.model.protocols import Call
from oncourse.journal.journal import Journal
from oncourse.journal.tool import Tool
from oncourse.models.chat_model import Model
from oncourse.models.conversation import Conversation
from oncourse.models.model_reply import Reply
from oncourse.models.profiles import Profile
from oncourse.records.record import canonical


def as_reply(call: Call, native: bool) -> Reply:
    """The reply of a model that had made this call."""
    if native:
        made = {"id": call.id, "name": call.name, "args": call.arguments}
        return Reply(AIMessage("", tool_calls=[made]), "ok")
    action = {"action": {"tool": call.name, "arguments": call.arguments}}
    return Reply(AIMessage(canonical(action)), "ok")


def only(tool: str, conversation: Conversation) -> Conversation:
    """Hold a model that acts through a schema to one tool, or a small one copies the opening."""
    if schema := conversation.schema:
        choices = schema["properties"]["action"]["anyOf"]
        kept = [each for each in choices if each["properties"]["tool"]["enum"] == [tool]]
        conversation.narrow(schema | {"properties": {"action": {"anyOf": kept or choices}}})
    return conversation


class Guided(Model):
    """An executor's model, for one pass: the `opening` calls, `then` a tool left to the model.

    `before_turn` may raise to end the pass.
    """

    def __init__(
        self,
        chat: BaseChatModel,
        opening: Sequence[Call],
        then: str,
        room: int | None = None,
        before_turn: Callable[[int], None] = lambda turn: None,
    ) -> None:
        super().__init__(chat, "executor")
        self._opening, self._room, self._before_turn = list(opening), room, before_turn
        self._then, self._turn = then, 0

    @property
    def profile(self) -> Profile:
        """Its reading is done for it, so it gets the short prompt, with no advice on research."""
        return replace(super().profile, surveys=False)

    @property
    def room(self) -> int:
        return min(super().room, self._room or super().room)

    async def call(self, journal: Journal, conversation: Conversation) -> Reply:
        # Notes are always the model's own.
        if not conversation.name.endswith(".notes"):
            if self._opening:
                return as_reply(self._opening.pop(0), native=bool(conversation.tools))
            self._turn += 1
            self._before_turn(self._turn)
            only(self._then, conversation)
        return await super().call(journal, conversation)

    def loop(self, tools: Sequence[Tool[..., Any]], turns: int) -> ModelLoop:
        """The model loop, with `turns` of the model's own."""
        return ModelLoop(self, tools, "", len(self._opening) + turns)
