"""Converts LangChain messages to and from the JSON that the ledger stores."""

import json

from langchain_core.messages import AIMessage, BaseMessage, messages_from_dict
from pydantic_core import to_jsonable_python

from oncourse.records.record import canonical

_KEPT = ("content", "tool_calls", "invalid_tool_calls", "tool_call_id", "additional_kwargs")


def encode(message: BaseMessage) -> str:
    """A message as JSON, without the ids and counts that differ between equal replies."""
    fields = vars(message)
    data = {name: value for name in _KEPT if (value := fields.get(name))}
    if fields.get("status") == "error":
        data["status"] = "error"
    # Providers read these two to tell their own content blocks from another's.
    origin = {"model_provider", "output_version"} & message.response_metadata.keys()
    if origin:
        data["response_metadata"] = {name: message.response_metadata[name] for name in origin}
    kind = "ai" if isinstance(message, AIMessage) else message.type
    return canonical({"type": kind, "data": to_jsonable_python(data, fallback=str)})


def decode(text: str) -> BaseMessage:
    stored = json.loads(text)
    stored["data"].setdefault("content", "")
    return messages_from_dict([stored])[0]
