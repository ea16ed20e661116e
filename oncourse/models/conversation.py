"""An append-only conversation with a model, in the form that the ledger stores."""

from functools import cache

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage
from langchain_core.utils.function_calling import convert_to_openai_function
from pydantic import BaseModel

from oncourse.journal.messages import encode
from oncourse.journal.readable import message_part
from oncourse.models.shared_prefix import NOTHING_SHARED, SharedPrefix
from oncourse.records.record import Json, canonical, digest
from oncourse.system.secrets import scrub
from oncourse.text.bounded import size

_OVERHEAD = 24


class Conversation:
    """Messages, with either `tools` to call or a `schema` for the reply.

    Sent messages never change: that would invalidate the provider's cache and thinking blocks.
    """

    def __init__(
        self,
        name: str,
        system: str,
        opening: str,
        *,
        tools: list[Json] | None = None,
        schema: Json | None = None,
        shared: SharedPrefix = NOTHING_SHARED,
    ) -> None:
        self.name, self.tools, self.schema = name, tools or [], schema
        self.messages: list[BaseMessage] = []
        self.hashes: list[str] = []
        self.unsaved: dict[str, str] = {}
        self.turn = 0
        # Replies that were cut off. Each lets the later ones be longer.
        self.cut_offs = 0
        form = self._form()
        self.size = size(form)
        self._keep(form)
        self.add(SystemMessage(system))
        # How long to cache its shared prefix or, with tools, all of it.
        self.lifetime = shared.lifetime
        self.opening_pieces = shared.split(opening := scrub(opening))
        self.messages.append(HumanMessage(opening))
        self.size += _OVERHEAD + size(opening)
        for piece in self.opening_pieces[:-1]:
            self._keep(message_part(piece))
        self._keep(encode(HumanMessage(self.opening_pieces[-1])))

    def add(self, message: BaseMessage) -> None:
        # No API key goes to a model, and the request is the same when rebuilt from the ledger.
        if isinstance(said := message.content, str) and (clean := scrub(said)) != said:
            message = message.model_copy(update={"content": clean})
        self.messages.append(message)
        text = encode(message)
        self.size += _OVERHEAD + size(text if isinstance(message, AIMessage) else message.text)
        self._keep(text)

    def narrow(self, schema: Json) -> None:
        """Restrict the next reply's schema. No message changes, so a server's cache stays valid."""
        self.schema = schema
        self.hashes[0] = digest(form := self._form())
        self.unsaved[self.hashes[0]] = form

    def probe(self) -> "Conversation":
        """The least request of the same form, which shows whether a provider takes any such."""
        system, opening = self.messages[0].text, "This is a test of the connection. Reply briefly."
        return Conversation(self.name, system, opening, tools=self.tools, schema=self.schema)

    def _form(self) -> str:
        return canonical({"tools": self.tools, "schema": self.schema})

    def _keep(self, text: str) -> None:
        self.hashes.append(digest(text))
        self.unsaved[self.hashes[-1]] = text


@cache
def schema_of(shape: type[BaseModel]) -> Json:
    """A reply's JSON schema as every provider takes it: no references, every field required."""

    def closed(node: Json) -> Json:
        node = {name: value for name, value in node.items() if name != "default"}
        if "items" in node:
            node["items"] = closed(node["items"])
        if "properties" in node:
            fields = {name: closed(field) for name, field in node["properties"].items()}
            node |= {"properties": fields, "required": [*fields], "additionalProperties": False}
        return node

    return {"title": shape.__name__, **closed(convert_to_openai_function(shape)["parameters"])}
