"""Every private or undocumented name of LangGraph and LangChain that oncourse uses.

Each is looked up when it is used, so a rename upstream stops only the feature that needs it.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable, RunnableConfig
from langchain_core.tools import BaseTool
from langgraph.checkpoint.base import BaseCheckpointSaver
from langgraph.pregel import Pregel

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
def model_name(chat: BaseChatModel) -> str:
    """`provider:name`, or the model's type if it has no name."""
    traced = chat._get_ls_params()
    name = traced.get("ls_model_name")
    return f"{traced.get('ls_provider')}:{name}" if name else chat._llm_type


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
