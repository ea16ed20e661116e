"""Puts an item into a shell command as text, whatever quotes the command has around its place."""

import re
import shlex

_PLACE = "{item}"
_TOKEN = re.compile(r"\$?\{item\}|\$\(|.", re.DOTALL)
# Inside these the shell has other rules for quotes.
_UNQUOTABLE = re.compile(r"`|<<|\$\(\(|\$'|\$\{[^}]*\{item\}|(?<![^\s;&|(])#.*\n|\bcase\s")


def can_fill(command: str) -> bool:
    """Whether `fill_item` can tell how the shell will read each `{item}`."""
    return _PLACE not in _TOKEN.findall(command) or not _UNQUOTABLE.search(command)


def fill_item(command: str, item: str) -> str:
    """`command` with each `{item}` filled in. The shell's own `${item}` is left alone."""
    if not can_fill(command):
        return command
    word, filled = shlex.quote(item), []
    opened: list[str] = []
    escaped = False
    for token in _TOKEN.findall(command):
        quote = opened[-1] if opened and opened[-1] != "(" else ""
        if escaped:
            escaped = False
        elif token == _PLACE:
            # Leave the command's own quotes for the length of the item.
            token = f"{quote}{word}{quote}"
        elif token == quote or (token == ")" and opened and not quote):
            opened.pop()
        elif quote != "'":
            escaped = token == "\\"
            if token == "$(" or (not quote and token in ("(", "'", '"')):
                opened.append(token[-1])
        filled.append(token)
    return "".join(filled)
