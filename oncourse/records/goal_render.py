"""Writes a goal's body as Markdown that holds each field word for word and reads back the same."""

import re
from collections.abc import Callable
from functools import lru_cache

from oncourse.records.errors import InputError
from oncourse.records.goal_blocks import HEADINGS
from oncourse.records.goal_body import VERBATIM, Body, read_body


# Cached by value, not on the goal, so that a copy with a changed field never shows stale text.
@lru_cache(maxsize=32)
def write_body(body: Body) -> str:
    """The plainest Markdown that `read_body` turns back into `body`."""
    for fence in (lambda _: False, lambda alone: not _reads_back(_layout(alone), alone)):
        if _reads_back(text := _layout(body, fence), body):
            return text
    return _layout(body, lambda _: True)


def _layout(body: Body, fence: Callable[[Body], bool] = lambda _: False) -> str:
    """`fence` is shown a goal with just one of the values, and says whether to fence that value."""
    title = fence(Body(body.objective))
    parts = [f"# Goal\n\n{_fenced(body.objective)}" if title else f"# {body.objective}"]
    if text := body.background:
        parts.append(_fenced(text) if fence(Body("x", text)) else text)
    for name, heading in HEADINGS.items():
        lines = []
        for number, item in enumerate(getattr(body, name), start=1):
            marker = f"{number}." if name == "done_when" else "-"
            lines.append(f"{marker} {_fenced(item) if fence(Body('x', '', (item,))) else item}")
        if lines:
            parts.append("\n".join([f"## {heading}", *lines]))
    return "\n\n".join(parts) + "\n"


def _fenced(text: str) -> str:
    fence = "`" * (max(map(len, re.findall("`{3,}", text)), default=2) + 1)
    return f"{fence}{VERBATIM}\n{text}\n{fence}"


def _reads_back(text: str, body: Body) -> bool:
    try:
        return read_body(text) == body
    except InputError:
        return False
