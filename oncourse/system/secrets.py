"""Keeps API keys off the disk, by removing them from every text before it is stored."""

import os
import re
from collections.abc import Callable

_SECRET_NAME = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_TOKEN = re.compile(r"(?=.*\d)[\w.+=-]+", re.ASCII)
# A prefix this long counts as the key, since a length limit may have truncated it.
_HEAD = 16
_MARK = "[key removed]"
_known: frozenset[str] = frozenset()


def guard(*values: str) -> None:
    """Keep `values`, and the keys now in the environment, out of whatever is stored."""
    global _known
    named = [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]
    _known |= {value.strip() for value in (*values, *named) if _could_be_key(value.strip())}


def scrub(text: str) -> str:
    """`text` with every guarded key replaced, whole or cut short."""
    return _replace(text, lambda _: _MARK)


def as_stored(text: str) -> bytes:
    """`text` scrubbed, in UTF-8."""
    return scrub(text).encode(errors="replace")


def mask(data: bytes) -> bytes:
    """Like `scrub`, for serialised data whose length must not change."""
    return _replace(data.decode("latin-1"), lambda key: "*" * len(key)).encode("latin-1")


def _replace(text: str, mark: Callable[[str], str]) -> str:
    found = [secret for secret in _known if secret[:_HEAD] in text]
    # Whole keys first, and the longest of them first, since one may start as another does.
    for secret in sorted(found, key=len, reverse=True):
        text = text.replace(secret, mark(secret))
    for secret in filter(_TOKEN.fullmatch, found):
        # Left alone if it goes on differently: that is other text, such as a model's name.
        starts = (re.escape(secret[:end]) for end in range(len(secret) - 1, _HEAD - 1, -1))
        if pattern := "|".join(starts):
            text = re.sub(rf"(?>{pattern})(?![A-Za-z0-9_-])", lambda cut: mark(cut[0]), text)
    return text


def _could_be_key(value: str) -> bool:
    # Local servers take any key, and a word such as "anything" must stay in people's sources.
    if len(value) < 8 or value.isdigit() or value.startswith("/") or '"' in value:
        return False
    return len(value) >= 20 or value.startswith("sk-") or any(c.isdigit() for c in value)
