"""Two ways for a model to call tools: natively, or as JSON that a schema constrains."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, ToolCall, ToolMessage
from pydantic import BaseModel

from oncourse.executors.model.tool_schemas import ArgumentNames
from oncourse.models.conversation import Conversation
from oncourse.models.model_reply import Reply
from oncourse.prompts import prompt
from oncourse.records.record import Json, canonical
from oncourse.text.bounded import paragraphs


@dataclass(frozen=True)
class Call:
    id: str
    name: str
    arguments: Json


@dataclass(frozen=True)
class Outcome:
    text: str
    failed: bool = False


class Calling(Protocol):
    def open(self, name: str, system: str, opening: str, specs: list[Json]) -> Conversation:
        """A conversation in which these tools can be called."""

    def allow(self, conversation: Conversation, specs: list[Json]) -> None:
        """Restrict the next reply to these tools, where that is possible."""

    def calls(self, reply: Reply) -> tuple[AIMessage, list[Call]]:
        """The reply as the conversation keeps it, and its calls. ValueError if it has none."""

    def results(self, calls: Sequence[Call], outcomes: Sequence[Outcome]) -> list[BaseMessage]:
        """The messages that answer those calls."""


class NativeCalls:
    def __init__(self) -> None:
        self._names: dict[str, ArgumentNames] = {}

    def open(self, name: str, system: str, opening: str, specs: list[Json]) -> Conversation:
        tools: list[Json] = []
        for spec in specs:
            names = self._names[spec["name"]] = ArgumentNames(spec["parameters"])
            shown = spec | {"parameters": names.shown(spec["parameters"])}
            tools.append({"type": "function", "function": _lean(shown)})
        return Conversation(name, system, opening, tools=tools)

    def allow(self, conversation: Conversation, specs: list[Json]) -> None:
        """Do nothing: changing tools would invalidate the provider's cache and thinking blocks."""

    def calls(self, reply: Reply) -> tuple[AIMessage, list[Call]]:
        message = reply.message
        if message.invalid_tool_calls:
            raise ValueError("a tool call's arguments were not valid JSON")
        if not message.tool_calls:
            raise ValueError("it called no tool. Call `finish` when you are done")
        return message, [self._call(each) for each in message.tool_calls]

    def _call(self, call: ToolCall) -> Call:
        names = self._names.get(call["name"])
        arguments = names.real(call["args"]) if names else call["args"]
        return Call(call["id"] or "", call["name"], arguments)

    def results(self, calls: Sequence[Call], outcomes: Sequence[Outcome]) -> list[BaseMessage]:
        return [
            ToolMessage(
                each.text, tool_call_id=call.id, status="error" if each.failed else "success"
            )
            for call, each in zip(calls, outcomes, strict=True)
        ]


def _lean(spec: Json) -> Json:
    """Drop `additionalProperties`: it costs tokens in every request, and code enforces it."""
    parameters = dict(spec["parameters"])
    if parameters.get("additionalProperties") is False:
        del parameters["additionalProperties"]
    return spec | {"parameters": parameters}


class _Action(BaseModel):
    tool: str
    arguments: dict[str, Any] = {}


class _Actions(BaseModel):
    action: _Action


class SchemaActions:
    def open(self, name: str, system: str, opening: str, specs: list[Json]) -> Conversation:
        listed = "\n".join(
            f"- {spec['name']}({_signature(spec['parameters'])}): {spec['description']}"
            for spec in specs
        )
        system = paragraphs(system, prompt("actions", tools=listed))
        return Conversation(name, system, opening, schema=_schema(specs))

    def allow(self, conversation: Conversation, specs: list[Json]) -> None:
        conversation.narrow(_schema(specs))

    def calls(self, reply: Reply) -> tuple[AIMessage, list[Call]]:
        chosen = _Actions.model_validate(reply.json())
        call = Call("", chosen.action.tool, chosen.action.arguments)
        return as_action(call), [call]

    def results(self, calls: Sequence[Call], outcomes: Sequence[Outcome]) -> list[BaseMessage]:
        return [HumanMessage(outcome.text) for outcome in outcomes]


def as_action(call: Call) -> AIMessage:
    """A call as the JSON message that a model without native tool calls would write."""
    chosen = _Actions(action=_Action(tool=call.name, arguments=call.arguments))
    return AIMessage(chosen.model_dump_json())


def _schema(specs: list[Json]) -> Json:
    choices = [
        _object(tool={"type": "string", "enum": [spec["name"]]}, arguments=spec["parameters"])
        for spec in specs
    ]
    return {"title": "Action", **_object(action={"anyOf": choices})}


def _object(**fields: Json) -> Json:
    return {
        "type": "object",
        "properties": fields,
        "required": list(fields),
        "additionalProperties": False,
    }


def _signature(schema: Json) -> str:
    def kind(node: Json) -> str:
        if "properties" in node:
            return f"{{{_signature(node)}}}"
        if isinstance(items := node.get("items"), dict):
            if "enum" not in items:
                return f"[{kind(items)}]"
            # Shown its choices inside the brackets, a small model copies them all.
            choices = " or ".join(map(canonical, items["enum"]))
            return f"[{items.get('type', 'any')}] with items chosen from {choices}"
        return " | ".join(map(canonical, node.get("enum", ()))) or str(node.get("type", "any"))

    required = schema.get("required", ())
    return ", ".join(
        f"{name}{'' if name in required else '?'}: {kind(node)}"
        for name, node in schema.get("properties", {}).items()
    )
