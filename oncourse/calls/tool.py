"""The `@tool` decorator, and a tool's description for models."""

import inspect
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, update_wrapper
from typing import Any, Generic, ParamSpec, TypeVar, cast, get_type_hints, overload

from langchain_core.utils.function_calling import convert_to_openai_function
from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    PydanticUserError,
    TypeAdapter,
    ValidationError,
    create_model,
)

from oncourse.calls.attempt import current
from oncourse.calls.conversation import Json
from oncourse.calls.effects import Action
from oncourse.calls.threads import block_on
from oncourse.calls.use import KEY_PARAMETER, result_of, use
from oncourse.records.errors import InputError

P = ParamSpec("P")
R = TypeVar("R")


class Tool(Action, Generic[P, R]):
    """A function whose calls are journaled. Call it from an executor as you would the function."""

    def __init__(
        self,
        function: Callable[P, R],
        *,
        effect: bool = False,
        approval: bool = False,
        repeatable: bool = False,
        quotable: bool = True,
        name: str | None = None,
    ) -> None:
        update_wrapper(self, function, updated=())
        self.function = function
        self.name = name or getattr(function, "__name__", type(function).__name__)
        self.description = inspect.getdoc(function) or self.name
        self.effect, self.approval, self.repeatable = effect, approval, repeatable
        self.quotable = quotable and not effect
        parameters = dict(inspect.signature(function).parameters)
        self.keyed = parameters.pop(KEY_PARAMETER, None) is not None
        self._signature = inspect.Signature(list(parameters.values()))
        for parameter in parameters.values():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.POSITIONAL_ONLY):
                raise InputError(f"The tool {self.name} must take {parameter.name} by name.")

    def __call__(self, *args: Any, **kwargs: Any) -> R:
        attempt = current(f"The tool {self.name}")
        bound = self._signature.bind(*args, **kwargs)
        bound.apply_defaults()
        arguments = dict(bound.arguments)
        for name, parameter in self._signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                arguments |= arguments.pop(name)

        async def call() -> Any:
            return self._as_declared(result_of(attempt, await use(attempt, self, arguments)))

        is_async = inspect.iscoroutinefunction(self.function)
        return cast(R, call() if is_async else block_on(call()))

    @cached_property
    def parameters(self) -> Json:
        """The JSON schema of its arguments."""
        schema: Json = convert_to_openai_function(self._shape)["parameters"]
        return schema

    def checked(self, arguments: Json) -> Json:
        """A model's arguments as the function takes them. Raises a ValueError if they are wrong."""
        values = self._shape.model_validate(arguments)
        return {str(f.alias): getattr(values, name) for name, f in self._shape.model_fields.items()}

    @cached_property
    def _hints(self) -> dict[str, Any]:
        try:
            return get_type_hints(self.function, include_extras=True)
        except (NameError, TypeError):
            return {}

    @cached_property
    def _shape(self) -> type[BaseModel]:
        # By alias, so that a parameter may be called `json`, `copy` or `_id`.
        fields: dict[str, Any] = {
            f"p{n}": (
                self._hints.get(p.name, Any),
                Field(alias=p.name) if p.default is p.empty else Field(p.default, alias=p.name),
            )
            for n, p in enumerate(self._signature.parameters.values())
            if p.kind is not p.VAR_KEYWORD
        }
        return create_model("Arguments", __config__=ConfigDict(extra="forbid"), **fields)

    @cached_property
    def _returns(self) -> TypeAdapter[Any]:
        try:
            return TypeAdapter(self._hints.get("return", Any))
        except PydanticUserError:
            return TypeAdapter(Any)

    def _as_declared(self, value: Any) -> Any:
        """A stored result is JSON; the return annotation turns it back into what it was."""
        with suppress(ValidationError):
            return self._returns.validate_python(value)
        return value


@overload
def tool(function: Callable[P, R], /) -> Tool[P, R]: ...
@overload
def tool(
    *, effect: bool = False, approval: bool = False, repeatable: bool = False
) -> Callable[[Callable[P, R]], Tool[P, R]]: ...
def tool(
    function: Callable[P, R] | None = None,
    /,
    *,
    effect: bool = False,
    approval: bool = False,
    repeatable: bool = False,
) -> Tool[P, R] | Callable[[Callable[P, R]], Tool[P, R]]:
    """Make a function a tool. Its calls are journaled, so none is made again after a restart.

    `effect`: it changes the world, so it is checked against the goal first and runs once.
    `approval`: a person must approve each call. `repeatable`: a retry may call it with new
    arguments unasked. Either makes it an effect. An `idempotency_key` parameter is filled in.
    """

    def make(function: Callable[P, R]) -> Tool[P, R]:
        changes = effect or approval or repeatable
        return Tool(function, effect=changes, approval=approval, repeatable=repeatable)

    return make(function) if function else make
