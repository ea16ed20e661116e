"""Suits a request's cache marks to the time that a batch takes.

A direct call marks its conversation for five minutes, and pays a quarter more to do so. If the next
turn comes later than that, the mark only costs. A mark for an hour costs double, so it pays only
if several turns are still to come.
"""

from datetime import timedelta
from typing import Any

from oncourse.records.record import Json

_MARK = "cache_control"
_SHORT, _LONG = timedelta(minutes=5), timedelta(hours=1)
# A conversation that has come to this turn is taken to go on for several more.
_LONG_FROM_TURN = 4


def with_cache_for(params: Json, takes: timedelta) -> Json:
    """The request, for a run whose last batch took this long to come back."""
    if takes < _SHORT:
        return params
    if _MARK not in params:
        opening, *later = params["messages"]
        if isinstance(opening["content"], list):
            opening = opening | {"content": [*map(_without_short_mark, opening["content"])]}
        return params | {"messages": [opening, *later]}
    turn = 1 + sum(message["role"] == "assistant" for message in params["messages"])
    if takes >= _LONG or turn < _LONG_FROM_TURN:
        # The system prompt keeps its mark, since the requests of one batch share it.
        return {name: value for name, value in params.items() if name != _MARK}
    # The API refuses a longer mark after a shorter one.
    system = [_for_an_hour(block) for block in params["system"]]
    return _for_an_hour(params | {"system": system})


def _without_short_mark(block: Json) -> Json:
    """A shared prefix is next sent in a later batch, which only a mark for an hour can outlast."""
    is_long = block.get(_MARK, {}).get("ttl") == "1h"
    return {name: value for name, value in block.items() if is_long or name != _MARK}


def _for_an_hour(part: dict[str, Any]) -> Json:
    return part | {_MARK: part[_MARK] | {"ttl": "1h"}} if _MARK in part else part
