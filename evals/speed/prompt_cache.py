"""Anthropic's prompt cache as it is documented, applied to the bodies of Messages API requests."""

import json
from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

CHARACTERS_PER_TOKEN = 4
LOOKBACK = 20
MOST_MARKS = 4
LIFETIMES = {"5m": 300, "1h": 3_600}

Json = dict[str, Any]


class Prefix(NamedTuple):
    """A prompt up to the end of one block. `lifetime` is that of the block's mark, if any."""

    name: int
    tokens: int
    position: int
    lifetime: str | None


class PromptCache:
    """One account's cache for one model, which caches no prefix under `shortest` tokens."""

    def __init__(self, shortest: int) -> None:
        self.shortest = shortest
        # When each entry was last used, and for how many seconds it then lives.
        self._entries: dict[int, tuple[float, int]] = {}

    def serve(self, body: Json, now: float) -> Counter[str]:
        """A request's input tokens: `read`, written for `5m` or `1h`, and `fresh`."""
        prefixes = list(_prefixes(body))
        if mark := body.get("cache_control"):
            prefixes[-1] = prefixes[-1]._replace(lifetime=mark.get("ttl", "5m"))
        marked = [each for each in prefixes if each.lifetime]
        lifetimes = [LIFETIMES[each.lifetime] for each in marked]
        if len(marked) > MOST_MARKS or lifetimes != sorted(lifetimes, reverse=True):
            raise ValueError(f"The API refuses marks with these lifetimes: {lifetimes}")
        marked = [each for each in marked if each.tokens >= self.shortest]
        near = {mark.position - back for mark in marked for back in range(LOOKBACK)}
        hits = [each for each in prefixes if each.position in near and self._has(each, now)]
        for hit in hits:
            self._entries[hit.name] = now, self._entries[hit.name][1]
        covered = hits[-1].tokens if hits else 0
        tokens = Counter(read=covered)
        for mark in marked:
            tokens[mark.lifetime] += max(mark.tokens - covered, 0)
            covered = max(covered, mark.tokens)
            if mark not in hits:
                self._entries[mark.name] = now, LIFETIMES[mark.lifetime]
        tokens["fresh"] = prefixes[-1].tokens - covered
        return tokens

    def _has(self, prefix: Prefix, now: float) -> bool:
        used, lifetime = self._entries.get(prefix.name, (now, 0))
        return now - used < lifetime


def _prefixes(body: Json) -> Iterator[Prefix]:
    name = characters = position = 0
    previous = None
    for role, block in _blocks(body):
        kind, text = block.get("type"), _text(block)
        name, characters = hash((name, role, text)), characters + len(text)
        # Parallel tool calls take one position of the look-back, and so do their results.
        if kind != previous or kind not in ("tool_use", "tool_result"):
            position += 1
        previous, mark = kind, block.get("cache_control")
        lifetime = mark.get("ttl", "5m") if mark else None
        yield Prefix(name, characters // CHARACTERS_PER_TOKEN, position, lifetime)


def _blocks(body: Json) -> Iterator[tuple[str, Json]]:
    """In the cache's order. A reply's schema is billed as part of the system prompt."""
    yield from (("tools", tool) for tool in body.get("tools", ()))
    if form := body.get("output_config", {}).get("format"):
        yield "format", form
    for message in ({"role": "system", "content": body.get("system")}, *body["messages"]):
        yield from ((message["role"], block) for block in _as_blocks(message["content"]))


def _as_blocks(content: str | list[Json] | None) -> list[Json]:
    return [{"type": "text", "text": content}] if isinstance(content, str) else content or []


def _text(block: Json) -> str:
    match block.get("type"):
        case "text":
            return block["text"]
        case "tool_result":
            return block["tool_use_id"] + "".join(map(_text, _as_blocks(block["content"])))
        case "tool_use":
            return block["id"] + block["name"] + json.dumps(block["input"], ensure_ascii=False)
    bare = {name: value for name, value in block.items() if name != "cache_control"}
    return json.dumps(bare, ensure_ascii=False)
