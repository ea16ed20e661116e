"""What model calls use and cost."""

from typing import Annotated

from pydantic import Field

from oncourse.records.record import Record

_Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Usage(Record):
    """Spend so far. `input_tokens` includes `cached_tokens`.

    `dollars` leaves out the `unpriced_calls`, whose model has no known price. `lost_calls` had no
    recorded reply (a crash, a cut stream); they count at their worst case. `time` is seconds of
    work, without the time spent stopped or waiting.
    """

    calls: int = 0
    tokens: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    dollars: float = 0.0
    unpriced_calls: int = 0
    lost_calls: int = 0
    time: float = 0.0

    def __add__(self, other: "Usage") -> "Usage":
        theirs = vars(other)
        return Usage(**{name: value + theirs[name] for name, value in vars(self).items()})


class Price(Record):
    """Dollars for a million tokens. Cache prices default to the price of input."""

    input: _Rate
    output: _Rate
    cache_read: _Rate | None = None
    cache_write: _Rate | None = None
    cache_write_1h: _Rate | None = None
