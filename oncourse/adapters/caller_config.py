"""Checks what a caller gives a run, and makes its config the one that the run's calls inherit."""

import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import AbstractContextManager
from contextvars import Context
from dataclasses import replace
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ensure_config, get_async_callback_manager_for_config

from oncourse.adapters.langchain_tools import isolated
from oncourse.adapters.private_names import is_graphs_own, overriding_runtime
from oncourse.journal.caller import Caller, called_by, current_caller
from oncourse.records.errors import InputError
from oncourse.records.record import Json

T = TypeVar("T")

MAX_METADATA = 100_000


def caller_of(context: Any, config: RunnableConfig | None, metadata: Json | None) -> Caller:
    """The `Caller` for these arguments of `Agent.run`."""
    return Caller(context, _passed_on(config), checked_metadata(metadata))


def _passed_on(given: RunnableConfig | None) -> RunnableConfig:
    """The config without a graph's thread, checkpointer or limits: the run has its own."""
    if not isinstance(given, Mapping | None):
        raise InputError(
            f"`config` cannot be {type(given).__name__}. Give LangChain's, such as "
            '{"tags": ["q3"], "callbacks": [handler]}.'
        )
    given = given or {}
    if not isinstance(given.get("tags") or [], list):
        raise InputError('The `tags` of `config` are a list, as in {"tags": ["q3"]}.')
    if not (isinstance(told := given.get("callbacks") or [], list) or hasattr(told, "handlers")):
        raise InputError('The `callbacks` of `config` are a list, as in {"callbacks": [handler]}.')
    # In an empty context, so that nothing is taken from a graph around the caller.
    config = Context().run(ensure_config, given)
    config.pop("recursion_limit", None)
    config.pop("max_concurrency", None)
    config["metadata"] = {n: v for n, v in config["metadata"].items() if not is_graphs_own(n)}
    values = config["configurable"]
    if "thread_id" in values:
        config["metadata"].setdefault("thread_id", values.pop("thread_id"))
    config["configurable"] = {n: v for n, v in values.items() if not is_graphs_own(n)}
    return config


def checked_metadata(metadata: Json | None) -> Json:
    if not isinstance(metadata, Mapping | None):
        raise InputError(f'`metadata` cannot be {type(metadata).__name__}. Give {{"user": "u1"}}.')
    try:
        text = json.dumps(dict(metadata or {}), allow_nan=False, ensure_ascii=False)
    except (TypeError, ValueError, RecursionError) as error:
        raise InputError(
            f"`metadata` is stored, so it must be JSON ({error}). Pass other objects as `context`."
        ) from error
    if len(text) > MAX_METADATA:
        raise InputError(f"`metadata` may have {MAX_METADATA:,} characters as JSON. Store less.")
    copied: Json = json.loads(text)
    return copied


def callers_runtime() -> AbstractContextManager[None]:
    """Give a user's code the caller's context and stream, in place of those of our own graphs."""
    caller = current_caller()
    return overriding_runtime(context=caller.context, stream_writer=caller.stream_writer())


def traced_under_node() -> AbstractContextManager[None]:
    """Put a user's graph, which inherits only the caller's config, under this node in a trace."""
    caller, callbacks = current_caller(), ensure_config()["callbacks"]
    return called_by(replace(caller, config=caller.config | {"callbacks": callbacks}))


async def run_for(caller: Caller, run_id: str, work: Callable[[], Awaitable[T]]) -> T:
    """Do a run's work with its caller's config, as one chain that all its calls are under."""
    config = caller.config.copy()
    name, trace = config.pop("run_name", None) or "oncourse", config.pop("run_id", None)
    if not caller.nested:
        # A run that is started within another's attempt is not part of that attempt's events.
        given = config.get("metadata", {})
        kept = {n: v for n, v in given.items() if not n.startswith("oncourse_")}
        config["metadata"] = kept | {"oncourse_run": run_id}
    callbacks = get_async_callback_manager_for_config(config)
    chain = await callbacks.on_chain_start(None, {"run_id": run_id}, trace, name=name)
    config["callbacks"] = chain.get_child()
    try:
        with called_by(replace(caller, config=config)):
            value = await isolated(work())
    except BaseException as error:
        await chain.on_chain_error(error)
        raise
    await chain.on_chain_end({"run_id": run_id})
    return value
