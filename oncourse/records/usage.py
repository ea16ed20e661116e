"""`Usage` and `Price`: the tokens that model calls use, and their cost."""

from typing import Annotated

from pydantic import Field

from oncourse.records.record import Record

_Rate = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class Usage(Record):
    """A run's spend so far.

    Attributes:
        calls: Model calls.
        tokens: The sum of `input_tokens` and `output_tokens`.
        cached_tokens: Those input tokens that were read from the provider's cache.
        dollars: The cost, without the `unpriced_calls`, whose model has no known price.
        lost_calls: Calls with no recorded reply, after a crash or a cut stream. They count at their
            worst case.
        time: Seconds of work, without the time spent stopped or waiting.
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
    """A model's prices, in dollars for a million tokens.

    Attributes:
        input: For tokens sent.
        output: For tokens written.
        cache_read: For tokens read from the cache. By default, `input`.
        cache_write: For tokens cached for five minutes. By default, `input`.
        cache_write_1h: For tokens cached for an hour. By default, `cache_write`.

    Example:
        ```python
        from oncourse import Agent, Price

        agent = Agent(budget="$5", prices={"my-model": Price(input=0.5, output=2)})
        ```
    """

    input: _Rate
    output: _Rate
    cache_read: _Rate | None = None
    cache_write: _Rate | None = None
    cache_write_1h: _Rate | None = None
