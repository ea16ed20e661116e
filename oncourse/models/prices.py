"""Computes the cost of a model call. An unknown price is never treated as free."""

import re
from collections.abc import Iterable, Mapping
from functools import cache
from typing import TYPE_CHECKING, Any

from oncourse.records.errors import InputError
from oncourse.records.usage import Price, Usage

if TYPE_CHECKING:
    from genai_prices.types import PriceCalculation

_PROPRIETARY = re.compile(r"(?:^|[./])(?:claude-|gpt-\d|o\d(?:-|$)|gemini-)")


def unpriced(model: str) -> str:
    return (
        f"A dollar budget needs a price for {model}. Give one with "
        f"Agent(prices={{{model!r}: Price(input=…, output=…)}}), or budget in tokens or calls."
    )


def check_priced(models: Iterable[str], prices: Mapping[str, Price]) -> None:
    """Raise unless each of these models has a price, as a dollar budget needs."""
    for model in models:
        if cost(model, prices) is None:
            raise InputError(unpriced(model))


def cost(
    model: str,
    prices: Mapping[str, Price],
    *,
    fresh: int = 0,
    output: int = 0,
    read: int = 0,
    written: int = 0,
    written_1h: int = 0,
) -> float | None:
    """Dollars for these tokens on `provider:name`, or None if its price is not known."""
    provider, _, name = model.partition(":")
    if price := prices.get(model) or prices.get(name or provider):
        write = price.input if price.cache_write is None else price.cache_write
        return (
            fresh * price.input
            + output * price.output
            + read * (price.input if price.cache_read is None else price.cache_read)
            + written * write
            + written_1h * (write if price.cache_write_1h is None else price.cache_write_1h)
        ) / 1e6
    if provider == "ollama" and not name.endswith("cloud"):
        return 0.0
    if not (listing := _listing(model)):
        return None
    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=fresh + read + written + written_1h,
        output_tokens=output,
        cache_read_tokens=read,
        cache_write_tokens=written + written_1h,
        cache_write_1h_tokens=written_1h,
    )
    return float(genai_prices.calc_price(usage, name, provider_id=listing.provider.id).total_price)


def is_proprietary(name: str) -> bool:
    """Whether it is a Claude, GPT or Gemini, which nobody runs on a machine of their own."""
    return bool(_PROPRIETARY.search(name.lower()))


def listed_context(model: str) -> int | None:
    """The context of `provider:name`, if genai-prices has it."""
    return listing.model.context_window if (listing := _listing(model)) else None


def context_at(url: str, name: str) -> int | None:
    """The context of a model at the provider that has this URL, if genai-prices has it."""
    listing = _look_up(name, provider_api_url=url)
    return listing.model.context_window if listing else None


@cache
def _listing(model: str) -> "PriceCalculation | None":
    provider, _, name = model.partition(":")
    if not name or provider == "ollama":
        return None
    # An OpenAI-style endpoint may be another maker's, or a router, whose names are maker/model.
    routed = ["openrouter"] if "/" in name and is_proprietary(name) else []
    found = (_look_up(name, provider_id=each) for each in (provider, None, *routed))
    return next(filter(None, found), None)


def _look_up(name: str, **provider: Any) -> "PriceCalculation | None":
    import genai_prices

    try:
        listing: PriceCalculation = genai_prices.calc_price(genai_prices.Usage(), name, **provider)
    except LookupError:
        return None
    return listing


def worst_case(
    model: str, prices: Mapping[str, Price], inputs: int, outputs: int, for_an_hour: bool = False
) -> Usage:
    """The most that a call can use. It is charged if the reply is never recorded."""
    written = {"written_1h" if for_an_hour else "written": inputs}
    dollars = cost(model, prices, output=outputs, **written)
    return Usage(lost_calls=1, tokens=inputs + outputs, dollars=dollars or 0.0)


def settled(model: str, prices: Mapping[str, Price], reported: Mapping[str, Any]) -> Usage:
    """One call's usage, from LangChain's `usage_metadata`."""
    details = reported.get("input_token_details") or {}
    inputs, outputs = reported["input_tokens"], reported["output_tokens"]
    read = details.get("cache_read") or 0
    # LangChain zeroes `cache_creation` when it has the split by lifetime.
    written = details.get("ephemeral_5m_input_tokens") or details.get("cache_creation") or 0
    written_1h = details.get("ephemeral_1h_input_tokens") or 0
    dollars = cost(
        model,
        prices,
        fresh=max(inputs - read - written - written_1h, 0),
        output=outputs,
        read=read,
        written=written,
        written_1h=written_1h,
    )
    return Usage(
        calls=1,
        tokens=inputs + outputs,
        input_tokens=inputs,
        output_tokens=outputs,
        cached_tokens=read,
        dollars=dollars or 0.0,
        unpriced_calls=int(dollars is None),
    )
