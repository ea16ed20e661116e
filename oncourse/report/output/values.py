"""A JSON value as a tree, whose leaves each keep their findings when others are taken out."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

Place = tuple[str | int, ...]


@dataclass(eq=False)
class Leaf:
    """One text, number, truth value or null, and the ids of the findings that it cites."""

    value: Any
    findings: Sequence[str] = ()


Node = Leaf | list["Node"] | dict[str, "Node"]


def path_of(place: Place) -> str:
    """Such as `coatings.0.cycles`, as in pydantic's errors."""
    return ".".join(map(str, place))


def tree_of(
    value: Any, cited: Mapping[str, Sequence[str]], place: Place = (), above: Sequence[str] = ()
) -> Node:
    """A leaf with no findings at its own path has those of the nearest path `above` it."""
    findings = cited.get(path_of(place)) or above
    if isinstance(value, dict):
        return {key: tree_of(each, cited, (*place, key), findings) for key, each in value.items()}
    if isinstance(value, list):
        return [tree_of(each, cited, (*place, n), findings) for n, each in enumerate(value)]
    return Leaf(value, findings)


def value_in(node: Node) -> Any:
    if isinstance(node, dict):
        return {key: value_in(each) for key, each in node.items()}
    return [value_in(each) for each in node] if isinstance(node, list) else node.value


def leaves(node: Node, place: Place = ()) -> Iterator[tuple[Place, Leaf]]:
    """Each leaf that says something. A null or an empty text says only that nothing is known."""
    if not isinstance(node, Leaf):
        for key, child in children(node):
            yield from leaves(child, (*place, key))
    elif node.value not in (None, ""):
        yield place, node


def without(node: Node, refused: set[Leaf]) -> Node | None:
    """The tree less these leaves, and less each item or part that had only them to say."""
    if isinstance(node, Leaf):
        return None if node in refused else node
    # Even a list, since an empty one would say that there are none.
    if (said := {leaf for _, leaf in leaves(node)}) and said <= refused:
        return None
    if isinstance(node, list):
        return [each for child in node if (each := without(child, refused)) is not None]
    kept = ((key, without(child, refused)) for key, child in node.items())
    return {key: each for key, each in kept if each is not None}


def errors_in(model: type[BaseModel], value: Any) -> list[ErrorDetails]:
    """Why the value is not one of this model. It may have no other fields."""
    try:
        model.model_validate_json(json.dumps(value), extra="forbid")
    except ValidationError as error:
        return error.errors(include_url=False)
    return []


def make_valid(root: dict[str, Node], model: type[BaseModel]) -> list[str]:
    """Take out each part that the model cannot have as it is, and put null where that will do.

    Returns nothing if the tree is then valid, and otherwise the required fields that it lacks.
    """
    nulled: list[tuple[Node, str]] = []
    while errors := errors_in(model, value_in(root)):
        if not any(_mend(root, error, nulled) for error in errors):
            return list(dict.fromkeys(path_of(e["loc"][:1]) or model.__name__ for e in errors))
    return []


def _mend(root: dict[str, Node], error: ErrorDetails, nulled: list[tuple[Node, str]]) -> bool:
    """Make one change for this error. Returns False if only the whole could be taken out."""
    node: Any = root
    holder: Any = None
    place: str | int = ""
    is_missing = error["type"] == "missing"
    for key in error["loc"][:-1] if is_missing else error["loc"]:
        # A location also names the member of a union that was tried, which is no key.
        if not isinstance(node, Leaf) and key in dict(children(node)):
            holder, place, node = node, key, node[key]
    if is_missing and isinstance(node, dict) and isinstance(name := error["loc"][-1], str):
        is_tried = any(each is node and name == tried for each, tried in nulled)
        if not (is_tried or name in node):
            nulled.append((node, name))
            node[name] = Leaf(None)
            return True
    if holder is not None:
        del holder[place]
    return holder is not None


def children(node: list[Node] | dict[str, Node]) -> list[tuple[str | int, Node]]:
    return [*node.items()] if isinstance(node, dict) else [*enumerate(node)]
