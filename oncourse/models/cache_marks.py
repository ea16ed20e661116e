"""Marks the ends of what Claude is to cache. It caches nothing unless told."""

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage

from oncourse.models.conversation import Conversation
from oncourse.models.shared_prefix import Lifetime
from oncourse.records.record import Json


def mark(lifetime: Lifetime) -> Json:
    longer = {} if lifetime == "5m" else {"ttl": lifetime}
    return {"cache_control": {"type": "ephemeral", **longer}}


def marked_opening(conversation: Conversation) -> list[BaseMessage]:
    """The first two messages, with marks after the system prompt and after the shared prefix."""
    system, opening = conversation.messages[:2]
    lifetime: Lifetime = "5m"
    if len(conversation.opening_pieces) > 1 and conversation.lifetime:
        # A mark may not have a longer lifetime than one before it.
        lifetime = conversation.lifetime
        *shared, last, rest = map(_block, conversation.opening_pieces)
        opening = HumanMessage([*shared, last | mark(lifetime), rest])
    return [SystemMessage([_block(system.text) | mark(lifetime)]), opening]


def _block(text: str) -> Json:
    return {"type": "text", "text": text}
