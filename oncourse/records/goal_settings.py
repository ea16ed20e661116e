"""Reads and writes a goal's front matter."""

import re
import reprlib
from collections.abc import Collection
from difflib import get_close_matches
from typing import Any

import yaml

from oncourse.records.errors import InputError
from oncourse.records.goal_body import Body

_MAX_DEPTH = 5
_OPENING = re.compile(r"\s*-{3,}[^\S\n]*\n")
_CLOSING = re.compile(r"^(?:-{3,}|\.\.\.)[^\S\n]*$", re.MULTILINE)
_NULLS = ("", "~", "null", "Null", "NULL")
# Written without brackets, these are still lists. A path may hold a comma, so not `sources`.
_COMMA_LISTS = ("columns", "allow_domains", "deny_domains")
# Many cron lines start with * or @, which YAML allows only in quotes.
_BARE_CRON = re.compile(r"(?im)^(schedule *: +)([*@][^'\n]*?)(?= #|$)")
_ZONE_KEYS = ("timezone", "time_zone", "tz", "zone", "cron_tz")


def read_settings(text: str, keys: Collection[str]) -> tuple[dict[str, Any], int]:
    """The front matter's values, with every scalar left as text, and where the body starts."""
    opening = _OPENING.match(text)
    if not opening:
        first, colon, _ = text.lstrip().partition(":")
        if colon and first in keys:
            raise InputError(f"`{first}:` is a setting; put the settings between two lines of ---.")
        return {}, 0
    closing = _CLOSING.search(text, opening.end())
    if not closing:
        raise InputError("the front matter is never closed; add a line of --- after the settings.")
    # Blank lines stand in for the opening so that YAML counts lines as the file does.
    source = "\n" * opening[0].count("\n") + text[opening.end() : closing.start()]
    root = _compose(_BARE_CRON.sub(r"\1'\2'", source))
    if root is None:
        return {}, closing.end()
    if not isinstance(root, yaml.MappingNode):
        raise InputError(
            "the front matter is not a list of settings; write each as `key: value`, "
            "with a space after the colon."
        )
    settings = _mapping(root, keys)
    for key in _COMMA_LISTS:
        if isinstance(settings.get(key), str):
            settings[key] = [part for part in settings[key].split(",") if part.strip()]
    return settings, closing.end()


def write_settings(settings: dict[str, Any]) -> str:
    """Front matter for these settings, or nothing if there are none."""
    if not settings:
        return ""
    return f"---\n{yaml.dump(settings, Dumper=_Dumper, allow_unicode=True, sort_keys=False)}---\n"


class _Dumper(yaml.SafeDumper):
    def represent_str(self, data: str) -> yaml.ScalarNode:
        # Only double quotes keep line breaks and invisible characters as they are.
        return self.represent_scalar(
            "tag:yaml.org,2002:str", data, None if data.isprintable() else '"'
        )


_Dumper.add_representer(str, _Dumper.represent_str)


def _compose(source: str) -> yaml.Node | None:
    try:
        depth = 0
        for event in yaml.parse(source, yaml.BaseLoader):
            depth += isinstance(event, yaml.CollectionStartEvent)
            depth -= isinstance(event, yaml.CollectionEndEvent)
            if isinstance(event, yaml.AliasEvent):
                raise InputError(
                    f"line {_line(event)} has a YAML alias, which a goal cannot use; "
                    "write the value out, in quotes if it starts with *."
                )
            if depth > _MAX_DEPTH:
                raise InputError(
                    f"line {_line(event)} is nested over {_MAX_DEPTH} deep; use a flat list."
                )
        root: yaml.Node | None = yaml.compose(source, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        mark = error.context_mark or error.problem_mark
        raise InputError(
            f"line {mark.line + 1 if mark else 1} is not valid YAML ({error.problem}); write "
            "`key: value`, indent with spaces, and put 'single quotes' round an unusual value."
        ) from None
    except yaml.reader.ReaderError as error:
        line = source.count("\n", 0, error.position) + 1
        raise InputError(f"line {line} has a control character; delete it.") from None
    except InputError:
        raise
    except (ValueError, OverflowError):
        raise InputError(
            "a \\U escape in the front matter is not valid YAML; use 'single quotes'."
        ) from None
    return root


def _mapping(node: yaml.MappingNode, keys: Collection[str] | None = None) -> dict[str, Any]:
    values: dict[str, Any] = {}
    for name, value in node.value:
        key = re.sub(r"[-\s]", "_", str(_value(name)).lower())
        if keys is not None and key not in keys:
            raise InputError(
                f"line {_line(name)} has the unknown key {reprlib.repr(key)}; {_advice(key, keys)}"
            )
        if key in values:
            raise InputError(f"line {_line(name)} repeats the key {reprlib.repr(key)}; keep one.")
        values[key] = _value(value)
    return {key: value for key, value in values.items() if value is not None}


def _value(node: yaml.Node) -> Any:
    if isinstance(node, yaml.MappingNode):
        return _mapping(node)
    if isinstance(node, yaml.ScalarNode):
        return None if not node.style and node.value in _NULLS else node.value
    # In a list, even "null" is a name.
    items = [i.value if isinstance(i, yaml.ScalarNode) else _value(i) for i in node.value]
    return [item for item in items if item != ""]


def _advice(key: str, keys: Collection[str]) -> str:
    if key in (*Body._fields, "title", "goal"):
        return "write it in the Markdown below the front matter."
    if key in (*_ZONE_KEYS, "cron"):
        return "write the times and their zone as one, like `schedule: 0 9 * * MON Europe/Berlin`."
    if close := get_close_matches(key, keys, n=1):
        return f"did you mean {close[0]!r}?"
    return f"the keys are {', '.join(keys)}."


def _line(where: Any) -> int:
    return int(where.start_mark.line) + 1
