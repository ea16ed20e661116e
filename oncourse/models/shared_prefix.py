"""The start of a message that later requests will repeat."""

from collections.abc import Sequence
from dataclasses import dataclass

from oncourse.models.cache_lifetime import Lifetime


@dataclass(frozen=True)
class SharedPrefix:
    """A later request starts with the same parts, and may add more after them.

    Each part is a block of its own in Claude's cache, and is stored once in the ledger.

    Attributes:
        parts: Texts that are in the message, in order. What precedes one is shared too.
        lifetime: How long to cache them, or None if no request is expected in time to read them.
            It is no part of a request's hash, so it may depend on the clock.
    """

    parts: Sequence[str] = ()
    lifetime: Lifetime | None = "5m"

    def split(self, message: str) -> list[str]:
        """The message, cut after each part that it has, and then its rest."""
        pieces: list[str] = []
        start = 0
        for part in filter(str.strip, self.parts):
            end = (found := message.find(part, start)) + len(part)
            # A provider refuses a blank block.
            if found < 0 or not message[end:].strip():
                break
            pieces.append(message[start:end])
            start = end
        return [*pieces, message[start:]]


NOTHING_SHARED = SharedPrefix()
