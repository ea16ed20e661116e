"""Keeps keys off the disk. Every text is scrubbed on its way into the home."""

import os
import re

_SECRET_NAME = re.compile(r"(?:KEY|TOKEN|SECRET|PASSWORD)$", re.IGNORECASE)
_known: frozenset[str] = frozenset()


def guard(*values: str) -> None:
    """Keep `values`, and the keys now in the environment, out of whatever is stored."""
    global _known
    named = [value for name, value in os.environ.items() if _SECRET_NAME.search(name)]
    _known |= {value.strip() for value in (*values, *named) if _could_be_key(value.strip())}


def scrub(text: str) -> str:
    """`text` with every guarded key replaced."""
    for secret in _known:
        text = text.replace(secret, "[key removed]")
    return text


def _could_be_key(value: str) -> bool:
    # Local servers take any key, and a word such as "anything" must stay in people's sources.
    if len(value) < 8 or value.isdigit() or value.startswith("/") or '"' in value:
        return False
    return len(value) >= 20 or value.startswith("sk-") or any(c.isdigit() for c in value)
