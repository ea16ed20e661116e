"""`Tool`: a function whose calls are journaled, with its description for models."""

import inspect
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cached_property, partial, update_wrapper
from types import MethodType, SimpleNamespace
from typing import Any, Generic, ParamSpec, TypeVar, cast, get_type_hints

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

from oncourse.journal import outputs
from oncourse.journal.attempt import WITHIN, Attempt, current
from oncourse.journal.effects import ToolSpec
from oncourse.journal.enclosing import enclosing
from oncourse.journal.tool_calls import KEY_PARAMETER, ToolOutcome, call_tool, result_of
from oncourse.records.artifact import Source
from oncourse.records.errors import InputError
from oncourse.records.record import Json
from oncourse.system.threads import block_on
from oncourse.text.caveats import caveats

P = ParamSpec("P")
R = TypeVar("R")


class Tool(ToolSpec, Generic[P, R]):
    """A function whose calls are journaled. Call it from an executor as you would the function.

    `schema` describes its arguments to models, if its annotations are not to. `extras` names
    arguments that a small model is not offered, and that are no part of a call at their defaults.
    The docstring tells of them after its first paragraph.
    """

    def __init__(
        self,
        function: Callable[P, R],
        *,
        effect: bool = False,
        approval: bool = False,
        repeatable: bool = False,
        quotable: bool = True,
        local: bool = False,
        name: str | None = None,
        schema: Json | None = None,
        extras: Iterable[str] = (),
    ) -> None:
        code, fixed = _unwrapped(function)
        update_wrapper(self, code, updated=())
        self.function, self.schema = function, schema
        self.name = self.__name__ = name or getattr(code, "__name__", type(code).__name__)
        self.description = self.__doc__ = inspect.getdoc(code) or self.name
        self.effect, self.approval, self.repeatable = effect, approval, repeatable
        self.quotable, self.local = quotable and not effect, local
        self._code = code if inspect.isroutine(code) else type(code).__call__
        # An argument bound by a partial may be a secret, so it is neither shown nor recorded.
        given = inspect.signature(function).parameters
        parameters = {name: each for name, each in given.items() if name not in fixed}
        self.keyed = parameters.pop(KEY_PARAMETER, None) is not None
        self.__signature__ = inspect.Signature(list(parameters.values()))
        self.extras = {name: parameters[name].default for name in extras}
        annotations = getattr(self._code, "__annotations__", {})
        self.__annotations__ = {n: each for n, each in annotations.items() if n in parameters}
        for parameter in parameters.values():
            if parameter.kind in (parameter.VAR_POSITIONAL, parameter.POSITIONAL_ONLY):
                raise InputError(f"The tool {self.name} must take {parameter.name} by name.")
        self._rest = next((p.name for p in parameters.values() if p.kind is p.VAR_KEYWORD), None)

    def __get__(self, instance: object, owner: type | None = None) -> "Tool[..., R]":
        """Bind the tool to its instance when it is used as a method."""
        if instance is None or not inspect.isfunction(self.function):
            return self
        classes = [kind.__qualname__ for kind in type(instance).__mro__]
        if self.function.__qualname__.rpartition(".")[0] not in classes:
            return self
        flags = {name: getattr(self, name) for name in _FLAGS}
        return Tool(MethodType(self.function, instance), name=self.name, **flags)

    def __call__(self, *args: P.args, **kwargs: P.kwargs) -> R:
        attempt = current(f"The tool {self.name}")
        try:
            bound = self.__signature__.bind(*args, **kwargs)
        except TypeError as error:
            raise TypeError(f"{self.name}(): {error}") from None
        bound.apply_defaults()
        arguments = dict(bound.arguments)
        if self._rest:
            arguments |= arguments.pop(self._rest)
        if around := enclosing():
            around.disown()
            if around.name == self.name and not WITHIN.get():
                around.journaled = True
                # A model in the user's graph called it, and LangChain takes it for a sync function.
                used = block_on(call_tool(attempt, self, arguments), around.loop)
                return cast(R, _for_model(attempt, used))

        async def call() -> Any:
            return self._as_declared(result_of(attempt, await call_tool(attempt, self, arguments)))

        if inspect.iscoroutinefunction(self._code):
            return cast(R, call())
        # Loaded in the caller's thread, since a long result would hold up the shared loop.
        used = block_on(call_tool(attempt, self, arguments))
        return cast(R, self._as_declared(result_of(attempt, used)))

    @cached_property
    def parameters(self) -> Json:
        """The JSON schema of its arguments."""
        schema: Json = self.schema or convert_to_openai_function(self._shape)["parameters"]
        asked = {name: each for name, each in schema["properties"].items() if name != KEY_PARAMETER}
        required = [name for name in schema.get("required", ()) if name in asked]
        schema = schema | {"properties": asked}
        return schema | {"required": required} if "required" in schema else schema

    def spec(self, with_extras: bool) -> Json:
        """The tool's description for a model."""
        description, parameters = self.description, self.parameters
        if self.extras and not with_extras:
            description = description.partition("\n\n")[0]
            plain = {
                n: each for n, each in parameters["properties"].items() if n not in self.extras
            }
            parameters = parameters | {"properties": plain}
        return {"name": self.name, "description": description, "parameters": parameters}

    def checked(self, arguments: Json) -> Json:
        """A model's arguments as the function takes them. Raises a ValueError if they are wrong."""
        values = self._shape.model_validate(arguments)
        named = {str(f.alias): vars(values)[name] for name, f in self._shape.model_fields.items()}
        return named | (values.model_extra or {})

    def _hint(self, name: str) -> Any:
        """Resolve one annotation alone, so that a type-checking-only import breaks no other."""
        code = inspect.unwrap(self._code)
        written = {name: getattr(self._code, "__annotations__", {}).get(name, Any)}
        holder = SimpleNamespace(__annotations__=written)
        try:
            hint = get_type_hints(holder, getattr(code, "__globals__", {}), include_extras=True)
            TypeAdapter(hint[name]).json_schema()
        except (NameError, TypeError, PydanticUserError):
            return Any
        return hint[name]

    @cached_property
    def _shape(self) -> type[BaseModel]:
        # Use aliases, so that a parameter may be called `json`, `copy` or `_id`.
        fields: dict[str, Any] = {
            f"p{n}": (
                self._hint(p.name),
                Field(alias=p.name) if p.default is p.empty else Field(p.default, alias=p.name),
            )
            for n, p in enumerate(self.__signature__.parameters.values())
            if p.kind is not p.VAR_KEYWORD
        }
        config = ConfigDict(extra="allow" if self._rest else "forbid")
        return create_model("Arguments", __config__=config, **fields)

    @cached_property
    def _returns(self) -> TypeAdapter[Any]:
        return TypeAdapter(self._hint("return"))

    def _as_declared(self, value: Any) -> Any:
        """Convert a result to its annotated type, since a class not found by name is a dict."""
        with suppress(ValidationError):
            return self._returns.validate_python(value, by_name=True)
        return value


_FLAGS = ("effect", "approval", "repeatable", "quotable")


def _unwrapped(function: Callable[..., Any]) -> tuple[Callable[..., Any], set[str]]:
    """The function inside any partials, and the keywords that they bind."""
    fixed: set[str] = set()
    while isinstance(function, partial):
        fixed |= function.keywords.keys()
        function = function.func
    return function, fixed


def _for_model(attempt: Attempt, used: ToolOutcome) -> str:
    """A call's outcome as text. An exception would end the user's graph."""
    if used.call.status != "ok":
        return f"{'Refused' if used.call.status == 'refused' else 'Error'}: {used.call.failure}"
    value, readings = outputs.load(attempt.ledger, used.call)
    shown = [_with_name(each.source) for each in readings if not each.plain]
    return "\n\n".join(shown) or ("Done." if value is None else outputs.as_text(value))


def _with_name(source: Source) -> str:
    notes = (f"Note: {note}" for note in caveats(source.unread, source.ocr_pages, source.encoding))
    return "\n".join([f"Source: {source.uri}", *notes, source.text])
