"""Gives tools' arguments names that every provider takes, and maps a model's calls back."""

import re
from collections.abc import Iterator
from typing import Any

from oncourse.records.record import Json

# Anthropic refuses a whole request over one name that is not of this form.
_LONGEST = 64
_VALID = re.compile(rf"[a-zA-Z0-9_.-]{{1,{_LONGEST}}}")
_DATA = ("default", "const", "enum", "examples")


class ArgumentNames:
    """The names for one tool, such as `_filter` for `$filter`."""

    def __init__(self, schema: Json) -> None:
        names = dict.fromkeys(_names_in(schema))
        self._shown: dict[str, str] = {}
        for name in [name for name in names if not _VALID.fullmatch(name)]:
            shown = stem = re.sub(r"[^a-zA-Z0-9_.-]", "_", name)[: _LONGEST - 6] or "_"
            number = 1
            while shown in names:
                shown = f"{stem}_{(number := number + 1)}"
            self._shown[name], names[shown] = shown, None
        self._real = {shown: name for name, shown in self._shown.items()}

    def shown(self, node: Any) -> Any:
        """A schema as the model sees it."""
        if isinstance(node, list):
            return [self.shown(each) for each in node]
        if not (self._shown and isinstance(node, dict)):
            return node
        made: Json = {}
        for key, value in node.items():
            if key == "properties" and isinstance(value, dict):
                made[key] = {self._shown.get(n, n): self._field(n, v) for n, v in value.items()}
            elif key == "required" and isinstance(value, list):
                made[key] = [self._shown.get(name, name) for name in value]
            else:
                made[key] = value if key in _DATA else self.shown(value)
        return made

    def real(self, value: Any) -> Any:
        """A model's arguments as the tool takes them."""
        if isinstance(value, dict):
            return {self._real.get(name, name): self.real(each) for name, each in value.items()}
        return [self.real(each) for each in value] if isinstance(value, list) else value

    def _field(self, name: str, schema: Any) -> Any:
        if name not in self._shown or not isinstance(schema, dict):
            return self.shown(schema)
        # The tool's description may use the real name, and one in another script has lost all.
        return self.shown(schema) | {"description": f"{name}. {schema.get('description', '')}"}


def _names_in(node: Any) -> Iterator[str]:
    if isinstance(node, list):
        for each in node:
            yield from _names_in(each)
    elif isinstance(node, dict):
        for key, value in node.items():
            if key == "properties" and isinstance(value, dict):
                yield from value
                yield from _names_in(list(value.values()))
            elif key not in _DATA:
                yield from _names_in(value)
