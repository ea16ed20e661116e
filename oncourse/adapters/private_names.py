"""Every private or undocumented name of LangGraph and LangChain that oncourse uses.

Each is looked up when it is used, so a rename upstream stops only the feature that needs it.
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage, BaseMessage
from langchain_core.runnables import Runnable, RunnableConfig, ensure_config
from langchain_core.tools import BaseTool
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel
from langgraph.runtime import Runtime

from oncourse.records.errors import OncourseError, describe

Graph = Pregel[Any, Any, Any, Any]
AnyRunnable = Runnable[Any, Any]


@contextmanager
def _needed_by(feature: str) -> Iterator[None]:
    try:
        yield
    except (ImportError, AttributeError, KeyError) as error:
        raise OncourseError(
            f"{feature} needs a name that this version of LangGraph or LangChain lacks "
            f"({describe(error, 200)}). Upgrade oncourse, or go back to their earlier versions."
        ) from error


@_needed_by("A chat model")
def model_type(chat: BaseChatModel) -> str:
    """Such as "anthropic-chat". A class will not do: other providers subclass OpenAI's."""
    return chat._llm_type


@_needed_by("A chat model given as an object")
def model_name(chat: BaseChatModel, **bound: Any) -> str:
    """`provider:name`, or the model's type if it has no name."""
    traced = chat._get_ls_params(**bound)
    name = traced.get("ls_model_name")
    return f"{traced.get('ls_provider')}:{name}" if name else chat._llm_type


@_needed_by("A Claude model")
def has_default_max_tokens(chat: Any) -> bool:
    """Whether LangChain filled in `max_tokens`. It records that nowhere, but keeps the object."""
    return chat.max_tokens is chat.set_default_max_tokens({"model": chat.model})["max_tokens"]


@_needed_by("`batch`")
def claude_client(chat: Any) -> Any:
    """The SDK's async client behind a Claude model."""
    return chat._async_client


@_needed_by("`batch`")
def claude_params(chat: Any, messages: list[BaseMessage], **options: Any) -> dict[str, Any]:
    """The arguments that a Claude model would give the SDK."""
    return dict(chat._get_request_payload(messages, **options))


@_needed_by("`batch`")
def claude_reply(chat: Any, message: Any) -> AIMessage:
    """The SDK's message, as a Claude model would return it."""
    result = chat._format_output(message)
    reply: AIMessage = result.generations[0].message
    reply.response_metadata |= result.llm_output
    return reply


def is_from_mcp(tool: BaseTool) -> bool:
    """Whether LangChain made it from an MCP server's tool."""
    module = getattr(getattr(tool, "coroutine", None), "__module__", None) or ""
    return module.startswith("langchain.mcp")


def lacks_async(error: NotImplementedError) -> bool:
    """Whether LangChain raised it for middleware that was written for `invoke` alone."""
    return "Asynchronous implementation" in str(error)


@_needed_by("A graph given as an executor or a step")
def wrap_nodes(graph: Graph, wrap: Callable[[AnyRunnable], AnyRunnable]) -> Graph:
    """A copy of the graph with each node wrapped, those of its subgraphs too."""
    nodes = {}
    for name, node in graph.nodes.items():
        inner = wrap_nodes(node.bound, wrap) if isinstance(node.bound, Pregel) else wrap(node.bound)
        nodes[name] = node.copy({"bound": inner})
    return graph.copy({"nodes": nodes})


def task_path(config: RunnableConfig) -> list[str]:
    """The ids of the tasks around a node, outermost first. A retry adds a count among them."""
    return str(config.get("configurable", {}).get("checkpoint_ns", "")).split("|")


@_needed_by("`agent.graph`, or a tool call in a graph given as an executor or a step,")
def checkpointer_in(config: RunnableConfig) -> BaseCheckpointSaver[Any] | None:
    """The checkpointer of the graph whose node has this config."""
    from langgraph._internal._constants import CONFIG_KEY_CHECKPOINTER

    return config.get("configurable", {}).get(CONFIG_KEY_CHECKPOINTER) or None


@_needed_by("A pause in `agent.graph`")
def resume_eraser(config: RunnableConfig) -> tuple[RunnableConfig, Any, str] | None:
    """The arguments of the `put_writes` that erases the outermost graph's `Command(resume=)`."""
    from langgraph._internal._constants import NULL_TASK_ID, RESUME

    where = config["configurable"]
    if not (root := where["checkpoint_map"].get("")):
        return None
    at = {"thread_id": where["thread_id"], "checkpoint_ns": "", "checkpoint_id": root}
    return {"configurable": at}, [(RESUME, None)], NULL_TASK_ID


def is_graphs_own(key: str) -> bool:
    """Whether a key of a node's `configurable` or `metadata` says where in its graph it runs."""
    if key.startswith("langgraph_"):
        return not key.startswith("langgraph_auth")
    return key.startswith(("__pregel_", "checkpoint_")) or key == "task_id"


def position_in_graph(config: RunnableConfig) -> dict[str, Any]:
    """The metadata by which LangGraph tells which graph a node's messages belong to."""
    names = ("langgraph_checkpoint_ns", "langgraph_path")
    return {name: value for name, value in config.get("metadata", {}).items() if name in names}


@_needed_by("`agent.graph`")
def streams_messages(handler: object) -> bool:
    """Whether it is the callback handler behind a graph's `stream_mode="messages"`."""
    from langgraph.pregel._messages import StreamMessagesHandler

    return type(handler) is StreamMessagesHandler


@_needed_by("A run")
def current_runtime() -> Runtime[Any]:
    """What `get_runtime()` gives, or an empty one outside a graph."""
    from langgraph._internal._constants import CONFIG_KEY_RUNTIME

    runtime: Runtime[Any] = ensure_config()["configurable"].get(CONFIG_KEY_RUNTIME, Runtime())
    return runtime


@contextmanager
def overriding_runtime(**fields: Any) -> Iterator[None]:
    """Change what `get_runtime()` gives, and what graphs that are called meanwhile inherit."""
    with _needed_by("A run"):
        from langchain_core.runnables.config import var_child_runnable_config
        from langgraph._internal._constants import CONFIG_KEY_RUNTIME

    config = ensure_config()
    config["configurable"][CONFIG_KEY_RUNTIME] = current_runtime().override(**fields)
    token = var_child_runnable_config.set(config)
    try:
        yield
    finally:
        var_child_runnable_config.reset(token)


@_needed_by("A LangChain tool")
def runtime_parameter(tool: BaseTool) -> str | None:
    """The name of the tool's `ToolRuntime` parameter, if it has one."""
    if not tool._injected_args_keys:
        return None
    from langgraph.prebuilt.tool_node import _get_all_injected_args

    name = _get_all_injected_args(tool).runtime
    return name if name in tool._injected_args_keys else None


@_needed_by("`agent.graph` under `langgraph dev`")
def mark_as_own_thread() -> None:
    """Exempt this thread, whose event loop serves only runs, from `langgraph dev`'s check.

    The check keeps file and database calls off the server's loop, but fires on any thread's.
    """
    if detector := sys.modules.get("blockbuster.blockbuster"):
        detector._skip.value = True
