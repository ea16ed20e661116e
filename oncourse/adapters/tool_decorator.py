"""The `@tool` decorator, for functions and LangChain tools."""

from collections.abc import Callable
from functools import partial
from typing import Any, ParamSpec, Protocol, TypeVar, overload

from langchain_core.tools import BaseTool

from oncourse.adapters import langchain_tools
from oncourse.journal.tool import Tool
from oncourse.records.errors import InputError

P = ParamSpec("P")
R = TypeVar("R")


class _Decorator(Protocol):
    @overload
    def __call__(self, function: BaseTool, /) -> Tool[..., Any]: ...
    @overload
    def __call__(self, function: Callable[P, R], /) -> Tool[P, R]: ...


@overload
def tool(
    function: BaseTool, /, *, effect: bool = False, approval: bool = False, repeatable: bool = False
) -> Tool[..., Any]: ...


@overload
def tool(
    function: Callable[P, R],
    /,
    *,
    effect: bool = False,
    approval: bool = False,
    repeatable: bool = False,
) -> Tool[P, R]: ...


@overload
def tool(
    *, effect: bool = False, approval: bool = False, repeatable: bool = False
) -> _Decorator: ...


def tool(
    function: Any = None,
    /,
    *,
    effect: bool = False,
    approval: bool = False,
    repeatable: bool = False,
) -> Any:
    """Make a function or a LangChain tool a tool whose calls are journaled, and so not repeated.

    `effect`: it changes the world, so it is checked against the goal first and runs once.
    `approval`: a person must approve each call. `repeatable`: a retry may call it with new
    arguments unasked. Either makes it an effect. An `idempotency_key` parameter is filled in.
    """
    if function is None:
        return partial(tool, effect=effect, approval=approval, repeatable=repeatable)
    more: dict[str, Any] = {}
    if isinstance(function, Tool):
        more = {"name": function.name, "schema": function.schema, "quotable": function.quotable}
        more["local"] = function.local
        effect, approval = effect or function.effect, approval or function.approval
        function, repeatable = function.function, repeatable or function.repeatable
    elif isinstance(function, BaseTool):
        more = {"schema": langchain_tools.schema_of(function)}
        effect = effect or langchain_tools.is_effect(function)
        function = langchain_tools.as_function(function)
    elif not callable(function) or isinstance(function, type):
        raise InputError(
            f"A tool cannot be {type(function).__name__}. Give a function or a LangChain tool."
        )
    effect = effect or approval or repeatable
    return Tool(function, effect=effect, approval=approval, repeatable=repeatable, **more)
