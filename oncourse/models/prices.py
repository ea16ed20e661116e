"""Computes the cost of a model call. An unknown price is never treated as free."""

from collections.abc import Iterable, Mapping
from typing import Any

from oncourse.records.errors import InputError
from oncourse.records.usage import Price, Usage

# genai-prices 0.4 lacks these two. Input and output are a third party's figures; the cache prices
# are Anthropic's usual multiples of input (0.1, 1.25 and 2).
SHIPPED = {
    "claude-opus-5-6": Price(input=4, output=20, cache_read=0.4, cache_write=5, cache_write_1h=8),
    "claude-sonnet-5-6": Price(
        input=2, output=10, cache_read=0.2, cache_write=2.5, cache_write_1h=4
    ),
}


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
    if price := prices.get(model) or prices.get(name or provider) or SHIPPED.get(name):
        write = price.input if price.cache_write is None else price.cache_write
        return (
            fresh * price.input
            + output * price.output
            + read * (price.input if price.cache_read is None else price.cache_read)
            + written * write
            + written_1h * (write if price.cache_write_1h is None else price.cache_write_1h)
        ) / 1e6
    if not name:
        return None
    import genai_prices

    usage = genai_prices.Usage(
        input_tokens=fresh + read + written + written_1h,
        output_tokens=output,
        cache_read_tokens=read,
        cache_write_tokens=written + written_1h,
        cache_write_1h_tokens=written_1h,
    )
    for provider_id in (provider, None):
        try:
            return float(genai_prices.calc_price(usage, name, provider_id=provider_id).total_price)
        except LookupError:
            continue
    return None


def worst_case(model: str, prices: Mapping[str, Price], inputs: int, outputs: int) -> Usage:
    """The most that a call can use. It is charged if the reply is never recorded."""
    dollars = cost(model, prices, written=inputs, output=outputs)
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
