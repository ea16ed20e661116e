"""Checks what a caller gives a run, and makes its config the one that the run's calls inherit."""

import json
from collections.abc import Awaitable, Callable, Mapping
from contextvars import Context
from dataclasses import replace
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import ensure_config, get_async_callback_manager_for_config

from oncourse.adapters.langchain_tools import isolated
from oncourse.adapters.private_names import is_graphs_own
from oncourse.journal.caller import Caller, called_by
from oncourse.records.errors import InputError
from oncourse.records.record import Json

MAX_METADATA = 100_000


def caller_of(context: Any, config: RunnableConfig | None, metadata: Json | None) -> Caller:
    """The `Caller` for these arguments of `Agent.run`."""
    return Caller(context, _passed_on(config), _checked(metadata))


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


def _checked(metadata: Json | None) -> Json:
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


async def run_for(caller: Caller, run_id: str, work: Callable[[], Awaitable[None]]) -> None:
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
            await isolated(work())
    except BaseException as error:
        await chain.on_chain_error(error)
        raise
    await chain.on_chain_end({"run_id": run_id})
