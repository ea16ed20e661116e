"""Renders stored messages as text. It does not import LangChain, so reading a log is quick."""

import json
from collections.abc import Iterable, Iterator

from oncourse.records.record import canonical


def message_part(text: str) -> str:
    """The start of a message as it is stored apart, so that other requests can share it."""
    return canonical({"part": text})


def whole_messages(texts: Iterable[str]) -> Iterator[str]:
    """A request's stored texts, with each part joined to the message that it begins."""
    start = ""
    for text in texts:
        if text.startswith('{"part":'):
            start += json.loads(text)["part"]
        elif start:
            message = json.loads(text)
            message["data"]["content"] = start + message["data"]["content"]
            start = ""
            yield canonical(message)
        else:
            yield text


def readable(text: str) -> str:
    """A stored message, or a request's tools and schema, for a person."""
    stored = json.loads(text)
    if "type" not in stored:
        return "\n".join(f"[{name}] {canonical(part)}" for name, part in stored.items() if part)
    message = stored["data"]
    content = message.get("content", "")
    said = "".join(
        block if isinstance(block, str) else block.get("text", "")
        for block in ([content] if isinstance(content, str) else content)
        if isinstance(block, str) or block.get("type") == "text"
    )
    calls = [f"{c['name']}({canonical(c['args'])})" for c in message.get("tool_calls", ())]
    return "\n".join(part for part in (f"[{stored['type']}]", said, *calls) if part)
