"""Chooses how long Claude caches a prompt.

A mark for five minutes costs a quarter more than none, and one for an hour costs double. Either is
wasted if the next request comes after it has expired.
"""

from datetime import timedelta
from typing import Literal

Lifetime = Literal["5m", "1h"]

# The longest interval between requests that each lifetime is trusted to outlast.
_OUTLASTS: dict[Lifetime, timedelta] = {"5m": timedelta(minutes=4), "1h": timedelta(minutes=55)}
# An hour pays only if it is read twice. What has had so many requests is taken to have more.
_FEW_REQUESTS = 4


def outlasts(lifetime: Lifetime, interval: timedelta) -> bool:
    return interval < _OUTLASTS[lifetime]


def lifetime_for(interval: timedelta, requests: int) -> Lifetime | None:
    """For a prompt that has had so many `requests`, and is sent again after about `interval`."""
    if not outlasts("1h", interval):
        return None
    return "5m" if outlasts("5m", interval) or requests < _FEW_REQUESTS else "1h"
