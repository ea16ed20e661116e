"""Wraps a LangChain tool as a function, and isolates calls from the calling graph's config."""

import asyncio
import inspect
import keyword
import re
from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated, Any, TypeVar, cast

from langchain_core.documents import Document
from langchain_core.messages import ToolCall, ToolMessage
from langchain_core.runnables.config import ensure_config, set_config_context
from langchain_core.tools import BaseTool
from langchain_core.utils.function_calling import convert_to_openai_function
from pydantic import WithJsonSchema

from oncourse.adapters.private_names import current_runtime, is_from_mcp, runtime_parameter
from oncourse.journal.caller import current_caller
from oncourse.journal.tool_callbacks import REPORTS_ITSELF
from oncourse.records.artifact import Source
from oncourse.records.record import Json

T = TypeVar("T")


def isolated(work: Awaitable[T]) -> asyncio.Future[T]:
    """A task with the config of the run's caller, and nothing of the graph that starts it."""
    with set_config_context(current_caller().config) as context:
        return context.run(lambda: asyncio.ensure_future(work))


def changes_things(metadata: Mapping[str, Any] | None) -> bool:
    """Whether a tool is from an MCP server that does not mark it read-only."""
    if not metadata or "mcp" not in metadata:
        return False
    return metadata["mcp"].get("tool", {}).get("annotations", {}).get("read_only_hint") is not True


def is_effect(tool: BaseTool) -> bool:
    """`changes_things` for a tool object, which lacks metadata if its MCP server sends none."""
    return changes_things(({"mcp": {}} if is_from_mcp(tool) else {}) | (tool.metadata or {}))


def callable_name(name: str) -> str:
    """MCP and LangChain allow dots and spaces in a tool's name. Model providers do not."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)


def schema_of(tool: BaseTool) -> Json:
    """The JSON schema of the arguments that a caller gives."""
    return _as_one_object(convert_to_openai_function(tool)["parameters"])


def _as_one_object(schema: Json) -> Json:
    """Merge a choice of objects into one, since providers take no choice at the top."""
    merged: Json = {"type": "object", "properties": {}, **schema}
    for choice in [name for name in ("allOf", "anyOf", "oneOf") if name in merged]:
        parts = [_as_one_object(part) for part in merged.pop(choice) if isinstance(part, dict)]
        forms: dict[str, list[Any]] = {}
        for name, form in (field for part in parts for field in part["properties"].items()):
            if form not in forms.setdefault(name, []):
                forms[name].append(form)
        fields = {
            name: each[0] if len(each) == 1 else {"anyOf": each} for name, each in forms.items()
        }
        # What only some alternatives need is left for the tool itself to ask for.
        needs = [part.get("required", []) for part in parts]
        holds = any if choice == "allOf" else all
        needed = [name for each in needs for name in each if holds(name in n for n in needs)]
        merged["properties"] = fields | merged["properties"]
        merged["required"] = list(dict.fromkeys([*merged.get("required", []), *needed]))
    return merged


def value_of(output: Any) -> Any:
    """A tool's result: the documents in a message's artifact, or else the message's text."""
    if not isinstance(output, ToolMessage):
        return output
    held = output.artifact if isinstance(output.artifact, list | tuple) else [output.artifact]
    if documents := [each for each in held if isinstance(each, Document | Source)]:
        return documents
    blocks = output.content_blocks
    return "\n\n".join(b["text"] if b["type"] == "text" else f"[{b['type']}]" for b in blocks)


def as_function(tool: BaseTool) -> Callable[..., Any]:
    """A function with the tool's name and parameters. It is async if the tool is only that."""
    if tool.handle_tool_error or tool.handle_validation_error:
        # A failure must be recorded as one, and not as a result that findings may quote.
        tool = tool.model_copy(
            update={"handle_tool_error": False, "handle_validation_error": False}
        )
    schema = schema_of(tool)
    required = schema.get("required", [])
    # None stands for "not given" where the schema does not say what the default is.
    unsaid = {n for n, p in schema["properties"].items() if "default" not in p} - set(required)
    # Only a full `ToolCall` gets an artifact back, but it turns any other result into text.
    whole = tool.response_format == "content_and_artifact" or _wants_call_id(tool)
    runtime = runtime_parameter(tool)

    def request(arguments: Json) -> Json | ToolCall:
        given = {n: v for n, v in arguments.items() if v is not None or n not in unsaid}
        if runtime:
            given[runtime] = _tool_runtime()
        return ToolCall(name=tool.name, args=given, id="call", type="tool_call") if whole else given

    def call(**arguments: Any) -> Any:
        return value_of(tool.invoke(request(arguments)))

    async def acall(**arguments: Any) -> Any:
        return value_of(await tool.ainvoke(request(arguments)))

    function: Any = acall if getattr(tool, "func", call) is None else call
    function.__name__ = function.__qualname__ = callable_name(tool.name)
    function.__doc__ = tool.description
    setattr(function, REPORTS_ITSELF, True)
    function.__signature__ = signature = _signature(schema)
    function.__annotations__ = {n: p.annotation for n, p in signature.parameters.items()}
    return cast(Callable[..., Any], function)


def _tool_runtime() -> Any:
    """A `ToolRuntime` with no state, since a journaled call depends only on its arguments."""
    from langgraph.prebuilt import ToolRuntime

    runtime = current_runtime()
    return ToolRuntime(
        state={},
        context=runtime.context,
        config=ensure_config(),
        stream_writer=runtime.stream_writer,
        tool_call_id=None,
        store=runtime.store,
    )


def _wants_call_id(tool: BaseTool) -> bool:
    fields = getattr(tool.args_schema, "model_fields", {})
    return any("InjectedToolCallId" in repr(field.metadata) for field in fields.values())


def _signature(schema: Json) -> inspect.Signature:
    kind, properties = inspect.Parameter, schema["properties"]
    required = schema.get("required", [])
    named = [name for name in properties if name.isidentifier() and not keyword.iskeyword(name)]
    parameters = [
        kind(
            name,
            kind.POSITIONAL_OR_KEYWORD,
            default=kind.empty if name in required else properties[name].get("default"),
            annotation=Annotated[Any, WithJsonSchema(properties[name])],
        )
        for name in sorted(named, key=lambda name: name not in required)
    ]
    if len(named) < len(properties) or schema.get("additionalProperties"):
        parameters.append(kind("_more", kind.VAR_KEYWORD, annotation=Any))
    return inspect.Signature(parameters)
