"""The `@tool` decorator, for functions and LangChain tools."""

from collections.abc import Callable
from functools import partial
from typing import Any, ParamSpec, Protocol, TypedDict, TypeVar, Unpack, overload

from langchain_core.tools import BaseTool

from oncourse.adapters import langchain_tools
from oncourse.adapters.keyed_function import KeyedFunction
from oncourse.journal.tool import Tool
from oncourse.records.errors import InputError

P = ParamSpec("P")
R = TypeVar("R")


class _Decorator(Protocol):
    @overload
    def __call__(self, function: BaseTool, /) -> Tool[..., Any]: ...
    @overload
    def __call__(self, function: KeyedFunction[R], /) -> Tool[..., R]: ...
    @overload
    def __call__(self, function: Callable[P, R], /) -> Tool[P, R]: ...


class _Flags(TypedDict, total=False):
    effect: bool
    approval: bool
    repeatable: bool


@overload
def tool(function: BaseTool, /, **flags: Unpack[_Flags]) -> Tool[..., Any]: ...
@overload
def tool(function: KeyedFunction[R], /, **flags: Unpack[_Flags]) -> Tool[..., R]: ...
@overload
def tool(function: Callable[P, R], /, **flags: Unpack[_Flags]) -> Tool[P, R]: ...
@overload
def tool(**flags: Unpack[_Flags]) -> _Decorator: ...
def tool(
    function: Any = None,
    /,
    *,
    effect: bool = False,
    approval: bool = False,
    repeatable: bool = False,
) -> Any:
    """Make a tool: its calls are journaled, so a resume does not repeat them.

    Call it from an executor or a step, or give it to a model in `tools=`. Its result is stored as
    JSON, and the return annotation turns that back into your type. A generator gives a list. The
    arguments may have 5 million characters, and the result 100 million.

    Args:
        function: A sync or async function, or a LangChain tool. Its docstring describes it to
            models. If it has a parameter named `idempotency_key`, oncourse fills that in.
            For a type checker, give that a default if over four others come before it.
        effect: It changes the world, so it is checked against the goal first and runs once. Its
            result cannot be quoted.
        approval: It is an effect, and a person must approve each call.
        repeatable: It is an effect that a retry may call with new arguments, unasked.

    Example:
        ```python
        from oncourse import tool

        @tool(approval=True)
        def order(coating: str, idempotency_key: str) -> str:
            '''Order a sample.'''
            return f"Ordered {coating}."
        ```
    """
    if function is None:
        return partial(tool, effect=effect, approval=approval, repeatable=repeatable)
    more: dict[str, Any] = {}
    if isinstance(function, Tool):
        more = {"name": function.name, "schema": function.schema, "quotable": function.quotable}
        more |= {"local": function.local, "extras": function.extras}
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
