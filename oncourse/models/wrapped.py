"""Takes apart a chat model made with `bind`, `with_config`, `with_fallbacks` or `with_retry`."""

from dataclasses import dataclass, replace
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable, RunnableBinding, RunnableWithFallbacks
from langchain_core.runnables.retry import RunnableRetry

from oncourse.records.errors import InputError

Chat = Runnable[Any, Any]
Errors = tuple[type[BaseException], ...]


@dataclass(frozen=True)
class Bindings:
    """The `bind` and `with_config` calls around a model, innermost first."""

    layers: tuple[RunnableBinding[Any, Any], ...] = ()

    @property
    def arguments(self) -> dict[str, Any]:
        return {name: value for layer in self.layers for name, value in layer.kwargs.items()}

    def around(self, inner: Chat) -> Chat:
        for layer in self.layers:
            inner = layer.model_copy(update={"bound": inner})
        return inner


@dataclass(frozen=True)
class ModelCandidate:
    """A model that may answer. It is asked if the one before it fails with one of `after`."""

    chat: BaseChatModel
    bindings: Bindings = Bindings()
    after: Errors = ()


def is_chat_model(given: Any) -> bool:
    """Whether it is a chat model, or is built around one."""
    if isinstance(given, RunnableWithFallbacks):
        return is_chat_model(given.runnable)
    if isinstance(given, Runnable) and not isinstance(given, BaseChatModel):
        return is_chat_model(vars(given).get("bound"))
    return isinstance(given, BaseChatModel)


def candidates(given: Chat) -> list[ModelCandidate]:
    """The models in it, in the order that they are tried. Each is called and priced by itself."""
    if isinstance(given, BaseChatModel):
        return [ModelCandidate(given)]
    if isinstance(given, RunnableWithFallbacks):
        found = candidates(given.runnable)
        for first, *rest in map(candidates, given.fallbacks):
            found += [replace(first, after=given.exceptions_to_handle), *rest]
        return found
    if isinstance(given, RunnableRetry):
        # Its tries would be hidden from the budget, so the journal's own retries take their place.
        return candidates(given.bound)
    if not isinstance(given, RunnableBinding):
        raise InputError(
            f"A model cannot be {type(given).__name__}, whose calls the budget would not see. Give "
            "a chat model, or one made with `bind`, `with_config`, `with_fallbacks` or "
            "`with_retry`."
        )
    if taken := given.kwargs.keys() & {"tools", "response_format"}:
        raise InputError(
            f"A model cannot have `{min(taken)}` bound, since each role sets its own. Give the "
            "model without, and any tools in `tools=`."
        )
    return [
        replace(each, bindings=Bindings((*each.bindings.layers, given)))
        for each in candidates(given.bound)
    ]
