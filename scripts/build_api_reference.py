"""Builds the API reference from the docstrings: python -m scripts.build_api_reference"""

import inspect
import re
from collections.abc import Iterator
from dataclasses import is_dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any, get_args

import docstring_parser
from pydantic import BaseModel

from oncourse import ask, wait_for, wait_until
from oncourse.journal.tool import Tool

PAGE = Path(__file__).parents[1] / "docs" / "reference" / "api.md"
PACKAGES = ["oncourse", "oncourse.tools", "oncourse.testing"]
INTRODUCTION = """\
<!-- Built from the docstrings by `python -m scripts.build_api_reference`. Edit those. -->

# The Python API

The names on this page and the [supplied tools](tools.md) are the public surface. Other modules may
change. Records are immutable pydantic models. The examples run in a checkout, with no key."""


def exports(package: str) -> dict[str, Any]:
    module = import_module(package)
    return {name: getattr(module, name) for name in module.__all__}


def is_tool(thing: Any) -> bool:
    """A tool's docstring is written for models, so the page on tools documents it."""
    return isinstance(thing, Tool) or thing in (ask, wait_for, wait_until)


def is_async(thing: Any) -> bool:
    return inspect.iscoroutinefunction(thing) or inspect.isasyncgenfunction(thing)


def is_error(thing: Any) -> bool:
    return inspect.isclass(thing) and issubclass(thing, BaseException)


def documented() -> dict[str, list[Any]]:
    """What each package exports, then the classes that those return."""
    sections = {
        f"`{package}`": [each for each in exports(package).values() if not is_tool(each)]
        for package in PACKAGES
    }
    found = [each for things in sections.values() for each in things]
    exported = len(found)
    for thing in found:
        found += dict.fromkeys(each for each in handed_out(thing) if each not in [*found, Tool])
    return sections | {"What they return": found[exported:]}


def handed_out(thing: Any) -> Iterator[type]:
    """oncourse's classes among the types of a thing's fields and results."""
    functions = [thing] if inspect.isfunction(thing) else members(thing).values()
    types = [inspect.signature(function_of(each)).return_annotation for each in functions]
    types += [field.annotation for field in getattr(thing, "model_fields", {}).values()]
    for each in types:
        types += get_args(each)
        if inspect.isclass(each) and each.__module__.startswith("oncourse."):
            yield each


def members(thing: Any) -> dict[str, Any]:
    """A class's own public methods and properties, without those that override a base's."""
    if not inspect.isclass(thing):
        return {}
    found = {
        name: member
        for name, member in vars(thing).items()
        if not name.startswith("_")
        and inspect.isfunction(function_of(member))
        and not any(hasattr(base, name) for base in thing.__bases__)
    }
    return dict(sorted(found.items(), key=lambda item: line_of(item[1])))


def line_of(member: Any) -> int:
    return inspect.unwrap(function_of(member)).__code__.co_firstlineno


def function_of(member: Any) -> Any:
    for attribute in ("fget", "func", "__func__"):
        member = getattr(member, attribute, member)
    return member


def parameters(thing: Any) -> list[inspect.Parameter]:
    """A function's parameters, or the fields that a class adds, without their types."""
    if inspect.isclass(thing) and issubclass(thing, BaseModel):
        thing.model_rebuild()  # A record has no signature until it is first used.
        own = inspect.get_annotations(thing)
        found = [each for each in inspect.signature(thing).parameters.values() if each.name in own]
        for number, each in enumerate(found):
            if factory := thing.model_fields[each.name].default_factory:
                found[number] = each.replace(default=factory())
    else:
        found = list(inspect.signature(thing).parameters.values())
    return [each.replace(annotation=each.empty) for each in found if each.name != "self"]


def usage(name: str, thing: Any) -> str:
    return f"{name}{inspect.Signature(parameters(thing))}"


def takes_arguments(thing: Any) -> bool:
    """False for a class that only oncourse makes, and whose arguments are not its attributes."""
    if inspect.isfunction(thing) or is_dataclass(thing) or issubclass(thing, BaseModel):
        return True
    return "Args:" in thing.__doc__


def parsed(thing: Any) -> docstring_parser.Docstring:
    return docstring_parser.parse(thing.__doc__ or "", docstring_parser.DocstringStyle.GOOGLE)


def unwrapped(text: str | None) -> str:
    """The text with each paragraph on one line. A table keeps its rows."""
    return re.sub(r"(?<=[^\n|])\n(?!\n) *", " ", text or "").strip()


def arguments(docstring: docstring_parser.Docstring, indent: str = "") -> list[str]:
    return [
        f"{indent}- `{each.arg_name}`: {unwrapped(each.description)}" for each in docstring.params
    ]


def member_lines(owner: type, name: str, member: Any) -> list[str]:
    docstring = parsed(function_of(member))
    if isinstance(member, property | cached_property):
        title = name
    elif isinstance(member, classmethod):
        title = usage(f"{owner.__name__}.{name}", getattr(owner, name))
    else:
        title = name if is_async(member) else usage(name, member)
    said = " ".join(unwrapped(docstring.description).split())
    return [f"- **`{title}`**: {said}", *arguments(docstring, "  ")]


def entry(thing: Any, exported: bool) -> str:
    docstring = parsed(thing)
    parts = [f"### {thing.__name__}"]
    if exported and not is_error(thing) and takes_arguments(thing):
        parts.append(f"`{usage(thing.__name__, thing)}`")
    listed = arguments(docstring)
    for name, member in members(thing).items():
        listed += member_lines(thing, name, member)
    parts += [unwrapped(docstring.description), "\n".join(listed)]
    parts += [each.description for each in docstring.examples]
    return "\n\n".join(filter(None, parts))


def build() -> str:
    parts = [INTRODUCTION]
    for title, things in documented().items():
        parts.append(f"## {title}")
        ordered = sorted(things, key=lambda each: (is_error(each), each.__name__.lower()))
        parts += [entry(thing, exported=title.strip("`") in PACKAGES) for thing in ordered]
    return "\n\n".join(parts) + "\n"


if __name__ == "__main__":
    PAGE.write_text(build(), encoding="utf-8")
