"""Renders stored messages as text. It does not import LangChain, so reading a log is quick."""

import json

from oncourse.records.record import canonical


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
