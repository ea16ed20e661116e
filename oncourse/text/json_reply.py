"""Finds the JSON in a model's reply, past any thought that its server left in the text."""

import json
import re
from typing import Any

_TAGS = "think|thinking|thought|reasoning"
_OPENS = re.compile(rf"\s*(?:<(?:{_TAGS})>|\[THINK\])")
_CLOSES = re.compile(rf"</(?:{_TAGS})>|\[/THINK\]")
_MOST_TAGS = 20


def json_in(text: str) -> Any:
    """The first object that no thought ends after. Raises `ValueError` if there is none.

    A thought may lack its opening tag, and a thought or the reply may quote a closing one.
    """
    ends = [tag.end() for tag in _CLOSES.finditer(text)]
    starts = ends[-_MOST_TAGS:] if _OPENS.match(text) else [0, *ends[-_MOST_TAGS:]]
    for start in starts:
        try:
            value, end = json.JSONDecoder(strict=False).raw_decode(text, text.index("{", start))
        except (ValueError, RecursionError):
            continue
        if not ends or end >= ends[-1]:
            return value
    raise ValueError("it was not JSON")
