"""Reports a tool's call to the caller's LangChain callbacks."""

from collections.abc import Awaitable, Callable
from typing import Any

from langchain_core.runnables.config import ensure_config, get_async_callback_manager_for_config

from oncourse.journal.enclosing import enclosing
from oncourse.records.record import Json, canonical

# An attribute of a function that calls a LangChain tool, which tells the callbacks itself.
REPORTS_ITSELF = "reports_itself"


async def reported(
    name: str, function: object, arguments: Json, call: Callable[[], Awaitable[Any]]
) -> Any:
    """Make the call, between `on_tool_start` and `on_tool_end` or `on_tool_error`."""
    around = enclosing()
    if hasattr(function, REPORTS_ITSELF) or (around and around.journaled and around.name == name):
        return await call()
    callbacks = get_async_callback_manager_for_config(ensure_config())
    if not callbacks.handlers:
        return await call()
    run = await callbacks.on_tool_start({"name": name}, canonical(arguments), inputs=arguments)
    try:
        value = await call()
    except BaseException as error:
        await run.on_tool_error(error)
        raise
    await run.on_tool_end(value)
    return value
